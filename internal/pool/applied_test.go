package pool

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

const (
	uuidA = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
	uuidB = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"
)

func set(t *testing.T, text string) position.Set {
	s, err := position.ParseSet(text)
	require.NoError(t, err)
	return s
}

func TestGTIDsAsClientsSendThem(t *testing.T) {
	clean := uuidA + ":1-5:tag:7," + uuidB + ":9"
	for _, text := range []string{
		clean, strings.ToUpper(clean), " " + clean + "\r\n",
		strings.Replace(clean, ",", ",\n", 1), strings.Replace(clean, ",", `,\n`, 1), strings.Replace(clean, ",", ", ", 1),
	} {
		got, err := ParseGTIDs(text)
		require.NoError(t, err, text)
		assert.Equal(t, clean, got.String())
	}
	for _, text := range []string{"", " ,\n", "0-1-0", "NULL", uuidA, uuidA + ":0", uuidA + ":5-1", uuidA + ":tag", "0-1-5," + uuidA + ":1", "binlog.000001:4", "0-1"} {
		_, err := ParseGTIDs(text)
		assert.Error(t, err, text)
	}
}

func FuzzParseGTIDs(f *testing.F) {
	for _, seed := range []string{uuidA + ":1-5:tag:7", `0-1-5,\n0-2-3`, "0-1-0,1-1-1", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		gtids, err := ParseGTIDs(text)
		if err == nil && (position.Set{}).Contains(gtids) {
			t.Fatalf("an empty server has %q", text)
		}
	})
}

func TestWhatAMariaDBServerHasApplied(t *testing.T) {
	for _, c := range []struct {
		name                   string
		applied, state, logged string
		has, lacks             []string
	}{
		{"one writer", "0-1-100", "0-1-100", "0-1-100", []string{"0-1-100", "0-1-7"}, []string{"0-1-101", "1-1-1", "0-2-50"}},
		{"logged and not yet committed", "0-1-100", "0-1-101", "0-1-101", []string{"0-1-100"}, []string{"0-1-101"}},
		{"after a failover that lost 101 to 103", "0-2-105", "0-1-100,0-2-105", "0-2-105",
			[]string{"0-1-100", "0-2-105", "0-1-99,0-2-101"}, []string{"0-1-103", "0-1-103,0-2-105"}},
		{"a new writer's first, not yet committed", "0-1-100", "0-1-100,0-2-101", "0-2-101", []string{"0-1-100"}, []string{"0-2-101"}},
		{"the same with a lower number", "0-1-100", "0-1-100,0-2-50", "0-2-50", []string{"0-1-100"}, []string{"0-2-50"}},
		{"its own writes", "0-1-100", "0-1-100,0-9-101", "0-9-101", []string{"0-9-101"}, []string{"0-1-101"}},
		{"its position has been cleared", "", "0-1-100", "0-1-100", nil, []string{"0-1-100"}},
	} {
		state, err := position.ParseState(c.state)
		require.NoError(t, err)
		s := ServerSnapshot(reading.Reading{
			Identity: reading.Identity{ServerID: 9}, Replayed: set(t, c.applied), LastWrites: state, Logged: reading.Some(set(t, c.logged)),
		}, position.File{})
		for want, texts := range map[bool][]string{true: c.has, false: c.lacks} {
			for _, text := range texts {
				gtids, err := ParseGTIDs(text)
				require.NoError(t, err)
				assert.Equal(t, want, s.Applied.Contains(gtids), "%s: %s", c.name, text)
			}
		}
	}
}

func TestAChannelAgainstItsGoal(t *testing.T) {
	id := reading.Identity{ServerID: 1}
	end := position.File{Name: "binlog.000002", Offset: 500}
	source := ServerSnapshot(reading.Reading{Identity: id, Logged: reading.Some(set(t, "0-1-10,1-1-20"))}, end)
	for _, c := range []struct {
		name     string
		byOffset bool
		applied  string
		change   func(*reading.Channel)
		want     bool
	}{
		{"all domains", false, "0-1-10,1-1-21", nil, true},
		{"one domain is behind", false, "0-1-10,1-1-19", nil, false},
		{"that domain is ignored", false, "0-1-10", func(c *reading.Channel) { c.IgnoredDomains = []uint32{1} }, true},
		{"that domain is not listed", false, "0-1-10", func(c *reading.Channel) { c.OnlyDomains = []uint32{0} }, true},
		{"another address", false, "0-1-10,1-1-20", func(c *reading.Channel) { c.Address = "other:3306" }, false},
		{"another server at the address", false, "0-1-10,1-1-20", func(c *reading.Channel) { c.Source.ServerID = 2 }, false},
		{"another channel", false, "0-1-10,1-1-20", func(c *reading.Channel) { c.Name = "other" }, false},
		{"at the offset", true, "", nil, true},
		{"before the offset", true, "", func(c *reading.Channel) { c.Applied.File.Offset-- }, false},
		{"an offset of an unconfirmed source", true, "", func(c *reading.Channel) { c.Source = reading.Identity{} }, false},
	} {
		hop := lag.Hop{Address: "db1:3306", Source: "db1", ByOffset: c.byOffset}
		channel := reading.Channel{Address: hop.Address, Source: id, Applied: position.Position{File: end}}
		if c.change != nil {
			c.change(&channel)
		}
		s := ServerSnapshot(reading.Reading{Replayed: set(t, c.applied), Channels: []reading.Channel{channel}}, position.File{})
		goal := NewGoal(hop, source)
		assert.Equal(t, c.want, s.Follows([]lag.Hop{hop}) && goal.Fits(s) && goal.IsReached(s), c.name)
	}
}

func TestAPositionPastItsSource(t *testing.T) {
	source := ServerSnapshot(reading.Reading{Identity: reading.Identity{UUID: uuidA}, Replayed: set(t, uuidA+":1-5")}, position.File{})
	for applied, want := range map[string]bool{uuidA + ":1-5": false, uuidA + ":1-6": true, uuidA + ":1-5," + uuidB + ":1-9": false} {
		s := ServerSnapshot(reading.Reading{Identity: reading.Identity{UUID: uuidB}, Replayed: set(t, applied)}, position.File{})
		assert.Equal(t, want, NewGoal(lag.Hop{}, source).IsPassed(s), applied)
	}
}
