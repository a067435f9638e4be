package throttle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestAJobTenTimesFasterThanItsReplicaStaysNearTheLimit(t *testing.T) {
	for name, s := range map[string]scenario{
		"beside other writes":        {chunkTime: 50, background: 0.05},
		"alone":                      {chunkTime: 50},
		"in small chunks":            {chunkTime: 2, background: 0.05},
		"a parallel applier":         {chunkTime: 50, background: 0.05, checkpoint: 300, hasGTIDs: true},
		"a binlog that is read late": {chunkTime: 50, background: 0.05, lateBinlog: 60},
		"a replica far away":         {chunkTime: 50, background: 0.05, latency: 100},
		"a replica under load":       {chunkTime: 50, background: 0.3},
	} {
		for i, way := range []asking{eachChunk, onATimer, likeGhOst} {
			s.speed, s.asking, s.seed = 10, way, uint64(i)
			got := play(s)
			assert.True(t, got.peak < 3 && got.median < 1.2 && got.busy > 0.8, "%s, asking %s: %v", name, way, got)
		}
	}
}

func TestAReplicaThatKeepsUpHoldsNobodyBack(t *testing.T) {
	for name, s := range map[string]scenario{
		"small chunks":                     {speed: 0.7, chunkTime: 20, background: 0.05},
		"large chunks":                     {speed: 0.7, chunkTime: 300, background: 0.01},
		"short stalls":                     {speed: 0.5, chunkTime: 20, background: 0.05, stall: 150},
		"a parallel applier":               {speed: 0.5, chunkTime: 20, background: 0.01, checkpoint: 300, hasGTIDs: true},
		"a parallel applier without GTIDs": {speed: 0.5, chunkTime: 20, background: 0.01, checkpoint: 300},
	} {
		for i, way := range []asking{eachChunk, onATimer} {
			s.asking, s.seed = way, uint64(i)
			assert.Zero(t, play(s).refusals, "%s, asking %s", name, way)
		}
	}
}

func TestAnyFasterJobIsHeldBackAndKeepsItsReplicaBusy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := play(scenario{
			asking:     rapid.SampledFrom([]asking{eachChunk, onATimer}).Draw(t, "asking"),
			speed:      rapid.Float64Range(1.2, 10).Draw(t, "speed"),
			chunkTime:  rapid.Float64Range(5, 200).Draw(t, "chunkTime"),
			background: rapid.Float64Range(0.01, 0.4).Draw(t, "background"),
			latency:    rapid.IntRange(0, 80).Draw(t, "latency"),
			seed:       rapid.Uint64().Draw(t, "seed"),
		})
		require.True(t, got.peak < 3 && got.median < 1.2 && got.busy > 0.8, "%v", got)
	})
}

func TestAVeryFastJobThatActsLateGetsOneYesAtATime(t *testing.T) {
	got := play(scenario{asking: likeGhOst, speed: 35, chunkTime: 200, background: 0.1})
	assert.True(t, got.median < 2 && got.busy > 0.8, "%v", got)
}

func TestAReplicaThatBecomesSlowIsMeasuredAgain(t *testing.T) {
	got := play(scenario{asking: eachChunk, speed: 10, chunkTime: 50, background: 0.05, slowdown: 5000})
	assert.True(t, got.peak < 4.5 && got.median < 1.2, "%v", got)
}

// backloggedGate has seen a source write 10 MB a second and its replica apply 1 MB a second, for 300 ms.
func backloggedGate(o Options, change func(*status.Replica)) (*Gate, *status.Topology, time.Time) {
	g, top := &Gate{}, topology(0.27, 1)
	r := &top.Replicas[0]
	r.Source = "db1"
	change(r)
	for ms := uint64(0); ms <= 300; ms += 20 {
		r.ReadAt = start.Add(time.Duration(ms) * time.Millisecond)
		r.Applied.File = position.File{Name: "binlog.000001", Offset: 1000 * ms}
		g.ObserveBinlog("db1", position.Position{File: position.File{Name: "binlog.000001", Offset: 10_000 * ms}}, o, r.ReadAt)
		g.ObserveReplicas(top, o, r.ReadAt)
	}
	return g, top, r.ReadAt
}

