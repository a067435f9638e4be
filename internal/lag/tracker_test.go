package lag

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// world feeds a Tracker the readings of a source and a replica, on a clock of its own.
type world struct {
	*Tracker
	tick              int
	committedAt       []time.Time // of transaction i+1
	received, applied int
	sourceDown        bool
	replicaDown       bool
	replicaAhead      time.Duration // its clock
	change            func(*reading.Channel)
}

func members(names ...string) (all []Member) {
	for _, name := range names {
		all = append(all, Member{Name: name})
	}
	return all
}

func newWorld() *world {
	w := &world{Tracker: NewTracker()}
	w.Configure(Options{Interval: 100 * time.Millisecond}, members("source", "replica"))
	w.step(0, 0, 0)
	return w
}

func upTo(n int) position.Set {
	b := position.NewBuilder(position.Set{})
	b.Add(position.GTID{Stream: position.Domain(0), Seq: uint64(n), Server: 1})
	return b.Set()
}

// step passes one interval, in which that many transactions are committed, received and applied.
func (w *world) step(commit, receive, apply int) ReplicaStatus {
	w.tick++
	read := at(w.tick)
	for i := range commit {
		w.committedAt = append(w.committedAt, read.Asked.Add(-time.Duration(commit-i)*99*time.Millisecond/time.Duration(commit)))
	}
	w.received = min(w.received+receive, len(w.committedAt))
	w.applied = min(w.applied+apply, w.received)
	if !w.sourceDown {
		w.Observe("source", reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: 1}, Clock: read.Asked, Logged: reading.Some(upTo(len(w.committedAt)))})
	}
	running := reading.Thread{State: reading.ThreadRunning}
	c := reading.Channel{
		Source: reading.Identity{ServerID: 1}, Receiver: running, Applier: running, HasGTIDs: true, AutoPosition: true, SecondsBehind: reading.Some[reading.Seconds](0),
		Received: position.Position{GTIDs: upTo(w.received)}, Applied: position.Position{GTIDs: upTo(w.applied)},
	}
	if w.change != nil {
		w.change(&c)
	}
	if !w.replicaDown {
		w.Observe("replica", reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: 2}, Clock: read.Asked.Add(w.replicaAhead), ReadOnly: true,
			Replayed: c.Applied.GTIDs, Channels: []reading.Channel{c}})
	}
	verdicts := w.Record(read.Answered)
	return verdicts[len(verdicts)-1].ReplicaStatus
}

func (w *world) repeat(n, commit, receive, apply int) (r ReplicaStatus) {
	for range n {
		r = w.step(commit, receive, apply)
	}
	return r
}

func (w *world) truth() reading.Seconds {
	if w.applied == len(w.committedAt) {
		return 0
	}
	return reading.InSeconds(at(w.tick).Answered.Sub(w.committedAt[w.applied]))
}

func TestTheTruthIsAlwaysWithinTheBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, rate := newWorld(), rapid.IntRange(0, 4)
		for range rapid.IntRange(1, 8).Draw(t, "spells") {
			commit, receive, apply := rate.Draw(t, "commit"), rate.Draw(t, "receive"), rate.Draw(t, "apply")
			w.sourceDown = rapid.IntRange(0, 4).Draw(t, "outage") == 0
			for range rapid.IntRange(1, 40).Draw(t, "ticks") {
				r := w.step(commit, receive, apply)
				require.LessOrEqual(t, r.Floor.Value, w.truth())
				if r.Lag.Known {
					require.InDelta(t, float64(w.truth()), float64(r.Lag.Value), float64(r.Uncertainty.Value)+1e-9)
				}
				if r.Receive.Known {
					require.InDelta(t, float64(r.Hop.Value), float64(r.Receive.Value+r.Apply.Value), 1e-9)
				}
			}
		}
	})
}

func TestWhileTheSourceIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		applies int
		known   bool
	}{"a replica that is behind keeps ageing": {0, true}, "any other is unknown": {1, false}} {
		w := newWorld()
		w.step(1, 1, c.applies)
		w.sourceDown = true
		r := w.repeat(100, 0, 0, 0)
		require.Equal(t, c.known, r.Lag.Known, name)
		assert.InDelta(t, float64(w.truth()), float64(r.Lag.Value), 0.06, name)
	}
}

