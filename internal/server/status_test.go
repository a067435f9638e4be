package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var testUUIDs = strings.NewReplacer(
	"<a>", "aaaaaaaa-0000-1111-2222-333333333333",
	"<digits>", "12345678-0000-1111-2222-333333333333",
)

func TestParseOwned(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"nothing", "", ""},
		{"one transaction", "<a>:7#12", "<a>:7"},
		{"several threads, in no order", "<a>:9#3:7#12:8#400", "<a>:7-9"},
		{"a comma between UUIDs", "<a>:7#12,\n<digits>:2#5", "<digits>:2,<a>:7"},
		{"no comma between UUIDs", "<digits>:2#5<a>:7#12", "<digits>:2,<a>:7"},
		{"a thread id that runs into the digits of a UUID", "<a>:7#12<digits>:2#5", "<digits>:2,<a>:7"},
		{"a tag", "<a>:7#12:nightly:3#13", "<a>:7:nightly:3"},
	} {
		owned, err := parseOwned(testUUIDs.Replace(c.text))
		require.NoError(t, err, c.name)
		assert.Equal(t, testUUIDs.Replace(c.want), owned.String(), c.name)
	}
}

func TestParseOwnedRefusesNonsense(t *testing.T) {
	for _, text := range []string{"<a>", "<a>:#12", "<a>:7#", "<a>:0#1", "db1:7#12", "<a>:nightly#3"} {
		_, err := parseOwned(testUUIDs.Replace(text))
		assert.ErrorContains(t, err, "GTID set", text)
	}
}

func FuzzParseOwned(f *testing.F) {
	f.Add(testUUIDs.Replace("<a>:9#3:7#12<digits>:2#5"), uint32(7), uint32(12))
	f.Add(testUUIDs.Replace("<a>:7#12:nightly:3#13,\n"), uint32(0), uint32(12345678))
	f.Fuzz(func(t *testing.T, text string, number, thread uint32) {
		// Any text gives an error, or a set that reads back as itself.
		owned, err := parseOwned(text)
		if err == nil {
			again, err := parseOwned(owned.String())
			require.NoError(t, err)
			assert.True(t, owned.Equal(again), "%v became %v", owned, again)
		}

		// No thread id leaks into a transaction's number or into the next UUID.
		seq := uint64(number) + 1
		owned, err = parseOwned(testUUIDs.Replace(fmt.Sprintf("<a>:%d#%d<digits>:%[1]d#%[2]d", seq, thread)))
		require.NoError(t, err)
		assert.Equal(t, testUUIDs.Replace(fmt.Sprintf("<digits>:%d,<a>:%[1]d", seq)), owned.String())
	})
}
