package pool

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

const unknownLag = -1

func channel(server string, behind reading.Seconds) status.Replica {
	r := status.Replica{Server: server, Source: "origin", Kind: status.KindNative}
	if behind == unknownLag {
		r.Reason = "origin does not answer"
		return r
	}
	r.Lag = reading.Some(behind)
	r.Uncertainty = reading.Some[reading.Seconds](0.1)
	return r
}

// evidence has an origin, and replicas db1, db2 and so on with these lags.
func evidence(at time.Time, lags ...reading.Seconds) Evidence {
	t := &status.Topology{Servers: []status.Server{{Name: "origin", Up: true, Role: status.RoleOrigin}}}
	for i, behind := range lags {
		name := fmt.Sprint("db", i+1)
		t.Servers = append(t.Servers, status.Server{Name: name, Address: name + ":3306", Up: true, Role: status.RoleReplica})
		t.Replicas = append(t.Replicas, channel(name, behind))
	}
	return Evidence{Status: t, At: at, Routes: map[string]lag.Route{}, DeadSource: map[lag.ChannelID]reading.Seconds{}}
}

func (j *Judge) ask(v *View, name string, c Check) Health { return j.Check(v, v.Member(name), c, v.At) }

// addPipeline makes db1 the target of a pipeline, and db2 a replica of db1.
func addPipeline(e *Evidence, p status.Pipeline, behind reading.Seconds) {
	p.Name, p.Target = "move", "db1:3306"
	e.Status.Pipelines = append(e.Status.Pipelines, p)
	e.Status.Servers[1].Role = status.RoleOrigin
	e.Status.Replicas[1].Source = "db1"
	e.Status.Replicas[0] = channel("move", behind)
	e.Status.Replicas[0].Kind = status.KindPipeline
	if p.State == status.PipelineStandby || p.State == status.PipelineEnded {
		e.Status.Replicas = e.Status.Replicas[1:]
	}
}

