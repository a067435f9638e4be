package position

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mariaDBGTIDs(t *testing.T, text string) []GTID {
	t.Helper()
	gtids, err := ParseState(text)
	require.NoError(t, err)
	return gtids
}

func byWriter(t *testing.T, text string) Set {
	t.Helper()
	return ByWriter(mariaDBGTIDs(t, text)...)
}

func joinGTIDs(gtids []GTID) string {
	var texts []string
	for _, g := range gtids {
		texts = append(texts, g.String())
	}
	return strings.Join(texts, ",")
}

func TestByWriterKeepsEachWritersHighestNumber(t *testing.T) {
	for _, c := range []struct {
		name, gtids, want string
		count             uint64
	}{
		{"nothing", "", "", 0},
		{"a zero GTID", "0-1-0", "", 0},
		{"one writer", "0-1-5", "0-1-5", 5},
		{"one writer twice", "0-1-9,0-1-5", "0-1-9", 9},
		{"two writers in a domain", "0-2-3,0-1-9", "0-1-9,0-2-3", 12},
		{"one writer in two domains", "7-1-2,0-1-9", "0-1-9,7-1-2", 11},
	} {
		got := byWriter(t, c.gtids)
		assert.Equal(t, c.want, got.String(), c.name)
		assert.Equal(t, c.count, got.Count(), c.name)
	}
}

func TestASetByWriterHasOnlyWhatThatWriterReached(t *testing.T) {
	logged := byWriter(t, "0-1-100,0-2-40")
	for gtid, want := range map[string]bool{
		"0-1-100": true, "0-1-1": true, "0-2-40": true,
		"0-1-101": false, "0-2-41": false, "0-3-1": false, "1-1-1": false,
	} {
		assert.Equal(t, want, logged.Has(mariaDBGTIDs(t, gtid)[0].ByWriter()), gtid)
	}
}

func TestWrittenBy(t *testing.T) {
	mysql := set(t, "<a>:1-5:nightly:7,<b>:3")
	mariaDB := byWriter(t, "0-1-9,0-2-3,7-1-2,7-256-4")
	for _, c := range []struct {
		name   string
		set    Set
		writer Writer
		want   string
	}{
		{"a UUID with its tags", mysql, MySQLWriter(uuids.Replace("<a>")), "<a>:1-5:nightly:7"},
		{"the last UUID", mysql, MySQLWriter(uuids.Replace("<b>")), "<b>:3"},
		{"a UUID that wrote nothing", set(t, "<a>:1"), MySQLWriter(uuids.Replace("<b>")), ""},
		{"no UUID", mysql, MySQLWriter(""), ""},
		{"a server in two domains", mariaDB, MariaDBWriter(1), "0-1-9,7-1-2"},
		{"a server that shares a domain", mariaDB, MariaDBWriter(2), "0-2-3"},
		{"a server_id of two bytes", mariaDB, MariaDBWriter(256), "7-256-4"},
		{"a server that wrote nothing", mariaDB, MariaDBWriter(3), ""},
		{"an empty set", Set{}, MariaDBWriter(1), ""},
	} {
		assert.Equal(t, uuids.Replace(c.want), c.set.WrittenBy(c.writer).String(), c.name)
	}
}

func TestLasts(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "",
		"<b>:1-3,<a>:1-5:9-12":  "<a>:12,<b>:3",
		"<a>:1-5:nightly:2-3":   "<a>:5,<a>:nightly:3",
		"2-7-30,0-1-100":        "0-1-100,2-7-30",
		"0-2-90,0-1-100,0-3-95": "0-1-100",
	} {
		assert.Equal(t, uuids.Replace(want), joinGTIDs(set(t, text).Lasts()), text)
	}
}

func TestPassFollowsMariaDBNumbersThatGoBack(t *testing.T) {
	for _, c := range []struct{ start, passed, want string }{
		{"", "0-1-5", "0-1-5"},
		{"0-1-5", "0-1-6,0-2-9", "0-2-9"},
		{"0-1-5", "0-2-5", "0-2-5"},
		{"0-1-100,1-1-7", "0-2-40", "0-2-40,1-1-7"},
		{"0-1-100,1-1-7", "1-1-8,1-2-3,0-2-40,1-2-4", "0-2-40,1-2-4"},
	} {
		start := set(t, c.start)
		builder := NewBuilder(start)
		for _, g := range mariaDBGTIDs(t, c.passed) {
			builder.Pass(g)
		}
		assert.Equal(t, c.want, builder.Set().String(), c)
		assert.Equal(t, c.start, start.String(), "the starting set must not change")
	}
}

func TestPassNeverShrinksAMySQLSet(t *testing.T) {
	builder := NewBuilder(set(t, "<a>:1-9"))
	builder.Pass(set(t, "<a>:4").Lasts()[0])
	assert.Equal(t, uuids.Replace("<a>:1-9"), builder.Set().String())
}
