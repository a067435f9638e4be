package lag

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// galeraWorld plays three nodes, a, b and c, that share a server_id, and a replica of c. Transaction N has the GTID 0-1-N.
type galeraWorld struct {
	*Tracker
	tick        int
	committedAt []time.Time // of transaction i+1, on the first node to commit it
	has         map[string]int
	stalled     map[string]bool
	down        map[string]bool
	change      map[string]func(*reading.Reading)
	causalReads bool
	statuses    map[string]ChannelStatus // by server and channel
}

func newGaleraWorld(listed ...string) *galeraWorld {
	w := &galeraWorld{
		Tracker: NewTracker(), has: map[string]int{}, stalled: map[string]bool{}, down: map[string]bool{},
		change: map[string]func(*reading.Reading){},
	}
	var all []Member
	for _, name := range listed {
		all = append(all, Member{Name: name, Address: name + ":3306"})
	}
	w.Configure(Options{Interval: 100 * time.Millisecond}, all)
	w.run(1, 1)
	w.run(3, 0)
	return w
}

func (w *galeraWorld) now() time.Time { return at(w.tick).Answered }

// run passes some intervals, with that many commits in each. Each server that is not stalled applies all that it can.
func (w *galeraWorld) run(intervals, commits int) {
	for range intervals {
		w.tick++
		for i := range commits {
			w.committedAt = append(w.committedAt, at(w.tick).Asked.Add(-time.Duration(commits-i)*90*time.Millisecond/time.Duration(commits)))
		}
		for _, name := range []string{"a", "b", "c"} {
			if !w.stalled[name] {
				w.has[name] = len(w.committedAt)
			}
		}
		if !w.stalled["replica"] {
			w.has["replica"] = w.has["c"]
		}
		w.readAll()
	}
}

func (w *galeraWorld) readAll() {
	for _, n := range w.nodes {
		if w.down[n.Name] {
			continue
		}
		r := w.reading(n.Name)
		w.Observe(n.Name, r)
		if w.causalReads && !w.stalled[n.Name] && w.Needs(n.Name, w.now()).GaleraEnd {
			w.ObserveGaleraEnd(n.Name, r.Galera, r.Bracket)
		}
	}
	w.statuses = map[string]ChannelStatus{}
	for _, s := range w.Record(w.now()) {
		w.statuses[s.Server+"/"+s.Channel] = s
	}
}

func (w *galeraWorld) reading(name string) reading.Reading {
	read, gtids := at(w.tick), upTo(w.has[name])
	r := reading.Reading{Bracket: read, Clock: read.Asked, HasBinlog: true, LogsUpdates: true, Logged: reading.Some(gtids)}
	switch name {
	case "replica":
		r.ServerID, r.Replayed = 9, gtids
		r.Channels = []reading.Channel{runningChannel("c", 1, gtids)}
	case "origin":
		r.ServerID = 5
	default:
		r.ServerID = 1
		r.Galera = &reading.Galera{
			ClusterUUID: "first", NodeID: name, ViewID: 3, Size: 3, Primary: true, Ready: true,
			State: reading.GaleraSynced, LastCommitted: uint64(w.has[name]),
		}
	}
	if change := w.change[name]; change != nil {
		change(&r)
	}
	return r
}

func runningChannel(source string, sourceID uint32, gtids position.Set) reading.Channel {
	running, place := reading.Thread{State: reading.ThreadRunning}, position.Position{GTIDs: gtids}
	return reading.Channel{
		Source: reading.Identity{ServerID: sourceID}, Address: source + ":3306", Receiver: running, Applier: running,
		Received: place, Applied: place, HasGTIDs: true, AutoPosition: true,
	}
}

func (w *galeraWorld) of(name string) ChannelStatus {
	if name == "replica" {
		return w.statuses["replica/"]
	}
	return w.statuses[name+"/galera"]
}

