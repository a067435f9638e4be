package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/maintenance"
)

func TestLengthsOfMaintenance(t *testing.T) {
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "1.5h": 90 * time.Minute, "2 H": 2 * time.Hour, "1d12h": 36 * time.Hour} {
		r, err := ParseMaintenance(url.Values{"for": {text}, "reason": {" backup\r\n"}}, false)
		require.NoError(t, err, text)
		assert.Equal(t, maintenance.Request{For: want, Reason: "backup"}, r)
	}
	for _, text := range []string{"", "90", "0", "-1h", "31d", "soon", "99999999999999h"} {
		_, err := ParseMaintenance(url.Values{"for": {text}, "reason": {"backup"}}, false)
		assert.Error(t, err, text)
	}
	_, err := ParseMaintenance(url.Values{"catchup": {"1h"}}, true)
	assert.ErrorContains(t, err, `there is no parameter "catchup"`)
}

func FuzzParseMaintenance(f *testing.F) {
	f.Add("2h", "backup", "1d")
	f.Fuzz(func(t *testing.T, length, reason, catchUp string) {
		r, err := ParseMaintenance(url.Values{"for": {length}, "reason": {reason}, "catch_up": {catchUp}}, false)
		if err == nil {
			assert.Positive(t, r.For)
			assert.LessOrEqual(t, r.For+r.CatchUp.Value, 2*maintenance.MaxLength)
		}
	})
}
