package maintenance

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

var start = time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC)

// condition is how one server stands.
type condition struct {
	state lag.State
	cause lag.Cause
	down  bool
}

var (
	well         = condition{state: lag.CaughtUp, cause: lag.CauseNone}
	stopped      = condition{state: lag.Stopped, cause: lag.CauseThreadStopped}
	detached     = condition{cause: lag.CauseDetached}
	locked       = condition{state: lag.Stalled, cause: lag.CauseLockWait}
	catchingUp   = condition{state: lag.CatchingUp, cause: lag.CauseSlowApply}
	heldUpstream = condition{state: lag.Stalled, cause: lag.CauseUpstream}
	disconnected = condition{state: lag.Stalled, cause: lag.CauseConnectionError}
	undated      = condition{}
	down         = condition{down: true}

	allConditions = []condition{well, stopped, detached, locked, catchingUp, heldUpstream, disconnected, undated, down}
)

// conditions are by the name of the server. One that is left out is well.
type conditions map[string]condition

// chain is db1 → db2 → db3 → db4, with "side" as a second replica of db1.
func chain(all conditions) *status.Topology {
	t := &status.Topology{}
	for _, link := range [][2]string{{"", "db1"}, {"db1", "db2"}, {"db2", "db3"}, {"db3", "db4"}, {"db1", "side"}} {
		c, ok := all[link[1]]
		if !ok {
			c = well
		}
		server := status.Server{Name: link[1], Up: !c.down, Role: status.RoleOrigin, ThreadsRunning: reading.Some[uint64](1)}
		server.Settings.MaxConnections = reading.Some[uint64](151)
		if link[0] != "" {
			server.Role = status.RoleReplica
			r := status.Replica{Server: link[1], Source: link[0], ReplicaStatus: lag.ReplicaStatus{State: c.state, Cause: c.cause}}
			r.Lag.Known = c.state != lag.StateUnknown
			if c != well {
				r.Lag.Value = 60
			}
			t.Replicas = append(t.Replicas, r)
		}
		t.Servers = append(t.Servers, server)
	}
	return t
}

// player plays a schedule second by second.
type player struct {
	Schedule
	now   time.Time
	ended []Ending
}

func begin(t require.TestingT, server string, r Request) *player {
	p := &player{now: start}
	require.NoError(t, p.Change(server, r, start))
	return p
}

// play returns the status at the end of the time.
func (p *player) play(length time.Duration, all conditions) (t *status.Topology) {
	for until := p.now.Add(length); p.now.Before(until); {
		p.now = p.now.Add(time.Second)
		t = chain(all)
		p.ended = append(p.ended, p.Advance(t, p.now)...)
		p.Mark(t, p.now)
	}
	return t
}

func affected(t *status.Topology) (names []string) {
	for _, r := range t.Replicas {
		if r.AffectedByMaintenance() {
			names = append(names, r.Server)
		}
	}
	return names
}

func admits(t *status.Topology) bool {
	return throttle.Decide(t, throttle.Options{}, throttle.Request{}).Result == status.ThrottleOK
}

var backup = Request{For: 10 * time.Minute, Reason: "backup"}

func TestWhenAWindowEndsByItself(t *testing.T) {
	for name, c := range map[string]struct {
		afterwards condition
		catchUp    reading.Maybe[time.Duration]
		lasts      time.Duration // beyond the stated time
		want       Outcome
	}{
		"it has caught up":            {afterwards: well, want: CaughtUp},
		"it is still stopped":         {afterwards: stopped, lasts: 3 * time.Second, want: Stopped},
		"its channel is gone":         {afterwards: detached, lasts: 3 * time.Second, want: Stopped},
		"the backup still has a lock": {afterwards: locked, lasts: 75 * time.Second, want: Stuck},
		"it is still down":            {afterwards: down, lasts: 75 * time.Second, want: Stuck},
		"it is slow":                  {afterwards: catchingUp, lasts: 10 * time.Minute, want: OutOfTime},
		"its lag is unknown":          {afterwards: undated, lasts: 10 * time.Minute, want: OutOfTime},
		"it was given longer":         {afterwards: catchingUp, catchUp: reading.Some(time.Hour), lasts: time.Hour, want: OutOfTime},
		"it was given no time at all": {afterwards: catchingUp, catchUp: reading.Some(time.Duration(0)), want: OutOfTime},
	} {
		p := begin(t, "side", Request{For: backup.For, Reason: "backup", CatchUp: c.catchUp})
		p.play(time.Minute, nil) // To be caught up ends nothing within the stated time.
		p.play(backup.For-time.Minute-time.Second, conditions{"side": stopped})
		p.play(c.lasts, conditions{"side": c.afterwards})
		require.Empty(t, p.ended, name)
		assert.Empty(t, affected(p.play(time.Second, conditions{"side": c.afterwards})), name)
		assert.Equal(t, []Ending{{Server: "side", Reason: "backup", Outcome: c.want}}, p.ended, name)
	}
}

