package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A stamp in whole seconds with nothing after it may be that of a long statement's start, so the lag may be next to nothing.
func TestALagWithAWideUncertaintyIsNotCaughtUp(t *testing.T) {
	w := newWorld()
	w.step(1, 1, 0)
	w.repeat(200, 0, 0, 0)
	w.startLate()
	var r ReplicaStatus
	for !r.Lag.Known {
		r = w.step(0, 0, 0)
		w.answerExcerpt(5, false)
		require.Less(t, w.tick, 220)
	}
	require.Less(t, r.Floor.Value, noticeable)
	assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 1)
	assert.NotEqual(t, CaughtUp, r.State)
	assert.NotEqual(t, CauseNone, r.Cause)
}
