package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

func TestASuspendedPipelineHasNoEpisodeAndSpendsNoErrorBudget(t *testing.T) {
	const interval = 100 * time.Millisecond
	tracker := NewTracker()
	tracker.Configure(Options{Interval: interval}, []Member{{Name: "move", Kind: Pipeline}})
	now := time.Unix(1e9, 0)
	play := func(d time.Duration, each func()) (watched reading.Seconds) {
		for end := now.Add(d); now.Before(end); now = now.Add(interval) {
			each()
			watched = tracker.Record(now)[0].Watched
		}
		return watched
	}
	stopped := reading.Channel{Applier: reading.Thread{State: reading.ThreadStopped}}
	observe := func() {
		tracker.Observe("move", reading.Reading{Bracket: reading.Bracket{Asked: now, Answered: now}, Channels: []reading.Channel{stopped}})
	}

	before := play(10*time.Second, observe)
	require.Len(t, tracker.Episodes(), 1)
	suspended := play(time.Minute, func() { tracker.Suspend("move", now) })
	assert.InDelta(t, float64(before), float64(suspended), 1.1)
	require.Len(t, tracker.Episodes(), 1)
	assert.False(t, tracker.Episodes()[0].End.IsZero())

	assert.InDelta(t, float64(suspended)+10, float64(play(10*time.Second, observe)), 0.2)
}