func TestWhomABacklogHoldsBack(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		request Request
		change  func(*status.Replica)
		want    status.ThrottleResult
	}{
		"a writer":                    {want: status.ThrottlePaced},
		"a reader":                    {request: Request{Read: true}, want: status.ThrottleOK},
		"an exempt app":               {options: Options{ExemptApps: []string{"dba"}}, request: Request{App: "dba"}, want: status.ThrottleOK},
		"under a wider limit":         {options: Options{MaxLag: 6 * time.Second}, want: status.ThrottleOK},
		"for an ignored replica":      {options: Options{Ignore: []string{"db2"}}, want: status.ThrottleOK},
		"for a delayed replica":       {change: func(r *status.Replica) { r.Delayed = true }, want: status.ThrottleOK},
		"for one in maintenance":      {change: func(r *status.Replica) { r.Maintenance = &status.Maintenance{} }, want: status.ThrottleOK},
		"for bytes that are no lag":   {change: func(r *status.Replica) { r.Lag = reading.Some[reading.Seconds](0) }, want: status.ThrottleOK},
		"for another source's binlog": {change: func(r *status.Replica) { r.Source = "db3" }, want: status.ThrottleOK},
	} {
		if c.change == nil {
			c.change = func(*status.Replica) {}
		}
		g, top, now := backloggedGate(c.options, c.change)
		assert.Equal(t, c.want, g.Check(top, c.options, c.request, now).Result, name)
	}
}

func TestARefusalForABacklogGivesTheLagAndTheReason(t *testing.T) {
	g, top, now := backloggedGate(Options{}, func(*status.Replica) {})
	a := g.Check(top, Options{}, Request{}, now)
	assert.InDelta(t, 0.37, a.Value, 1e-9)
	assert.Equal(t, "db2", a.Server)
	assert.Equal(t, "db2 needs 2.7s to apply what is already written: 2.6 MiB at 977 KiB/s; ask again", a.Message)
}

func TestABinlogThatIsResetLeavesNoBacklog(t *testing.T) {
	g, top, now := backloggedGate(Options{}, func(*status.Replica) {})
	g.ObserveBinlog("db1", position.Position{File: position.File{Name: "binlog.000001", Offset: 157}}, Options{}, now)
	g.ObserveReplicas(top, Options{}, now)
	assert.Equal(t, status.ThrottleOK, g.Check(top, Options{}, Request{}, now).Result)
}

func TestLowPriorityGivesWayForASecondAfterAWriterIsRefused(t *testing.T) {
	low := Request{LowPriority: true}
	for name, c := range map[string]struct {
		refused Request
		after   time.Duration
		want    status.ThrottleResult
	}{
		"after a writer":                {after: 900 * time.Millisecond, want: status.ThrottleDenied},
		"a second later":                {after: time.Second, want: status.ThrottleOK},
		"after a reader":                {refused: Request{Read: true}, after: 900 * time.Millisecond, want: status.ThrottleOK},
		"after another of low priority": {refused: low, after: 900 * time.Millisecond, want: status.ThrottleOK},
		"after a denied app":            {refused: Request{Denied: true}, after: 900 * time.Millisecond, want: status.ThrottleOK},
	} {
		var g Gate
		require.NotEqual(t, status.ThrottleOK, g.Check(topology(5, 1), Options{}, c.refused, start).Result)
		assert.Equal(t, c.want, g.Check(topology(0, 1), Options{}, low, start.Add(c.after)).Result, name)
	}
}

func TestValueIsTheLagWhateverTheResult(t *testing.T) {
	busy := Decide(topology(0.5, 400), Options{}, Request{})
	assert.Equal(t, []uint64{400, 151}, []uint64{busy.ThreadsRunning, busy.Watermark})
	for _, a := range []status.Admission{busy, Decide(topology(0.5, 1), Options{}, Request{Denied: true})} {
		assert.NotEqual(t, status.ThrottleOK, a.Result)
		assert.InDelta(t, 0.6, a.Value, 1e-9)
		assert.InDelta(t, 1, a.Threshold, 0)
	}
}
