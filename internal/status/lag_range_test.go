package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestAVeryUncertainLagIsShownAsARange(t *testing.T) {
	for want, c := range map[string]struct{ lag, uncertainty, floor, ceiling reading.Seconds }{
		"1.2s–17.3s": {16.8, 15.6, 1.2, 17.3},
		"≤20.0s":     {20, 20, 0, 20},
		"4.0s–12.0s": {8, 4, 0, 12},
		"3.0s":       {3, 2.1, 1, 5.1},
		"10m0s":      {600, 20, 580, 620},
		"0s":         {0, 5, 0, 5},
	} {
		var r Replica
		r.Lag, r.Uncertainty = reading.Some(c.lag), reading.Some(c.uncertainty)
		r.Floor, r.Ceiling = reading.Some(c.floor), reading.Some(c.ceiling)
		assert.Equal(t, want, r.KnownLagText())
	}
}
