package heartbeat

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var spellings = map[string]int{
	"2026-03-04T05:06:07.250000": 250,
	"2026-03-04T05:06:07":        0, // pt-heartbeat on an exact second
	"2026-03-04 05:06:07":        0, // its first row, and the old DATETIME layout
	"2026-03-04 05:06:07.25":     250,
	" 2026-03-04T05:06:07.250 ":  250,
	"1772600767250000000":        250, // Vitess
}

func TestParseStamp(t *testing.T) {
	for text, milliseconds := range spellings {
		stamp, err := ParseTimestamp(text)
		require.NoError(t, err, text)
		assert.Equal(t, time.Date(2026, 3, 4, 5, 6, 7, milliseconds*1e6, time.UTC), stamp, text)
	}
	for _, text := range []string{"", "planted", "2026-03-04", "0000-00-00 00:00:00", "-5"} {
		_, err := ParseTimestamp(text)
		require.ErrorContains(t, err, "neither a time", text)
		assert.NotContains(t, err.Error(), "planted")
	}
}

func FuzzParseStamp(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stamp, err := ParseTimestamp(text)
		if err == nil {
			again, err := ParseTimestamp(stamp.Format("2006-01-02T15:04:05.999999999"))
			require.NoError(t, err)
			require.True(t, stamp.Equal(again))
		}
	})
}
