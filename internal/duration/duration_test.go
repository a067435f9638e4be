package duration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":        0,
		"100ms":    100 * time.Millisecond,
		" 1.5 S\t": 1500 * time.Millisecond,
		"2M":       2 * time.Minute,
		"1d 12h":   36 * time.Hour,
		"1.5d":     36 * time.Hour,
		"1w":       7 * 24 * time.Hour,
		"-1h":      -time.Hour,
	} {
		got, err := Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "10", "s", "1 day", "1e3s", "99999999w"} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}
