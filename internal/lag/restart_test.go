package lag

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

func (w *world) now() time.Time { return at(w.tick).Answered }

// stop saves the Tracker, and lets the servers go on for some intervals without one. It returns the state and the true downtime.
func (w *world) stop(ticks, commit, receive, apply int) (Saved, Downtime) {
	savedAt := w.now()
	saved, opts := w.Save(savedAt), w.opts
	w.repeat(ticks, commit, receive, apply)
	w.Tracker = NewTracker()
	w.Configure(opts, members("source", "replica"))
	return saved, Downtime{Length: w.now().Sub(savedAt), Exact: true}
}

// resume restores a state, and returns the first status after that which is judged.
func (w *world) resume(t require.TestingT, saved Saved, down Downtime, commit, receive, apply int) ReplicaStatus {
	require.NoError(t, w.Restore(saved, down, w.now()))
	for {
		r := w.step(commit, receive, apply)
		if !w.Resuming() {
			return r
		}
		require.False(t, r.Floor.Known, "nothing is said while it resumes")
		require.False(t, w.Needs("source", w.now()).Beat)
	}
}

func (w *world) restart(t require.TestingT, ticks, commit, receive, apply int) ReplicaStatus {
	saved, down := w.stop(ticks, commit, receive, apply)
	return w.resume(t, saved, down, commit, receive, apply)
}

func stopApplier(c *reading.Channel) { c.Applier.State = reading.ThreadStopped }

func TestARestartInMidIncidentChangesNothing(t *testing.T) {
	w := newWorld()
	w.ObserveRetention("source", reading.Retention{Expiry: 3600})
	w.repeat(50, 1, 1, 1)
	w.change = stopApplier
	before := w.repeat(2400, 1, 0, 0)
	episodes, history := w.Episodes(), w.History("replica", "", HistorySpan)

	after := w.restart(t, 100, 1, 0, 0)
	assert.InDelta(t, float64(w.truth()), float64(after.Lag.Value), 0.01*250)
	assert.InDelta(t, 3600-float64(w.truth()), float64(after.Headroom.Value), 0.01*250)
	assert.Equal(t, before.Cause, after.Cause)
	assert.Equal(t, before.Anomalies, after.Anomalies)
	assert.Equal(t, before.Watched, after.Watched, "the downtime was not watched")
	assert.Equal(t, before.Within, after.Within)
	assert.Equal(t, history, w.History("replica", "", HistorySpan)[:len(history)])
	assert.Empty(t, w.NewEpisodes())
	require.Len(t, w.Episodes(), len(episodes))
	for i, e := range w.Episodes() {
		assert.Greater(t, e.Peak.Value, episodes[i].Peak.Value)
		e.Peak = episodes[i].Peak
		assert.Equal(t, episodes[i], e)
	}
}

func TestTheTruthStaysWithinTheBoundsAcrossRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, rate := newWorld(), rapid.IntRange(0, 4)
		check := func(r ReplicaStatus) {
			require.LessOrEqual(t, r.Floor.Value, w.truth())
			if r.Lag.Known {
				require.InDelta(t, float64(w.truth()), float64(r.Lag.Value), float64(r.Uncertainty.Value)+1e-9)
			}
		}
		for range rapid.IntRange(1, 8).Draw(t, "spells") {
			commit, receive, apply := rate.Draw(t, "commit"), rate.Draw(t, "receive"), rate.Draw(t, "apply")
			w.sourceDown = rapid.IntRange(0, 4).Draw(t, "outage") == 0
			if rapid.Bool().Draw(t, "restart") {
				check(w.restart(t, rapid.IntRange(0, 50).Draw(t, "downtime"), commit, receive, apply))
			}
			for range rapid.IntRange(1, 40).Draw(t, "ticks") {
				check(w.step(commit, receive, apply))
			}
		}
	})
}

func TestAReadingFromBeforeAQuickRestartProvesNothing(t *testing.T) {
	w := newWorld()
	require.Equal(t, CaughtUp, w.repeat(10, 1, 1, 1).State)
	w.sourceDown = true
	assert.False(t, w.restart(t, 0, 0, 0, 0).Lag.Known)
}

func TestAReplicaThatCatchesUpStillDoesAfterARestart(t *testing.T) {
	w := newWorld()
	w.repeat(1200, 1, 1, 0)
	before := w.repeat(200, 1, 1, 2)
	after := w.restart(t, 10, 1, 1, 2)
	assert.Equal(t, CatchingUp, after.State)
	assert.InDelta(t, float64(before.CatchUp.Value), float64(after.CatchUp.Value), 10)
}

func TestTheServersClocksCorrectADowntimeThatIsWrong(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, -20 * time.Second, time.Hour} {
		w := newWorld()
		w.repeat(100, 1, 1, 0)
		saved, down := w.stop(300, 1, 1, 0)
		r := w.resume(t, saved, Downtime{Length: down.Length + step}, 1, 1, 0)
		assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.2, "the host's clock was stepped by %v", step)
	}
}

