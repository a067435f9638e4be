package monitor

import (
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

func TestAnOverrideKeepsItsRatioAndItsTopologyOverARestart(t *testing.T) {
	dir := t.TempDir()
	ratios := map[string]float64{"all": 1, "none": 0, AppIn("half", "shop"): 0.5}
	t.Run("before the restart", func(t *testing.T) {
		m := remembering(t, dir, zerolog.Nop())
		for name, ratio := range ratios {
			require.NoError(t, m.DeniedApps.Change(name, OverrideChange{Ratio: reading.Some(ratio)}))
		}
	})

	restored := map[string]float64{}
	for name, override := range remembering(t, dir, zerolog.Nop()).DeniedApps.List() {
		restored[name] = override.Ratio
	}
	assert.Equal(t, ratios, restored)
}
