package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
)

func TestTheDefaultMaxLagIsAtLeastTwiceTheInterval(t *testing.T) {
	for interval, want := range map[time.Duration]time.Duration{100 * time.Millisecond: time.Second, 5 * time.Second: 10 * time.Second} {
		o, err := throttleOptions(throttleKeys{}, monitor.Options{Interval: interval}, location{})
		require.NoError(t, err)
		assert.Equal(t, want, o.MaxLag)
	}
}