func TestWhoIsInThePool(t *testing.T) {
	type results map[string]Result
	maintain := func(i int) func(*Evidence) {
		return func(e *Evidence) { e.Status.Servers[i].Maintenance = &status.Maintenance{Reason: "backup"} }
	}
	pipeline := func(p status.Pipeline, behind reading.Seconds) func(*Evidence) {
		return func(e *Evidence) { addPipeline(e, p, behind) }
	}
	running := status.Pipeline{State: status.PipelineRunning}
	for _, c := range []struct {
		name   string
		lags   []reading.Seconds
		change func(*Evidence)
		check  Check
		want   results
	}{
		{name: "each by its own lag", lags: []reading.Seconds{0, 9, unknownLag}, want: results{"origin": OK, "db1": OK, "db2": OverLimit, "db3": Unknown}},
		{name: "uncertainty counts", lags: []reading.Seconds{1.89, 1.91}, want: results{"db1": OK, "db2": OverLimit}},
		{name: "a ceiling alone is not enough", lags: []reading.Seconds{unknownLag}, want: results{"db1": Unknown},
			change: func(e *Evidence) { e.Status.Replicas[0].Ceiling = reading.Some[reading.Seconds](1) }},
		{name: "the worst channel counts", lags: []reading.Seconds{0, 0}, want: results{"db1": OverLimit, "db2": Unknown},
			change: func(e *Evidence) {
				e.Status.Replicas = append(e.Status.Replicas, channel("db1", 9), channel("db2", unknownLag))
			}},
		{name: "a configured delay is lag", lags: []reading.Seconds{60}, want: results{"db1": OverLimit},
			change: func(e *Evidence) { e.Status.Replicas[0].Delayed = true }},
		{name: "an origin that is down", want: results{"origin": Unknown}, change: func(e *Evidence) { e.Status.Servers[0].Up = false }},
		{name: "a root that is no origin", want: results{"origin": Unknown}, change: func(e *Evidence) { e.Status.Servers[0].Role = status.RoleReplica }},
		{name: "maintenance", lags: []reading.Seconds{0}, change: maintain(1), want: results{"db1": InMaintenance}},
		{name: "maintenance of the source", lags: []reading.Seconds{0}, change: maintain(0), want: results{"origin": InMaintenance, "db1": OK}},
		{name: "lost and errant transactions are no lag", lags: []reading.Seconds{0}, want: results{"db1": OK}, change: func(e *Evidence) {
			e.Status.Replicas[0].Lost = reading.Some[uint64](3)
			e.Status.Replicas[0].Errant = reading.Some[uint64](1)
		}},
		{name: "a position that cannot be trusted", lags: []reading.Seconds{0}, want: results{"db1": Unknown},
			change: func(e *Evidence) { e.Routes["db1"] = lag.Route{Fault: "it has been reset"} }},
		{name: "a dead source", lags: []reading.Seconds{unknownLag, unknownLag}, want: results{"db1": OK, "db2": Unknown},
			change: func(e *Evidence) { e.DeadSource[lag.ChannelID{Server: "db1"}] = 0.1 }},

		{name: "keep takes the least stale", lags: []reading.Seconds{30, 10, 20}, check: Check{Keep: 2}, want: results{"db1": OverLimit, "db2": Kept, "db3": Kept}},
		{name: "keep does nothing while one is in", lags: []reading.Seconds{30, 0}, check: Check{Keep: 2}, want: results{"db1": OverLimit, "db2": OK}},
		{name: "keep takes no unknown lag", lags: []reading.Seconds{unknownLag, 30}, check: Check{Keep: 2}, want: results{"db1": Unknown, "db2": Kept}},
		{name: "keep passes over maintenance", lags: []reading.Seconds{0, 30}, change: maintain(1), check: Check{Keep: 1}, want: results{"db1": InMaintenance, "db2": Kept}},
		{name: "keep passes over delayed replicas", lags: []reading.Seconds{0, 10, 30}, check: Check{Keep: 1}, want: results{"db2": OverLimit, "db3": Kept},
			change: func(e *Evidence) { e.Status.Replicas[0].Delayed, e.Status.Replicas[1].Delayed = true, true }},
		{name: "keep among a label", lags: []reading.Seconds{0, 30}, check: Check{Keep: 1, Among: Label{"dc", "fra"}}, want: results{"db2": Kept},
			change: func(e *Evidence) { e.Status.Servers[2].Labels = status.Labels{"dc": "fra"} }},

		{name: "a pipeline's lag adds to that of its target's replicas", lags: []reading.Seconds{0, 1}, change: pipeline(running, 1),
			want: results{"move": OK, "db1": OK, "db2": OverLimit}},
		{name: "a pipeline that is behind", lags: []reading.Seconds{0, 0}, change: pipeline(running, 9),
			want: results{"move": OverLimit, "db1": OverLimit, "db2": OverLimit, "origin": OK}},
		{name: "a copy that is paused", lags: []reading.Seconds{0, 0}, change: pipeline(status.Pipeline{State: status.PipelinePaused, Copy: &status.Copy{}}, 0),
			check: Check{Keep: 3}, want: results{"move": Unknown, "db1": Unknown, "db2": Unknown}},
		{name: "a standby", lags: []reading.Seconds{0, 0}, change: pipeline(status.Pipeline{State: status.PipelineStandby}, 0),
			want: results{"move": Unknown, "db1": Unknown}},
		{name: "after a cut-over", lags: []reading.Seconds{0, 0}, change: pipeline(status.Pipeline{State: status.PipelineEnded}, 0),
			want: results{"move": Unknown, "db1": OK, "db2": OK}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := evidence(start, c.lags...)
			if c.change != nil {
				c.change(&e)
			}
			v := NewView(e, nil)
			c.check.MaxLag = 2 * time.Second
			for name, want := range c.want {
				h := new(Judge).ask(v, name, c.check)
				assert.Equal(t, want, h.Result, "%+v", h)
				assert.True(t, want == OK || h.Reason != "", "%+v", h)
			}
		})
	}
}

func TestAFrozenViewAgesOutOfThePool(t *testing.T) {
	v := NewView(evidence(start, 0), nil)
	for _, name := range []string{"origin", "db1"} {
		check := Check{MaxLag: 2 * time.Second}
		assert.Equal(t, OK, new(Judge).Check(v, v.Member(name), check, start.Add(1800*time.Millisecond)).Result)
		assert.Equal(t, OverLimit, new(Judge).Check(v, v.Member(name), check, start.Add(2100*time.Millisecond)).Result)
	}
}

func TestAReplicaLeavesAtOnceAndReturnsSlowly(t *testing.T) {
	var j Judge
	for _, step := range []struct {
		second int
		lag    reading.Seconds
		want   Result
	}{
		{0, 1.8, OK}, {1, 2, OverLimit}, {2, 1.8, Recovering}, {3, 2, OverLimit}, {12, 1.8, Recovering}, {13, 1.8, OK},
		{14, 5, OverLimit}, {15, 0, Recovering}, {16, 0, OK}, {17, 1.8, OK},
	} {
		v := NewView(evidence(start.Add(time.Duration(step.second)*time.Second), step.lag), nil)
		assert.Equal(t, step.want, j.ask(v, "db1", Check{MaxLag: 2 * time.Second}).Result, "second %d", step.second)
		assert.Equal(t, OK, j.ask(v, "db1", Check{MaxLag: time.Minute}).Result, "another limit has its own memory")
	}
}

