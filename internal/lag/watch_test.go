package lag

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

// gaps are the ways in which truelag misses some intervals. meanwhile changes the servers at the start of the gap.
var gaps = map[string]func(t *testing.T, w *world, ticks, commit, apply int, meanwhile func()){
	"restart": func(t *testing.T, w *world, ticks, commit, apply int, meanwhile func()) {
		saved, down := w.stop(0, 0, 0, 0)
		meanwhile()
		_, rest := w.stop(ticks, commit, apply, apply)
		down.Length += rest.Length
		w.resume(t, saved, down, commit, apply, apply)
	},
	"pause": func(_ *testing.T, w *world, ticks, commit, apply int, meanwhile func()) {
		paused := w.Tracker
		w.stop(0, 0, 0, 0)
		meanwhile()
		w.repeat(ticks, commit, apply, apply)
		w.Tracker = paused
		w.RecordPeak("replica", w.now())
		w.Record(w.now()) // It comes before any server has answered again.
	},
}

func (w *world) episodesOf(kind EpisodeKind) []Episode {
	return slices.DeleteFunc(w.Episodes(), func(e Episode) bool { return e.Kind != kind })
}

func TestNoHealthyServerIsBlamedForAGap(t *testing.T) {
	for name, gap := range gaps {
		for _, ticks := range []int{10, 40, 6000} {
			w := newWorld()
			w.repeat(100, 1, 1, 1)
			gap(t, w, ticks, 1, 1, func() {})
			r := w.repeat(100, 1, 1, 1)
			assert.Empty(t, w.Episodes(), name)
			assert.InDelta(t, 20, float64(r.Watched), 0.21, name)
			assert.Equal(t, r.Watched, r.Within[0].Time, name)
		}
	}
}

func TestAServerThatDiesInAGapHasAnOutageFromItsEnd(t *testing.T) {
	for name, gap := range gaps {
		w := newWorld()
		w.repeat(10, 0, 0, 0)
		gapEnd := at(w.tick + 100).Answered
		gap(t, w, 100, 0, 0, func() { w.replicaDown = true })
		r := w.repeat(200, 0, 0, 0)
		require.Len(t, w.Episodes(), 1, name)
		assert.Equal(t, gapEnd, w.Episodes()[0].Start, name)
		assert.True(t, w.Episodes()[0].StartUnseen, name)
		assert.Greater(t, r.Watched-r.Within[0].Time, reading.Seconds(14), name)
	}
}

func TestAnOutageThatEndsInAGapEndsWhenItWasLastSeen(t *testing.T) {
	for name, gap := range gaps {
		w := newWorld()
		w.replicaDown = true
		w.repeat(50, 0, 0, 0)
		lastSeen := w.now()
		gap(t, w, 250, 0, 0, func() {})
		w.repeat(3, 0, 0, 0) // It takes a moment to connect.
		w.replicaDown = false
		w.repeat(30, 0, 0, 0)
		require.Len(t, w.Episodes(), 1, name)
		e := w.Episodes()[0]
		assert.Equal(t, lastSeen, e.End, name)
		assert.True(t, e.EndUnseen, name)
		assert.False(t, e.StartUnseen, name)
	}
}

func TestAnEpisodeGoesOnAfterAGapOnlyIfItIsPlainlyTheSame(t *testing.T) {
	stopReceiver := func(c *reading.Channel) { c.Receiver.State = reading.ThreadStopped }
	failApplier := func(c *reading.Channel) { c.Applier = reading.Thread{State: reading.ThreadStopped, Errno: 1062} }
	for name, c := range map[string]struct {
		before, after func(*reading.Channel)
		commit, apply int // in the gap
		goesOn        bool
		episodes      int
	}{
		"still stalled":                 {nil, nil, 1, 0, true, 1},
		"still stopped":                 {stopApplier, stopApplier, 1, 0, true, 1},
		"started, and still behind":     {stopApplier, nil, 3, 1, true, 1},
		"caught up":                     {nil, nil, 1, 9, false, 1},
		"caught up, and stopped again":  {stopApplier, stopApplier, 1, 9, false, 2},
		"the other thread is stopped":   {stopApplier, stopReceiver, 0, 0, false, 2},
		"another fault has come on top": {stopApplier, failApplier, 1, 0, false, 2},
	} {
		for gapName, gap := range gaps {
			t.Run(name+"/"+gapName, func(t *testing.T) {
				w := newWorld()
				w.change = c.before
				w.repeat(200, 1, 1, 0)
				first, lastSeen := w.episodesOf(LagEpisode)[0], w.now()
				gap(t, w, 100, c.commit, c.apply, func() { w.change = c.after })
				w.repeat(3, c.commit, c.apply, c.apply)

				all := w.episodesOf(LagEpisode)
				require.Len(t, all, c.episodes)
				if !c.goesOn {
					first.End, first.EndUnseen = lastSeen, true
				}
				first.Peak = all[0].Peak
				assert.Equal(t, first, all[0])
				assert.Equal(t, c.episodes > 1, all[len(all)-1].StartUnseen)
			})
		}
	}
}

func TestAnEpisodeThatOutlastsAGapHasAnExactEnd(t *testing.T) {
	for name, gap := range gaps {
		w := newWorld()
		w.repeat(100, 1, 1, 0)
		gap(t, w, 1000, 1, 0, func() {})
		w.repeat(30, 1, 0, 0)
		lastBehind := w.now()
		w.repeat(700, 1, 9999, 9999)
		require.Len(t, w.Episodes(), 2, "%s: the lag and its false zero", name)
		for _, e := range w.Episodes() {
			assert.Equal(t, lastBehind, e.End, name)
			assert.False(t, e.StartUnseen || e.EndUnseen, name)
		}
	}
}

func TestTheEpisodesOfAServerThatLeavesTheConfigHaveNoExactEnd(t *testing.T) {
	w := newWorld()
	w.repeat(100, 1, 1, 0)
	w.sourceDown = true
	w.repeat(30, 0, 0, 0)
	w.Configure(w.opts, nil)
	require.Len(t, w.Episodes(), 3)
	for _, e := range w.Episodes() {
		assert.Equal(t, w.now(), e.End, e.Kind)
		assert.True(t, e.EndUnseen, e.Kind)
	}
}

func TestTheWarmUpIsNotWatched(t *testing.T) {
	for name, c := range map[string]struct {
		unknownRounds int
		bad           reading.Seconds
	}{"lag is known in the fourth round": {3, 0}, "lag stays unknown": {10, 50}} {
		w := &world{Tracker: NewTracker()}
		w.Configure(Options{Interval: 10 * time.Second}, members("source", "replica"))
		var r ReplicaStatus
		for round := range 10 {
			w.tick, w.sourceDown = 100*round, round < c.unknownRounds
			r = w.step(0, 0, 0)
		}
		assert.Positive(t, r.Watched, name)
		assert.Equal(t, c.bad, r.Watched-r.Within[0].Time, name)
	}
}