func (w *galeraWorld) truth(name string) float64 {
	if w.has[name] == len(w.committedAt) {
		return 0
	}
	return w.now().Sub(w.committedAt[w.has[name]]).Seconds()
}

func (w *galeraWorld) assertTrueLag(t require.TestingT, name string) {
	r := w.of(name)
	require.True(t, r.Lag.Known, "%s: %s", name, r.Reason)
	require.InDelta(t, w.truth(name), float64(r.Lag.Value), float64(r.Uncertainty.Value)+0.01, name)
}

func (w *galeraWorld) assertUnknown(t *testing.T, name string, cause Cause, reason string) {
	t.Helper()
	r := w.of(name)
	assert.False(t, r.Lag.Known, name)
	assert.NotEqual(t, CaughtUp, r.State, name)
	assert.Equal(t, cause, r.Cause, name)
	assert.Contains(t, r.Reason, reason, name)
}

// writers lists the servers on which the heartbeat would be written.
func (w *galeraWorld) writers() (names []string) {
	for _, n := range w.nodes {
		if w.TakesWrites(n.Name, w.now()) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (w *galeraWorld) setView(names ...string) {
	for _, name := range names {
		w.change[name] = func(r *reading.Reading) { r.Galera.ViewID, r.Galera.Size = 4, uint64(len(names)) }
	}
}

func TestTheTruthIsWithinTheBoundsInAndBelowAGaleraCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"a", "b", "c", "replica"}).Draw(t, "order of readings")
		w := newGaleraWorld(names...)
		for range 12 {
			writer := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "writer")
			for _, name := range names {
				w.stalled[name] = name != writer && rapid.Bool().Draw(t, name+" stalls")
			}
			w.run(rapid.IntRange(1, 15).Draw(t, "intervals"), rapid.IntRange(0, 3).Draw(t, "commits"))
			for _, name := range names {
				w.assertTrueLag(t, name)
				require.LessOrEqual(t, float64(w.of(name).Floor.Value), w.truth(name), name)
			}
			for _, name := range []string{"a", "b", "c"} {
				require.Less(t, float64(w.of(name).Uncertainty.Value), 0.3, name)
			}
		}
	})
}

func TestAReplicaOfANodeThatIsBehindWaitsForUpstream(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.stalled["c"] = true
	w.run(50, 2)
	assert.Equal(t, CauseSlowApply, w.of("c").Cause)
	assert.Equal(t, Stalled, w.of("c").State)
	assert.Equal(t, reading.Some[uint64](100), w.of("c").Behind)
	assert.Equal(t, CauseUpstream, w.of("replica").Cause)
	assert.Equal(t, reading.Some[reading.Seconds](0), w.of("replica").Hop)
	assert.NotEmpty(t, w.History("c", "galera", time.Minute))

	// The node catches up. What the replica lacks is as old as before, though it has only now been logged.
	w.stalled = map[string]bool{"replica": true}
	w.run(2, 2)
	assert.InDelta(t, 5.2, float64(w.of("replica").Lag.Value), 0.15)
}

func TestTheCauseOfANodesLag(t *testing.T) {
	var sent uint64
	for name, c := range map[string]struct {
		change func(*reading.Galera)
		want   Cause
	}{
		"it holds a pause":        {func(g *reading.Galera) { g.PausesCluster = true }, CauseFlowControl},
		"it sends short pauses":   {func(g *reading.Galera) { sent++; g.PausesSent = sent }, CauseFlowControl},
		"it sent pauses long ago": {func(g *reading.Galera) { g.PausesSent = 7 }, CauseSlowApply},
		"it is a donor":           {func(g *reading.Galera) { g.State = reading.GaleraDesynced }, CauseDesynced},
	} {
		w := newGaleraWorld("a", "b", "c")
		w.stalled["c"] = true
		w.change["c"] = func(r *reading.Reading) { c.change(r.Galera) }
		w.run(20, 1)
		w.assertTrueLag(t, "c")
		assert.Equal(t, c.want, w.of("c").Cause, name)
		assert.Equal(t, CauseNone, w.of("a").Cause, name)
	}
}

