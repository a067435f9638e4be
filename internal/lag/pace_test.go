package lag

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestACommitIsPlacedWithinItsIntervalByItsRank(t *testing.T) {
	for applied := range 5 {
		w := newWorld()
		w.step(5, 5, applied)
		r := w.repeat(10, 5, 5, 0)
		assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.012, "%d of 5 applied", applied)
	}
}

func TestOnlyAReplicaThatSlipsIsReadMoreOften(t *testing.T) {
	stopped := func(c *reading.Channel) { c.Applier.State = reading.ThreadStopped }
	delayed := func(c *reading.Channel) { c.Delay = 60 }
	for name, c := range map[string]struct {
		play func(w *world)
		want bool
	}{
		"it has everything":           {func(w *world) { w.step(5, 5, 5) }, false},
		"it lacks the last of many":   {func(w *world) { w.step(5, 5, 4) }, false},
		"it lacks the only one":       {func(w *world) { w.step(1, 1, 0) }, false},
		"it lacks most of the latest": {func(w *world) { w.step(5, 5, 1) }, true},
		"it is a second behind":       {func(w *world) { w.repeat(10, 1, 1, 0) }, true},
		"it is a minute behind":       {func(w *world) { w.repeat(600, 1, 1, 0) }, false},
		"it is always a little late":  {func(w *world) { w.repeat(2, 5, 5, 0); w.repeat(60, 5, 5, 5) }, false},
		"it is stopped":               {func(w *world) { w.change = stopped; w.repeat(10, 1, 1, 0) }, false},
		"it is delayed on purpose":    {func(w *world) { w.change = delayed; w.repeat(10, 1, 1, 0) }, false},
	} {
		w := newWorld()
		c.play(w)
		pace := slices.Collect(w.Paces("replica"))[0]
		assert.Equal(t, c.want, pace.IsBehind, name)
		assert.Equal(t, c.want, slices.Contains(pace.Sources, "source"), name)
	}
}