func TestAReadingExpiresAfterOneSecond(t *testing.T) {
	w := newWorld()
	w.replicaDown = true
	assert.True(t, w.repeat(10, 0, 0, 0).Lag.Known)
	r, want := w.step(0, 0, 0), unknown(CauseUnknown, "it does not answer")
	want.Watched, want.Within = r.Watched, r.Within
	assert.Equal(t, want, r)
}

func TestCatchUpTimeFollowsTheNetRate(t *testing.T) {
	w := newWorld()
	assert.Equal(t, reading.Some(reading.Never), w.repeat(200, 1, 1, 0).CatchUp)
	r := w.repeat(50, 1, 1, 3) // 20 s behind, gaining 2 s a second
	assert.Equal(t, CatchingUp, r.State)
	assert.InDelta(t, 5, float64(r.CatchUp.Value), 0.2)
	assert.InDelta(t, 20, float64(r.Peak.Value), 0.2)
	assert.Zero(t, w.repeat(700, 1, 1, 3).Peak.Value, "the peak is of the last minute")
}

func TestAFlagStaysUpForAMinuteAndCountsOnce(t *testing.T) {
	w := newWorld()
	for range 2 {
		w.repeat(30, 1, 0, 0)
		w.repeat(100, 1, 99, 99)
	}
	assert.Equal(t, Flag{FalseZero, true, 1}, w.repeat(490, 0, 0, 0).Anomalies[FalseZero])
	assert.Equal(t, Flag{FalseZero, false, 1}, w.repeat(20, 0, 0, 0).Anomalies[FalseZero])
	assert.Equal(t, Flag{FalseZero, true, 2}, w.repeat(30, 1, 0, 0).Anomalies[FalseZero])

	var causes []string
	for _, e := range w.NewEpisodes() {
		causes = append(causes, fmt.Sprint(e.Anomaly.Known, " ", e.Cause, " ", e.End.IsZero()))
	}
	assert.Equal(t, []string{
		"false silent_link false", "true silent_link false", "false silent_link false", "false silent_link true", "true silent_link true",
	}, causes)
	assert.Empty(t, w.NewEpisodes())
}

func TestMemoryIsBoundedUnderEndlessErrors(t *testing.T) {
	w := newWorld()
	for i := range MaxEpisodes + 20 {
		w.change = func(c *reading.Channel) {
			c.Applier = reading.Thread{State: reading.ThreadStopped, Errno: uint16(1000 + i), Error: fmt.Sprint("error ", i)}
		}
		w.step(0, 0, 0)
		w.change = nil
		w.repeat(25, 0, 0, 0)
	}
	episodes := w.Episodes()
	require.Len(t, episodes, MaxEpisodes)
	assert.Equal(t, fmt.Sprint("error ", MaxEpisodes+19), episodes[MaxEpisodes-1].Reason)
	assert.Len(t, w.History("replica", "", HistorySpan), 900)
}

func TestIgnoredDomainsAreNoLag(t *testing.T) {
	for _, change := range []func(*reading.Channel){
		func(c *reading.Channel) { c.IgnoredDomains = []uint32{0} },
		func(c *reading.Channel) { c.OnlyDomains = []uint32{7} },
	} {
		w := newWorld()
		w.change = change
		assert.Equal(t, reading.Some[reading.Seconds](0), w.repeat(30, 1, 0, 0).Lag)
	}
}