func TestANodeOutsideThePrimaryComponentIsNeverHealthy(t *testing.T) {
	w := newGaleraWorld("c", "a", "b", "replica")
	w.stalled["c"] = true
	w.setView("a", "b")
	w.change["c"] = func(r *reading.Reading) { r.Galera.Primary, r.Galera.Ready, r.Galera.Size = false, false, 1 }
	w.run(1, 0)
	w.assertUnknown(t, "c", CauseNonPrimary, "outside the primary component")
	w.assertUnknown(t, "replica", CauseUpstream, "outside the primary component")
	assert.Equal(t, Stopped, w.of("c").State)
	assert.False(t, w.MemberStatus("c", w.now()).Origin)

	w.run(30, 1)
	assert.InDelta(t, 2.9, float64(w.of("c").Floor.Value), 0.1)
	assert.InDelta(t, 2.9, float64(w.of("replica").Floor.Value), 0.1)
	assert.Equal(t, CaughtUp, w.of("a").State)
	assert.Empty(t, w.Acknowledge("c", w.now()))
}

func TestANodeThatRejoinsByStateTransferIsDatedAtOnce(t *testing.T) {
	w := newGaleraWorld("a", "b", "c")
	w.causalReads, w.stalled["c"] = true, true
	w.change["c"] = func(r *reading.Reading) {
		*r.Galera = reading.Galera{Primary: true, State: reading.GaleraJoining, Size: 3}
	}
	w.run(30, 1)
	w.assertUnknown(t, "c", CauseDesynced, "joining")
	w.assertTrueLag(t, "a")

	w.has["c"] = 20
	w.change["c"] = func(r *reading.Reading) { r.Galera.State = reading.GaleraJoined }
	w.run(1, 1)
	w.assertTrueLag(t, "c")
	assert.Equal(t, CauseDesynced, w.of("c").Cause)
}

func TestAPartlyListedClusterNeedsACausalRead(t *testing.T) {
	w := newGaleraWorld("c", "replica")
	w.assertUnknown(t, "c", CauseUnknown, "list all 3 nodes")
	w.assertUnknown(t, "replica", CauseUpstream, "unseen node")

	w.causalReads = true
	w.run(3, 1)
	assert.Equal(t, CaughtUp, w.of("c").State)
	assert.Equal(t, CaughtUp, w.of("replica").State)

	w.stalled["c"] = true
	w.run(11, 1)
	w.assertUnknown(t, "c", CauseUnknown, "unseen node")
	w.assertUnknown(t, "replica", CauseUpstream, "unseen node")
}

func TestAFullyListedClusterNeedsNoCausalRead(t *testing.T) {
	w := newGaleraWorld("a", "b", "c")
	assert.False(t, w.Needs("a", w.now().Add(150*time.Millisecond)).GaleraEnd)
}

func TestANodeUnderTwoNamesCountsOnce(t *testing.T) {
	w := newGaleraWorld("a", "b", "c")
	w.change["b"] = func(r *reading.Reading) { r.Galera.NodeID = "a" }
	w.run(15, 0)
	w.assertUnknown(t, "c", CauseUnknown, "unseen node")
}

func TestANodeThatStartsAClusterOfItsOwnIsDetached(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.setView("a", "b")
	w.change["c"] = func(r *reading.Reading) { r.Galera.ClusterUUID, r.Galera.Size, r.Galera.LastCommitted = "second", 1, 1 }
	w.run(3, 0)
	w.assertUnknown(t, "c", CauseDetached, "not connected with a")
	w.assertUnknown(t, "replica", CauseUpstream, "not connected with a")
	assert.Equal(t, CaughtUp, w.of("a").State)
	assert.Equal(t, []string{"a"}, w.writers())
}