func TestAKeptReplicaGivesWayOnlyToAClearlyBetterOne(t *testing.T) {
	var j Judge
	for i, step := range []struct {
		lags []reading.Seconds
		kept string
	}{{[]reading.Seconds{10, 10.1}, "db1"}, {[]reading.Seconds{11.1, 11}, "db1"}, {[]reading.Seconds{12, 9}, "db2"}, {[]reading.Seconds{9.9, 10}, "db2"}} {
		v := NewView(evidence(start.Add(time.Duration(i)*time.Second), step.lags...), nil)
		for _, name := range []string{"db1", "db2"} {
			assert.Equal(t, name == step.kept, j.ask(v, name, Check{MaxLag: time.Second, Keep: 1}).Result == Kept, "step %d, %s", i, name)
		}
	}
}

func TestAReplicaStaysInForAMomentWhileItsDeadSourceReturns(t *testing.T) {
	dead := evidence(start, unknownLag)
	dead.DeadSource[lag.ChannelID{Server: "db1"}] = 0.1
	v := NewView(dead, nil)
	for i, want := range []Result{OK, OK, Unknown, Unknown} {
		v = NewView(evidence(v.At.Add(time.Second), unknownLag), v)
		h := new(Judge).ask(v, "db1", Check{MaxLag: time.Minute})
		require.Equal(t, want, h.Result, "second %d", i+1)
		assert.True(t, want == Unknown || h.Ceiling.Value >= reading.Seconds(i+1), "the time since the proof counts as lag")
	}
}

func TestNoHistoryKeepsAStaleReplicaInOrEmptiesAPoolWithKeep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var j Judge
		check := Check{MaxLag: 2 * time.Second, Keep: rapid.IntRange(0, 2).Draw(t, "keep")}
		now := start
		for range 30 {
			now = now.Add(time.Duration(rapid.IntRange(0, 3000).Draw(t, "pause")) * time.Millisecond)
			lags := rapid.SliceOfN(rapid.SampledFrom([]reading.Seconds{unknownLag, 0, 0.8, 1.8, 2, 2.2, 30}), 3, 3).Draw(t, "lags")
			v := NewView(evidence(now, lags...), nil)
			counts := map[Result]int{}
			for i, behind := range lags {
				result := j.ask(v, fmt.Sprint("db", i+1), check).Result
				counts[result]++
				require.Equal(t, behind == unknownLag, result == Unknown)
				require.True(t, result != OK || behind < 1.9)
			}
			if counts[OK] > 0 {
				require.Zero(t, counts[Kept])
			} else {
				require.Equal(t, min(check.Keep, len(lags)-counts[Unknown]), counts[Kept])
			}
		}
	})
}

func TestAJudgesMemoryIsBounded(t *testing.T) {
	var j Judge
	v := NewView(evidence(start, 9), nil)
	for i := range maxRemembered + 10 {
		j.ask(v, "db1", Check{MaxLag: time.Duration(i + 1), Keep: i % (2 * maxKeepRules)})
	}
	assert.LessOrEqual(t, len(j.overAt), maxRemembered)
	assert.LessOrEqual(t, len(j.kept), maxKeepRules)
	j.ask(NewView(evidence(start.Add(time.Minute), 0), nil), "db1", Check{MaxLag: time.Second})
	assert.Empty(t, j.overAt)
	assert.Empty(t, j.kept)
}

func TestTheLeastStaleReplicasKeepTheirOrder(t *testing.T) {
	e := evidence(start, unknownLag, 5, 0.2, 0, 0, 0)
	e.Status.Servers[5].Maintenance = &status.Maintenance{}
	e.Status.Servers[6].Up = false
	v := NewView(e, nil)
	assert.Equal(t, []string{"db3", "db4", "db2", "db1"}, v.LeastStale(8, Label{}))
	assert.Equal(t, []string{"db3"}, v.LeastStale(1, Label{}))
}

// BenchmarkALargeTopology shows that only the view, which all checks share, costs more with more servers.
func BenchmarkALargeTopology(b *testing.B) {
	for _, servers := range []int{10, 2000} {
		e := evidence(start, make([]reading.Seconds, servers)...)
		b.Run(fmt.Sprint("a view of ", servers), func(b *testing.B) {
			for b.Loop() {
				NewView(e, nil)
			}
		})
		b.Run(fmt.Sprint("a check among ", servers), func(b *testing.B) {
			var j Judge
			v := NewView(e, nil)
			for b.Loop() {
				j.ask(v, "db7", Check{MaxLag: DefaultMaxLag, Keep: 1})
			}
		})
	}
}
