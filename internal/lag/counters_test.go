package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/reading"
)

func TestTheTimeWithinEachLimitFollowsTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		var truth [len(LagLimits)]reading.Seconds
		var r ReplicaStatus
		spikes := rapid.IntRange(1, 3).Draw(t, "spikes")
		for range spikes {
			length := rapid.IntRange(1, 80).Draw(t, "ticks")
			for tick := range 200 {
				apply := 1000
				if tick < length {
					apply = 0
				}
				r = w.step(3, 3, apply)
				for i, limit := range LagLimits {
					if w.truth() <= limit {
						truth[i] += 0.1
					}
				}
			}
		}
		require.InDelta(t, 20*spikes, float64(r.Watched), 1e-6)
		for i, within := range r.Within {
			require.InDelta(t, float64(truth[i]), float64(within.Time), 0.01*float64(r.Watched), within.Limit)
		}
	})
}

func TestUnknownTimeIsWatchedAndNotGood(t *testing.T) {
	for name, hide := range map[string]func(*world){
		"the source does not answer":  func(w *world) { w.sourceDown = true },
		"the replica does not answer": func(w *world) { w.replicaDown = true },
	} {
		w := newWorld()
		w.repeat(100, 0, 0, 0)
		var r ReplicaStatus
		for range 100 {
			hide(w)
			r = w.step(0, 0, 0)
		}
		assert.InDelta(t, 0.1*float64(w.tick-1), float64(r.Watched), 1e-6, name)
		for _, within := range r.Within {
			assert.InDelta(t, 10.5, float64(within.Time), 0.51, name) // a reading stays good for a second
		}
	}
}

func TestAServerThatHasNeverAnsweredHasAnOutageAndNoGoodTime(t *testing.T) {
	w := &world{Tracker: NewTracker(), replicaDown: true}
	w.Configure(Options{Interval: 100 * time.Millisecond}, members("source", "replica"))
	r := w.repeat(200, 0, 0, 0)
	assert.InDelta(t, 20-StartGrace.Seconds(), float64(r.Watched), 0.2)
	assert.Zero(t, r.Within[len(LagLimits)-1].Time)
	require.Len(t, w.Episodes(), 1)
	assert.Equal(t, at(1).Answered, w.Episodes()[0].Start)
}