func TestAWholeClusterMayStartAgainFromALowerNumber(t *testing.T) {
	for _, uuid := range []string{"first", "second"} {
		w := newGaleraWorld("a", "b", "c")
		w.run(20, 5)
		w.committedAt = w.committedAt[:10]
		for _, name := range []string{"a", "b", "c"} {
			w.change[name] = func(r *reading.Reading) { r.Galera.ClusterUUID = uuid }
		}
		w.run(2, 0)
		assert.Equal(t, CaughtUp, w.of("c").State, uuid)
		w.stalled["c"] = true
		w.run(20, 1)
		w.assertTrueLag(t, "c")
		assert.Len(t, w.clusters, 1)
	}
}

func TestTwoPrimaryComponentsAreADivergence(t *testing.T) {
	w := newGaleraWorld("a", "b", "c")
	w.setView("a", "b")
	w.setView("c")
	w.run(2, 0)
	for _, name := range []string{"a", "b", "c"} {
		w.assertUnknown(t, name, CauseDiverged, "more than one primary component")
	}
	assert.Empty(t, w.writers())
}

func TestANodeThatComesBackWithoutGaleraIsDetached(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.setView("a", "b")
	w.change["c"] = func(r *reading.Reading) { r.Galera = nil }
	w.run(2, 0)
	w.assertUnknown(t, "c", CauseDetached, "no longer runs as part of its cluster")
	w.assertUnknown(t, "replica", CauseUpstream, "no longer runs")
	assert.Equal(t, []string{"a cluster that it has left"}, w.Acknowledge("c", w.now()))
	w.run(1, 0)
	assert.NotContains(t, w.statuses, "c/galera")
	assert.Equal(t, CaughtUp, w.of("a").State)
}

func TestANodeThatDoesNotLogItsPeersWritesPassesNothingOn(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.change["c"] = func(r *reading.Reading) { r.LogsUpdates = false }
	w.run(2, 0)
	w.assertUnknown(t, "replica", CauseUpstream, "set log_slave_updates")
}

func TestAReplicaIsNotPromotedWhileItsSourcesClusterLives(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.down["c"] = true
	w.setView("a", "b")
	w.run(60, 0)
	w.change["replica"] = func(r *reading.Reading) { r.Channels = nil }
	w.run(5, 0)
	w.assertUnknown(t, "replica", CauseDetached, "no longer has this channel")
	assert.Equal(t, []string{"a"}, w.writers())
}

func TestAClusterThatAChannelFeedsIsNoOrigin(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "origin")
	ahead := 0
	w.change["origin"] = func(r *reading.Reading) { r.Logged = reading.Some(upTo(len(w.committedAt) + ahead)) }
	w.change["a"] = func(r *reading.Reading) {
		r.Logged, r.Replayed = reading.Maybe[position.Set]{}, upTo(w.has["a"])
		r.ServerID = 2
		r.Channels = []reading.Channel{runningChannel("origin", 5, r.Replayed)}
	}
	w.run(5, 0)
	assert.Equal(t, CaughtUp, w.of("b").State)
	assert.Equal(t, []string{"origin"}, w.writers())

	ahead = 1
	w.run(20, 0)
	assert.InDelta(t, 2, float64(w.of("b").Lag.Value), 0.15)
	assert.Equal(t, CauseUpstream, w.of("b").Cause)

	w.down["a"] = true
	w.setView("b", "c")
	w.run(15, 0)
	w.assertUnknown(t, "b", CauseUpstream, "feeds the cluster")
}

func TestAReplicaOfADeadNodeFallsBehindTheOtherNodes(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.down["c"] = true
	w.run(50, 1)
	assert.Zero(t, w.of("replica").Floor.Value, "truelag alone has lost the node, and the replica still receives")

	w.stalled["c"] = true
	w.setView("a", "b")
	w.change["replica"] = func(r *reading.Reading) { r.Channels[0].Receiver.State = reading.ThreadConnecting }
	w.run(50, 1)
	r := w.of("replica")
	assert.Equal(t, Stalled, r.State)
	assert.LessOrEqual(t, float64(r.Floor.Value), w.truth("replica"))
	assert.InDelta(t, w.truth("replica"), float64(r.Floor.Value), 0.5)
}

