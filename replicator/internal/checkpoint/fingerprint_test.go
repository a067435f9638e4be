package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
)

func TestFingerprintSurvivesStorage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seq := rapid.Uint64Range(1, 1<<62).Draw(t, "seq")
		want := Fingerprint{
			GTID: rapid.SampledFrom([]position.GTID{
				{}, {Stream: position.Domain(7), Server: 9, Seq: seq},
				{Stream: position.Stream{UUID: [16]byte{1}}, Seq: seq}, {Stream: position.Stream{UUID: [16]byte{1}, Tag: "tag"}, Seq: seq},
			}).Draw(t, "gtid"),
			ServerID: rapid.Uint32().Draw(t, "server"), Began: rapid.Uint32().Draw(t, "began"), OriginalMicros: rapid.Int64().Draw(t, "micros"),
			LoggedBy: rapid.Uint32().Draw(t, "logger"), Digest: rapid.Uint64().Draw(t, "digest"),
			Start: position.File{Name: rapid.StringN(1, 50, -1).Draw(t, "file"), Offset: rapid.Uint64().Draw(t, "offset")},
		}
		text, err := want.MarshalText()
		require.NoError(t, err)
		var got Fingerprint
		require.NoError(t, got.UnmarshalText(text))
		assert.Equal(t, want, got)
	})
}

func TestFingerprintMatches(t *testing.T) {
	gtid, next := position.GTID{Stream: position.Domain(0), Server: 1, Seq: 5}, position.GTID{Stream: position.Domain(0), Server: 1, Seq: 6}
	known := Fingerprint{GTID: gtid, ServerID: 1, Began: 100, OriginalMicros: 100_000_001, LoggedBy: 1, Digest: 42}
	for name, test := range map[string]struct {
		other Fingerprint
		want  bool
	}{
		"itself":                     {known, true},
		"another GTID":               {Fingerprint{GTID: next, ServerID: 1, Began: 100, LoggedBy: 1, Digest: 42}, false},
		"other events on one server": {Fingerprint{GTID: gtid, ServerID: 1, Began: 100, LoggedBy: 1, Digest: 43}, false},
		"a replica's copy":           {Fingerprint{GTID: gtid, ServerID: 1, Began: 100, LoggedBy: 2, Digest: 43}, true},
		"another second":             {Fingerprint{GTID: gtid, ServerID: 1, Began: 101, LoggedBy: 2, Digest: 43}, false},
		"another microsecond":        {Fingerprint{GTID: gtid, ServerID: 1, Began: 100, OriginalMicros: 100_000_002, LoggedBy: 2}, false},
	} {
		assert.Equal(t, test.want, known.Matches(test.other), name)
	}
}

func FuzzFingerprintText(f *testing.F) {
	f.Add(`"0-1-5" 1 100 0 1 "binlog.000001" 4 2a`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Fingerprint
		if first.UnmarshalText([]byte(text)) != nil || first.IsZero() {
			return
		}
		stored, _ := first.MarshalText()
		require.NoError(t, second.UnmarshalText(stored))
		assert.Equal(t, first, second)
	})
}
