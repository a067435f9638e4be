package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestASuspicionLastsUntilTheDivergenceIsKnown(t *testing.T) {
	w := newWorld()
	w.startLate()
	for range 30 {
		w.step(2, 2, 2)
		assert.False(t, w.SuspectsDivergence())
	}
	w.committedAt = w.committedAt[:1]
	w.change = func(c *reading.Channel) { c.Received.GTIDs, c.Applied.GTIDs = upTo(60), upTo(60) }
	w.startLate()
	for range 25 {
		r := w.step(0, 0, 0)
		assert.NotEqual(t, r.Cause == CauseDiverged, w.SuspectsDivergence())
	}
	assert.Equal(t, CauseDiverged, w.step(0, 0, 0).Cause)
}