func TestAChannelStatusSurvivesJSON(t *testing.T) {
	r := newWorld().repeat(40, 1, 0, 0)
	text, err := json.Marshal(r)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"heartbeat_lag_seconds":null`)
	assert.Contains(t, string(text), `"catch_up_seconds":"+Inf"`)
	tiny, err := json.Marshal(reading.Seconds(-1e-5))
	require.NoError(t, err)
	assert.Equal(t, "0", string(tiny))
	var back ReplicaStatus
	require.NoError(t, json.Unmarshal(text, &back))
	again, err := json.Marshal(back)
	require.NoError(t, err)
	assert.JSONEq(t, string(text), string(again))
}

func TestSecondsForPeople(t *testing.T) {
	for s, want := range map[reading.Seconds]string{0: "0s", 0.254: "0.25s", 14.26: "14.3s", 200.4: "3m20s", -30: "-30.0s", reading.Never: "never"} {
		assert.Equal(t, want, s.String())
	}
}

func TestAnOffsetThatMovesOnlyAtCheckpointsIsNoLag(t *testing.T) {
	w, file := newWorld(), func(n int) position.File { return position.File{Name: "binlog.1", Offset: uint64(n)} }
	var recorded int
	w.change = func(c *reading.Channel) {
		if w.tick%3 == 0 {
			recorded = w.applied
		}
		w.ObserveFile("source", file(len(w.committedAt)), at(w.tick))
		c.HasGTIDs, c.AutoPosition, c.Checkpoint = false, false, 300*time.Millisecond
		c.Received, c.Applied = position.Position{File: file(w.received)}, position.Position{File: file(recorded)}
	}
	w.repeat(3, 1, 1, 1)
	for range 30 {
		r := w.step(1, 1, 1)
		require.Equal(t, reading.Some[reading.Seconds](0), r.Lag)
		require.Zero(t, r.Floor.Value)
	}
	assert.InDelta(t, 3, float64(w.repeat(30, 1, 1, 0).Lag.Value), 0.06)
}

func TestAReceiverThatWaitsForRoomIsNotToBlame(t *testing.T) {
	w := newWorld()
	w.change = func(c *reading.Channel) {
		c.Full, c.Work = true, reading.Some(reading.Work{Activity: reading.WaitingForLock})
	}
	w.repeat(3, 1, 1, 0)
	assert.Equal(t, CauseLockWait, w.repeat(50, 1, 0, 0).Cause)
}

func TestADivergedReplicaOutlivesItsSourceInTheConfig(t *testing.T) {
	w := newWorld()
	w.repeat(5, 1, 1, 1)
	w.sourceDown = true
	w.Observe("source", reading.Reading{Bracket: at(w.tick), Identity: reading.Identity{ServerID: 1}, Logged: reading.Some(upTo(1))})
	require.Equal(t, CauseDiverged, w.step(0, 0, 0).Cause)
	w.Configure(w.opts, members("replica"))
	assert.Contains(t, w.step(0, 0, 0).Reason, "not listed")
}

func TestAReconnectionBetweenTwoReadingsEndsClockSkew(t *testing.T) {
	w := newWorld()
	skewed := func(receiver uint64) bool {
		w.change = func(c *reading.Channel) { c.Work = reading.Some(reading.Work{Receiver: receiver}) }
		r := w.repeat(3, 1, 1, 1)
		require.Equal(t, r.skew() != 0, w.Needs("replica", at(w.tick).Answered).Work)
		return r.skew() != 0
	}
	require.False(t, skewed(7))
	w.replicaAhead = 30 * time.Second
	assert.True(t, skewed(8), "that restart may have come before the clock's step")
	assert.True(t, skewed(0))
	assert.True(t, skewed(8))
	assert.False(t, skewed(9))
}

func TestEvaluatingChangesNoHistoryAndNoEpisode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		quiet, scraped, rate := newWorld(), newWorld(), rapid.IntRange(0, 3)
		for range rapid.IntRange(1, 6).Draw(t, "periods") {
			commit, receive, apply := rate.Draw(t, "commit"), rate.Draw(t, "receive"), rate.Draw(t, "apply")
			scrapeAfter := time.Duration(rapid.IntRange(0, 98).Draw(t, "scrape")) * time.Millisecond
			for range rapid.IntRange(1, 40).Draw(t, "ticks") {
				require.Equal(t, quiet.step(commit, receive, apply), scraped.step(commit, receive, apply))
				scraped.Evaluate(at(scraped.tick).Answered.Add(scrapeAfter))
			}
		}
		require.Equal(t, quiet.History("replica", "", HistorySpan), scraped.History("replica", "", HistorySpan))
		require.Equal(t, quiet.Episodes(), scraped.Episodes())
	})
}