func TestAnEarlyEndLeavesTimeToCatchUp(t *testing.T) {
	p := begin(t, "side", Request{For: 8 * time.Hour, Reason: "backup"})
	p.Interval = 5 * time.Second
	p.play(20*time.Minute, conditions{"side": stopped})
	require.NoError(t, p.Change("side", Request{End: true}, p.now))
	p.play(10*time.Second, conditions{"side": stopped}) // The readings do not show START REPLICA yet.
	topology := p.play(50*time.Second, conditions{"side": catchingUp})
	assert.Equal(t, "catching up after maintenance (backup), at most 19m0s left", topology.Replicas[3].MaintenanceNote())
	assert.True(t, admits(topology))

	p.play(time.Second, nil)
	assert.False(t, admits(p.play(time.Second, conditions{"side": catchingUp})), "new lag is no part of it")
}

func TestEachReasonHasItsOwnWindow(t *testing.T) {
	p := begin(t, "side", Request{For: time.Hour, Reason: "new disks"})
	require.NoError(t, p.Change("side", backup, p.now))
	require.NoError(t, p.Change("side", Request{End: true, Reason: "backup"}, p.now))
	assert.Equal(t, "in maintenance (new disks), 59m0s left", p.play(time.Minute, nil).Servers[4].Maintenance.String())

	require.NoError(t, p.Change("side", Request{For: time.Minute, Reason: "new disks"}, p.now))
	assert.Equal(t, start, p.Of("side", p.now).Since)
	assert.Equal(t, p.now.Add(time.Minute), p.Of("side", p.now).Until)

	require.NoError(t, p.Change("side", backup, p.now))
	require.NoError(t, p.Change("side", Request{End: true}, p.now))
	assert.Empty(t, affected(p.play(time.Second, nil)))
}

func TestWhoWaitsForAServerInMaintenance(t *testing.T) {
	for name, c := range map[string]struct {
		server string
		all    conditions
		want   []string
		admits bool
	}{
		"all below a stopped intermediate": {"db2", conditions{"db2": stopped, "db3": heldUpstream, "db4": heldUpstream}, []string{"db2", "db3", "db4"}, true},
		"all below one that is down":       {"db2", conditions{"db2": down, "db3": disconnected, "db4": heldUpstream}, []string{"db2", "db3", "db4"}, true},
		"not one that has stopped":         {"db2", conditions{"db2": stopped, "db3": stopped, "db4": heldUpstream}, []string{"db2"}, false},
		"not one that is down":             {"db2", conditions{"db2": down, "db3": down, "db4": disconnected}, []string{"db2"}, false},
		"not one with a lock of its own":   {"db2", conditions{"db3": locked, "db4": heldUpstream}, []string{"db2"}, false},
		"not a sibling":                    {"db2", conditions{"db2": stopped, "side": catchingUp}, []string{"db2"}, false},
		"not a slow replica of the origin": {"db1", conditions{"side": catchingUp}, nil, false},
		"the replicas of a stopped origin": {"db1", conditions{"db1": down, "db2": disconnected, "side": disconnected}, []string{"db2", "side"}, true},
	} {
		topology := begin(t, c.server, backup).play(time.Second, c.all)
		assert.Equal(t, c.want, affected(topology), name)
		assert.Equal(t, c.admits, admits(topology), name)
	}
}

func TestReplicasBelowGetTimeToCatchUpAlsoOverARestart(t *testing.T) {
	p := begin(t, "db2", backup)
	p.play(backup.For, conditions{"db2": stopped, "db3": heldUpstream})
	text, err := json.Marshal(p.Save(p.now))
	require.NoError(t, err)

	var saved Saved
	require.NoError(t, json.Unmarshal(text, &saved))
	p = &player{now: p.now.Add(-24 * time.Hour)} // The clock has been stepped.
	p.Restore(saved, p.now)
	p.play(time.Second, conditions{"db2": catchingUp, "db3": down}) // One reading that is late must not lose it.
	topology := p.play(59*time.Second, conditions{"db3": catchingUp})
	assert.Equal(t, "db2", topology.Replicas[1].UpstreamMaintenance)
	assert.Equal(t, reading.Seconds(540), topology.Servers[1].Maintenance.Remaining)
	assert.Empty(t, affected(p.play(time.Second, nil)))
}