func TestAnExactDowntimeOutranksTheServersClocks(t *testing.T) {
	w := newWorld()
	w.repeat(100, 1, 1, 0)
	w.replicaAhead = time.Hour
	r := w.restart(t, 300, 1, 1, 0)
	assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.2)
}

func TestAnotherServerUnderTheSameNameStartsAfresh(t *testing.T) {
	w := newWorld()
	w.change = stopApplier
	w.repeat(100, 1, 1, 0)
	saved, down := w.stop(10, 0, 0, 0)
	require.NoError(t, w.Restore(saved, down, w.now()))
	for w.Resuming() {
		w.tick++
		w.Observe("source", reading.Reading{Bracket: at(w.tick), Identity: reading.Identity{ServerID: 1}, Logged: reading.Some(upTo(100))})
		w.Observe("replica", reading.Reading{Bracket: at(w.tick), Identity: reading.Identity{ServerID: 9}})
		w.Record(w.now())
	}
	assert.Contains(t, w.Evaluate(w.now())[1].Reason, "no source and no follower", "the other server's channel is not reported as removed")
	assert.False(t, w.Episodes()[0].End.IsZero())
	assert.Len(t, w.History("replica", "", HistorySpan), 1)
}

func TestAMariaDBServerAtAnotherAddressStartsAfresh(t *testing.T) {
	w := newWorld()
	w.repeat(100, 1, 1, 0)
	saved, down := w.stop(10, 0, 0, 0)
	w.Configure(w.opts, []Member{{Name: "source", Address: "elsewhere:3306"}, {Name: "replica"}})
	r := w.resume(t, saved, down, 0, 0, 0)
	assert.Less(t, r.Floor.Value, reading.Seconds(1))
	assert.NotEqual(t, CaughtUp, r.State)
}

func TestASourceThatWasRestoredWhileTruelagWasDownHasDivergedReplicas(t *testing.T) {
	w := newWorld()
	w.repeat(100, 1, 1, 1)
	saved, down := w.stop(10, 0, 0, 0)
	w.sourceDown = true
	require.NoError(t, w.Restore(saved, down, w.now()))
	var r ReplicaStatus
	for w.Resuming() {
		w.Observe("source", reading.Reading{Bracket: at(w.tick + 1), Identity: reading.Identity{ServerID: 1}, Logged: reading.Some(upTo(5))})
		r = w.step(0, 0, 0)
	}
	assert.Equal(t, CauseDiverged, r.Cause)
}

func TestDatesFromBeforeAResetAreNotGivenToNewTransactions(t *testing.T) {
	w := newWorld()
	file := position.File{Name: "binlog.7", Offset: 4}
	w.change = func(*reading.Channel) { w.ObserveFile("source", file, at(w.tick)) }
	w.repeat(600, 1, 1, 0)
	saved, down := w.stop(10, 0, 0, 0)
	file.Name = "binlog.1"
	r := w.resume(t, saved, down, 1, 1, 0)
	assert.False(t, r.Lag.Known)
	assert.Less(t, r.Floor.Value, reading.Seconds(1))
}

func TestAnEpisodeThatEndedWhileTruelagWasDownEndsAtItsLastEvidence(t *testing.T) {
	w := newWorld()
	w.repeat(100, 1, 1, 0)
	stoppedAt := w.now()
	w.restart(t, 600, 1, 9, 9)
	assert.Equal(t, stoppedAt, w.Episodes()[0].End)
}

func TestAStateOfANewerFormatIsRefused(t *testing.T) {
	w := newWorld()
	saved := w.Save(w.now())
	newer := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), protowire.EncodeZigZag(SavedFormat+1))
	saved[trackerKey] = append(newer, saved[trackerKey][len(newer):]...)
	assert.ErrorIs(t, w.Restore(saved, Downtime{}, w.now()), ErrNewerFormat)
	assert.False(t, w.Resuming())
}

func TestMostRecordsStayTheSameFromOneSaveToTheNext(t *testing.T) {
	w := newWorld()
	w.repeat(12000, 1, 1, 1)
	before := w.Save(w.now())
	w.repeat(50, 1, 1, 1)
	changed := w.Save(w.now())
	maps.DeleteFunc(changed, func(key string, record []byte) bool { return slices.Equal(record, before[key]) })
	assert.ElementsMatch(t, []string{trackerKey, countersKey}, slices.Collect(maps.Keys(changed)))
	assert.Greater(t, len(before), 15)
}

func FuzzRestore(f *testing.F) {
	w := newWorld()
	w.repeat(30, 1, 0, 0)
	saved := w.Save(w.now())
	f.Add(saved[trackerKey], saved[countersKey])
	f.Fuzz(func(_ *testing.T, tracker, counters []byte) {
		_ = newWorld().Restore(Saved{trackerKey: tracker, countersKey: counters}, Downtime{}, start)
	})
}