func TestWhatAClustersNewSourceHasYetToSendIsNotLost(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica", "origin")
	ahead := uint64(0)
	ofOrigin := func(seq uint64) position.GTID { return position.GTID{Stream: position.Domain(0), Server: 5, Seq: seq} }
	setOf := func(g position.GTID) position.Set {
		set, err := position.ParseSet(g.String())
		require.NoError(t, err)
		return set
	}
	w.change["origin"] = func(r *reading.Reading) { r.Logged = reading.Some(setOf(ofOrigin(1 + ahead))) }
	w.change["c"] = func(r *reading.Reading) { r.LastWrites = []position.GTID{ofOrigin(1)} }
	w.down["origin"] = true
	w.Configure(w.opts, []Member{w.nodes[0].Member, w.nodes[1].Member, w.nodes[2].Member, w.nodes[3].Member})
	w.run(3, 0)
	w.Configure(w.opts, []Member{w.nodes[0].Member, w.nodes[1].Member, w.nodes[2].Member, w.nodes[3].Member, {Name: "origin", Address: "origin:3306"}})
	w.down["origin"] = false
	w.run(3, 0)

	w.change["a"] = func(r *reading.Reading) {
		r.ServerID, r.Replayed = 2, setOf(ofOrigin(1))
		r.Channels = []reading.Channel{runningChannel("origin", 5, r.Replayed)}
	}
	w.run(3, 0)
	ahead = 1
	w.run(10, 0)
	assert.Zero(t, w.MemberStatus("c", w.now()).Lost.Value)
	assert.Zero(t, w.of("replica").Lost.Value)
}

func TestOneNodeForEachServerIDWritesTheHeartbeat(t *testing.T) {
	w := newGaleraWorld("c", "b", "a")
	assert.Equal(t, []string{"a"}, w.writers())
	w.change["a"] = func(r *reading.Reading) { r.Galera.State = reading.GaleraDesynced }
	w.run(1, 0)
	assert.Equal(t, []string{"b"}, w.writers())
	w.change["c"] = func(r *reading.Reading) { r.ServerID = 3 }
	w.run(1, 0)
	assert.Equal(t, []string{"c", "b"}, w.writers())
}

func TestAPipelineNeverGuessesAGaleraNode(t *testing.T) {
	for _, c := range []struct {
		listed        []string
		down          string
		current, want string
	}{
		{listed: []string{"a", "b", "c"}},
		{listed: []string{"a", "b"}, down: "a"},
		{listed: []string{"c"}, want: "c"},
		{listed: []string{"a", "b", "c", "replica"}, want: "c"},
		{listed: []string{"a", "b", "c", "replica"}, current: "b", want: "b"},
		{listed: []string{"a", "b", "c", "replica"}, current: "b", down: "b"},
	} {
		w := newGaleraWorld(c.listed...)
		w.down[c.down] = true
		w.run(60, 0)
		chosen, _ := w.PipelineSource(c.current, w.now())
		assert.Equal(t, c.want, chosen, fmt.Sprint(c))
	}
}

func TestANodesLagOutlastsARestart(t *testing.T) {
	w := newGaleraWorld("a", "b", "c", "replica")
	w.stalled["c"] = true
	w.run(50, 1)
	saved := w.Save(w.now())
	w.tick += 100
	require.NoError(t, w.Restore(saved, Downtime{Length: 10 * time.Second, Exact: true}, w.now()))
	w.run(10, 1)
	w.assertTrueLag(t, "c")
	w.assertTrueLag(t, "replica")
	assert.InDelta(t, 16, float64(w.of("c").Lag.Value), 0.2)
}