func TestAReplicaThatHasWaitedIsNotExcusedWhileItsOwnLockHoldsIt(t *testing.T) {
	p := begin(t, "db2", backup)
	p.play(time.Minute, conditions{"db2": stopped, "db3": heldUpstream})
	assert.Equal(t, []string{"db2"}, affected(p.play(time.Second, conditions{"db3": locked})))
	assert.Equal(t, []string{"db2", "db3"}, affected(p.play(time.Second, conditions{"db3": catchingUp})))
}

// fedCluster is the chain, in which db2 and "side" are the nodes of a Galera cluster that db2's channel feeds.
func fedCluster(all conditions) *status.Topology {
	t := chain(all)
	t.Replicas[3].Source, t.Replicas[3].Cluster = "", lag.GaleraCluster
	node := lag.ReplicaStatus{Cluster: lag.GaleraCluster, State: all["db2's node"].state, Cause: all["db2's node"].cause}
	t.Replicas = append(t.Replicas, status.Replica{Server: "db2", Channel: "galera", ReplicaStatus: node})
	return t
}

func TestAGaleraNodeInMaintenance(t *testing.T) {
	pausing := condition{state: lag.Stalled, cause: lag.CauseFlowControl}
	for name, c := range map[string]struct {
		all  conditions
		want []string
	}{
		"the nodes that it feeds wait for it": {conditions{"db2": stopped, "db2's node": well, "side": heldUpstream}, []string{"db2", "side", "db2"}},
		"not a node that is slow by itself":   {conditions{"db2": down, "side": catchingUp}, []string{"db2", "db2"}},
		"nothing excuses flow control":        {conditions{"db2's node": pausing}, nil},
	} {
		p, topology := begin(t, "db2", backup), fedCluster(c.all)
		p.Advance(topology, start)
		p.Mark(topology, start)
		assert.Equal(t, c.want, affected(topology), name)
		assert.Equal(t, c.want != nil, topology.Servers[1].Maintenance != nil, name)
	}
}

func TestARingEndsTheSearchBelow(t *testing.T) {
	p := begin(t, "db2", backup)
	ring := chain(conditions{"db2": heldUpstream, "db3": heldUpstream, "db4": heldUpstream})
	ring.Replicas[0].Source = "db4"
	p.Advance(ring, start)
	assert.Equal(t, []Channel{{Server: "db3"}, {Server: "db4"}}, p.windows[0].Waiting)
}

func TestAServerThatMovesKeepsItsWindow(t *testing.T) {
	p := begin(t, "former", backup)
	p.Rename("former", "side")
	assert.Equal(t, []string{"side"}, affected(p.play(time.Second, nil)))
}

func TestTheScheduleIsBounded(t *testing.T) {
	var s Schedule
	for i := range MaxWindows {
		require.NoError(t, s.Change(fmt.Sprint(i), backup, start))
	}
	assert.ErrorIs(t, s.Change("one more", backup, start), ErrFull)
	assert.NoError(t, s.Change("0", backup, start))
}

func TestInvalidRequests(t *testing.T) {
	for says, r := range map[string]Request{
		"how long":    {Reason: "backup"},
		"at most 30":  {Reason: "backup", For: MaxLength + 1},
		"both":        {End: true, For: time.Hour},
		"catch up":    {End: true, CatchUp: reading.Some(-time.Second)},
		"a reason":    {For: time.Hour},
		"one line":    {For: time.Hour, Reason: "a\x1b[2J"},
		"UTF-8":       {For: time.Hour, Reason: "\xff"},
		"longer than": {For: time.Hour, Reason: strings.Repeat("é", 201)},
	} {
		assert.ErrorContains(t, r.Validate(), says)
	}
}

func TestAWindowKeepsItsBoundsWhateverTheServersDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := func(name string, least int) time.Duration {
			return time.Duration(rapid.IntRange(least, 100).Draw(t, name)) * time.Second
		}
		r := Request{For: seconds("for", 1), Reason: "backup", CatchUp: reading.Some(seconds("catch up", 0))}
		p := begin(t, "db2", r)
		for p.now.Sub(start) < r.For+r.CatchUp.Value {
			all := conditions{}
			for _, name := range []string{"db2", "db3", "db4", "side"} {
				all[name] = rapid.SampledFrom(allConditions).Draw(t, name)
			}
			names := affected(p.play(seconds("step", 1), all))
			require.NotContains(t, names, "side")
			if p.now.Sub(start) < r.For {
				require.Contains(t, names, "db2")
			}
			if all["db3"] == stopped || len(p.ended) > 0 {
				require.NotContains(t, names, "db3")
			}
		}
		require.Len(t, p.ended, 1)
	})
}
