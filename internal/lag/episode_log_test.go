package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

func TestAnOutageLastsFromTheLastAnswerToTheNextSteadyOne(t *testing.T) {
	w := newWorld()
	silence := func(ticks int) {
		w.replicaDown = true
		w.repeat(ticks, 0, 0, 0)
		w.replicaDown = false
	}
	silence(15)
	w.repeat(30, 0, 0, 0)
	require.Empty(t, w.Episodes(), "a short silence is no outage")

	lastAnswer := w.now()
	silence(50)
	w.ExplainOutage("replica", "connection refused")
	w.repeat(3, 0, 0, 0)
	silence(50)
	w.replicaDown = true
	w.restart(t, 10, 0, 0, 0)
	silence(30)
	nextAnswer := at(w.tick + 1).Answered
	w.repeat(30, 0, 0, 0)

	require.Len(t, w.Episodes(), 1)
	e := w.Episodes()[0]
	assert.Equal(t, Episode{ID: e.ID, Event: e.ID, Kind: OutageEpisode, Server: "replica", Start: lastAnswer, End: nextAnswer, Reason: "connection refused"}, e)
}

func TestAPeakOfZeroNeedsALagThatWasAlwaysKnown(t *testing.T) {
	var unknown reading.Maybe[reading.Seconds]
	zero, three := reading.Some[reading.Seconds](0), reading.Some[reading.Seconds](3)
	for _, c := range []struct {
		first, second, third, want reading.Maybe[reading.Seconds]
	}{
		{zero, zero, zero, zero},
		{zero, unknown, zero, unknown},
		{unknown, three, unknown, three},
	} {
		e := openEpisode{Episode: &Episode{Peak: c.first}}
		e.notePeak(c.second)
		e.notePeak(c.third)
		assert.Equal(t, c.want, e.Peak)
	}
}

func TestWhichEpisodesShareAnEvent(t *testing.T) {
	episode := func(kind EpisodeKind, server, source string, from, to time.Duration) *Episode {
		e := &Episode{Kind: kind, Server: server, Source: source, Start: start.Add(from * time.Second)}
		if to > 0 {
			e.End = start.Add(to * time.Second)
		}
		return e
	}
	for name, c := range map[string]struct {
		earlier, later *Episode
		want           bool
	}{
		"two replicas of one source, at once":     {episode(LagEpisode, "b", "a", 0, 0), episode(LagEpisode, "c", "a", 3, 0), true},
		"two replicas of one source, much later":  {episode(LagEpisode, "b", "a", 0, 0), episode(LagEpisode, "c", "a", 600, 0), false},
		"replicas of two sources":                 {episode(LagEpisode, "b", "a", 0, 0), episode(LagEpisode, "d", "c", 0, 0), false},
		"a source's outage is found after":        {episode(LagEpisode, "b", "a", 1, 0), episode(OutageEpisode, "a", "", 0, 0), true},
		"a replica below one that is behind":      {episode(LagEpisode, "b", "a", 0, 0), episode(LagEpisode, "c", "b", 600, 0), true},
		"a replica below one that has recovered":  {episode(LagEpisode, "b", "a", 0, 60), episode(LagEpisode, "c", "b", 600, 0), false},
		"an anomaly during lag":                   {episode(LagEpisode, "b", "a", 0, 0), episode(AnomalyEpisode, "b", "a", 600, 0), true},
		"new lag while an old flag is still up":   {episode(AnomalyEpisode, "b", "a", 0, 0), episode(LagEpisode, "b", "a", 50, 0), false},
		"the source fails while a replica lagged": {episode(LagEpisode, "b", "a", 0, 0), episode(OutageEpisode, "a", "", 600, 0), false},
	} {
		log := episodeLog{limit: MaxEpisodes}
		log.add(c.earlier)
		log.add(c.later)
		assert.NotEqual(t, c.earlier.ID, c.later.ID, name)
		assert.Equal(t, c.want, c.later.Event == c.earlier.ID, name)
	}
}

func TestAnEpisodeThatLastsIsNeverDroppedForRoom(t *testing.T) {
	log, lasting := episodeLog{limit: 3}, &Episode{Start: start}
	log.add(lasting)
	for range 10 {
		log.add(&Episode{Start: start, End: start})
	}
	assert.Len(t, log.kept, 3)
	assert.Same(t, lasting, log.kept[0])
}

func TestHistoryReachesBackADayAndKeepsThePeaks(t *testing.T) {
	w := newWorld()
	for minute := range 26 * 60 {
		w.tick = 600 * (minute + 1)
		w.step(0, 0, 0)
		if minute == 3*60 {
			w.repeat(30, 1, 1, 0)
			w.step(0, 30, 30)
		}
	}
	points := w.History("replica", "", LongHistorySpan)
	require.Len(t, points, 24*60)
	assert.InDelta(t, w.now().Add(-LongHistorySpan).Unix(), points[0].Unix, 60)
	assert.InDelta(t, 3, points[60].Lag.Value, 0.1)
	assert.Zero(t, points[61].Lag.Value)
	assert.LessOrEqual(t, len(w.byName["replica"].links[0].history.minutes), 25)
}
