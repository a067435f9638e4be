package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// startLate replaces the world's Tracker with one that has seen nothing.
func (w *world) startLate() {
	w.Tracker = NewTracker()
	w.Configure(Options{Interval: 100 * time.Millisecond}, members("source", "replica"))
}

// answerExcerpt answers a request, if one is due, with at most that many transactions.
func (w *world) answerExcerpt(length int, isExact bool) bool {
	now := at(w.tick).Answered
	request, isDue := w.NextExcerpt("source", now)
	if !isDue {
		return false
	}
	var answer reading.Excerpt
	for i, committed := range w.committedAt {
		c := reading.Commit{GTID: position.GTID{Stream: position.Domain(0), Seq: uint64(i + 1), Server: 1}, ServerID: 1, Second: committed.Truncate(time.Second)}
		if isExact {
			c.Logged, c.Original = committed, committed
		}
		if request.Lacks(c) && len(answer.Commits) < length {
			answer.Commits = append(answer.Commits, c)
		}
	}
	w.ObserveExcerpt(request, answer, now)
	return true
}

func TestExcerptsKeepTheTruthWithinTheBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, rate := newWorld(), rapid.IntRange(0, 4)
		length, isExact := rapid.IntRange(1, 60).Draw(t, "length"), rapid.Bool().Draw(t, "exact")
		w.repeat(rapid.IntRange(1, 100).Draw(t, "unwatched"), 1+rate.Draw(t, "backlog"), rate.Draw(t, "received"), 0)
		w.startLate()
		for range rapid.IntRange(1, 6).Draw(t, "spells") {
			commit, receive, apply := rate.Draw(t, "commit"), rate.Draw(t, "receive"), rate.Draw(t, "apply")
			for tick := range rapid.IntRange(1, 30).Draw(t, "ticks") {
				r := w.step(commit, receive, apply)
				w.answerExcerpt(length, isExact)
				const rounding = 1e-6
				require.LessOrEqual(t, r.Floor.Value, w.truth()+rounding)
				if r.Lag.Known {
					require.InDelta(t, float64(w.truth()), float64(r.Lag.Value), float64(r.Uncertainty.Value)+rounding)
				}
				if r.Ceiling.Known {
					require.GreaterOrEqual(t, r.Ceiling.Value+rounding, w.truth())
				}
				if apply == 0 && tick > 15 {
					require.True(t, r.Lag.Known)
					require.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.51)
				}
			}
		}
	})
}

func TestAnExcerptIsReadOnlyWhenItIsNeeded(t *testing.T) {
	reads := func(w *world, ticks, commit, receive, apply int) (count int) {
		for range ticks {
			w.step(commit, receive, apply)
			if w.answerExcerpt(5, true) {
				count++
			}
		}
		return count
	}
	w := newWorld()
	assert.Zero(t, reads(w, 50, 1, 1, 0), "the timeline dates it")
	w.startLate()
	assert.Equal(t, 1, reads(w, 100, 1, 1, 0), "the replica stands still")
	assert.Zero(t, reads(w, 4, 1, 1, 1)+reads(w, 20, 1, 1, 0), "it moves within the excerpt")
	assert.InDelta(t, 3, reads(w, 30, 1, 1, 1), 1, "it keeps moving past the excerpt")
	reads(w, 1, 0, 1000, 1000)
	w.startLate()
	assert.Zero(t, reads(w, 50, 3, 3, 3), "it is healthy")
}

func TestAnExcerptOfAnotherHistoryIsNotUsed(t *testing.T) {
	w := newWorld()
	w.repeat(50, 1, 1, 0)
	w.startLate()
	w.repeat(10, 0, 0, 0)
	request, isDue := w.NextExcerpt("source", at(w.tick).Answered)
	require.True(t, isDue)
	first := w.committedAt[0]
	w.committedAt, w.received = w.committedAt[:20], 0 // The source has been restored from a backup.
	w.step(0, 0, 0)
	stale := reading.Commit{GTID: position.GTID{Stream: position.Domain(0), Seq: 1, Server: 1}, ServerID: 1, Logged: first, Original: first}
	w.ObserveExcerpt(request, reading.Excerpt{Commits: []reading.Commit{stale}}, at(w.tick).Answered)
	assert.False(t, w.step(0, 0, 0).Lag.Known)
}

func TestAWholeSecondIsDatedByItsNeighbours(t *testing.T) {
	const unbounded = -1
	for name, c := range map[string]struct {
		before, after    []int
		own              int
		earliest, latest int
	}{
		"a steady load":                       {nil, []int{10, 10, 11, 12}, 10, 10, 12},
		"nothing follows":                     {nil, nil, 10, 10, unbounded},
		"a few follow in the same second":     {nil, []int{10, 10}, 10, 10, unbounded},
		"a long statement":                    {[]int{70}, []int{71}, 10, 70, 72},
		"those that it blocked follow":        {[]int{70}, []int{11, 40, 71}, 10, 70, 72},
		"a quiet source, or a long statement": {[]int{5}, []int{70}, 10, 10, 71},
	} {
		var commits []reading.Commit
		for _, second := range append(append(c.before, c.own), c.after...) {
			commits = append(commits, reading.Commit{ServerID: 1, Second: start.Add(time.Hour + time.Duration(second)*time.Second)})
		}
		d := wholeSecondDate(clockSample{wall: start.Add(time.Hour), local: start}, commits, len(c.before))
		assert.Equal(t, time.Duration(c.earliest)*time.Second, d.earliest.Sub(start), name)
		if c.latest == unbounded {
			assert.Zero(t, d.latest, name)
		} else {
			assert.Equal(t, time.Duration(c.latest)*time.Second+commitDelay, d.latest.Sub(start), name)
		}
	}
}

// datedByCommit starts truelag 2 s after a commit that the replica lacks, and dates it by the binlog entry that describe makes.
func datedByCommit(t *testing.T, describe func(c *reading.Commit, committed time.Time)) (ReplicaStatus, *world) {
	w := newWorld()
	w.repeat(200, 0, 0, 0)
	w.step(1, 0, 0)
	w.repeat(20, 0, 0, 0)
	w.startLate()
	w.repeat(10, 0, 0, 0)
	now := at(w.tick).Answered
	request, isDue := w.NextExcerpt("source", now)
	require.True(t, isDue)
	c := reading.Commit{GTID: position.GTID{Stream: position.Domain(0), Seq: 1, Server: 1}, ServerID: 1}
	describe(&c, w.committedAt[0])
	w.ObserveExcerpt(request, reading.Excerpt{Commits: []reading.Commit{c}}, now)
	return w.step(0, 0, 0), w
}

func TestAReplayedTransactionIsDatedByItsCommitOnTheOrigin(t *testing.T) {
	for _, shift := range []time.Duration{-24 * time.Hour, time.Hour} {
		r, w := datedByCommit(t, func(c *reading.Commit, committed time.Time) {
			c.Logged, c.Original = committed, committed.Add(shift)
		})
		assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.01)
	}
}

func TestTheCeilingOfALongStatementIsItsStart(t *testing.T) {
	r, w := datedByCommit(t, func(c *reading.Commit, committed time.Time) { c.Second = committed.Add(-15 * time.Second) })
	require.True(t, r.Lag.Known)
	assert.InDelta(t, float64(w.truth()+15)+ceilingMargin.Seconds(), float64(r.Ceiling.Value), 0.01)
	assert.LessOrEqual(t, r.Floor.Value, w.truth())
}
