package throttle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func topology(behind reading.Seconds, running uint64) *status.Topology {
	return &status.Topology{
		Servers: []status.Server{{
			Name: "db1", Up: true, Role: status.RoleOrigin, ThreadsRunning: reading.Some(running),
			Settings: reading.Settings{MaxConnections: reading.Some[uint64](151)},
		}},
		Replicas: []status.Replica{{Server: "db2", ReplicaStatus: lag.ReplicaStatus{Lag: reading.Some(behind), Uncertainty: reading.Some[reading.Seconds](0.1)}}},
	}
}

func TestDecide(t *testing.T) {
	type change = func(*status.Topology)
	unknownLag := func(t *status.Topology) { t.Replicas[0].Lag = reading.Maybe[reading.Seconds]{} }
	for name, c := range map[string]struct {
		behind  reading.Seconds
		running uint64
		change  change
		options Options
		request Request
		want    status.ThrottleResult
		blocker string
	}{
		"at the limit":                 {behind: 0.9, running: 151, want: status.ThrottleOK},
		"over it by the uncertainty":   {behind: 0.95, want: status.ThrottleLag, blocker: "db2"},
		"a configured limit":           {behind: 4, options: Options{MaxLag: 5 * time.Second}, want: status.ThrottleOK},
		"the request's limit":          {behind: 0.5, request: Request{MaxLag: 0.3}, want: status.ThrottleLag, blocker: "db2"},
		"a negative limit":             {behind: 0.5, request: Request{MaxLag: -1}, want: status.ThrottleOK},
		"over max_connections":         {running: 152, want: status.ThrottleBusy, blocker: "db1"},
		"over the watermark":           {running: 33, options: Options{MaxThreadsRunning: 32}, want: status.ThrottleBusy, blocker: "db1"},
		"selects lets a write through": {running: 999, options: Options{SelectsOnly: true}, want: status.ThrottleOK},
		"selects holds a read back":    {running: 999, options: Options{SelectsOnly: true}, request: Request{Read: true}, want: status.ThrottleBusy, blocker: "db1"},
		"selects still minds lag":      {behind: 9, options: Options{SelectsOnly: true}, want: status.ThrottleLag, blocker: "db2"},
		"an exempt app":                {running: 999, change: unknownLag, options: Options{ExemptApps: []string{"dba"}}, request: Request{App: "dba"}, want: status.ThrottleOK},
		"unknown lag":                  {change: unknownLag, want: status.ThrottleUnknown, blocker: "db2"},
		"unknown, but surely over":     {change: func(t *status.Topology) { unknownLag(t); t.Replicas[0].Floor.Value = 2 }, want: status.ThrottleLag, blocker: "db2"},
		"stale Threads_running":        {change: func(t *status.Topology) { t.Servers[0].ThreadsRunning.Known = false }, want: status.ThrottleUnknown, blocker: "db1"},
		"no origin":                    {change: func(t *status.Topology) { t.Servers[0].Up = false }, want: status.ThrottleUnknown},
		"a dead former origin":         {change: func(t *status.Topology) { t.Servers = append(t.Servers, status.Server{Role: status.RoleOrigin}) }, want: status.ThrottleOK},
		"an ignored replica":           {behind: 9, options: Options{Ignore: []string{"db2"}}, want: status.ThrottleOK},
		"an origin's ignored standby": {change: func(t *status.Topology) {
			t.Replicas = append(t.Replicas, status.Replica{Server: "db1", Source: "db3"})
		}, options: Options{Ignore: []string{"db3"}}, want: status.ThrottleOK},
		"below an ignored server": {behind: 9, change: func(t *status.Topology) { t.Replicas[0].Source = "db3" }, options: Options{Ignore: []string{"db3"}}, want: status.ThrottleLag, blocker: "db2"},
		"a delayed replica":       {behind: 9, change: func(t *status.Topology) { t.Replicas[0].Delayed = true }, want: status.ThrottleOK},
		"a pipeline":              {behind: 9, change: func(t *status.Topology) { t.Replicas[0].Kind = status.KindPipeline }, want: status.ThrottleOK},
	} {
		top := topology(c.behind, c.running)
		if c.change != nil {
			c.change(top)
		}
		a := Decide(top, c.options, c.request)
		assert.Equal(t, c.want, a.Result, name)
		assert.Equal(t, c.blocker, a.Server, name)
		assert.Equal(t, c.want == status.ThrottleBusy, a.Message == TooBusy, name)
	}
}

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// passed counts how many of n clients that ask at the same moment may go on.
func passed(g *Gate, top *status.Topology, n int, after time.Duration) (count int) {
	top.Servers[0].ThreadsAt = start.Add(after)
	for range n {
		if g.Check(top, Options{}, Request{}, start.Add(after)).Result == status.ThrottleOK {
			count++
		}
	}
	return count
}

func TestAGateThatWasNeverShutPacesNobody(t *testing.T) {
	assert.Equal(t, 10000, passed(&Gate{}, topology(0, 1), 10000, 0))
}

func TestTheGateReopensGraduallyAfterLag(t *testing.T) {
	var g Gate
	require.Zero(t, passed(&g, topology(5, 1), 500, 0))
	var counts []int
	for i := 1; i <= 30; i++ {
		counts = append(counts, passed(&g, topology(0, 1), 500, time.Duration(i)*100*time.Millisecond))
	}
	assert.Positive(t, counts[0], "the first passes at once")
	assert.IsNonDecreasing(t, counts)
	assert.Less(t, counts[4], 50)
	assert.Equal(t, 500, counts[29])
}

func TestTheRampBacksOffWhileLagRises(t *testing.T) {
	var g Gate
	require.Zero(t, passed(&g, topology(5, 1), 500, 0))
	var counts []int
	for i, behind := range []reading.Seconds{0, 0, 0, 0, 0, 0.2, 0.4, 0.6, 0.6, 0.6, 0.6} {
		counts = append(counts, passed(&g, topology(behind, 1), 500, time.Duration(i+1)*rampStep))
	}
	assert.IsIncreasing(t, counts[:5])
	assert.IsDecreasing(t, counts[5:8])
	assert.IsIncreasing(t, counts[8:], "a steady lag under the limit holds nobody back for long")
}

func TestOneReadersStrictLimitPacesNobodyElse(t *testing.T) {
	var g Gate
	require.Equal(t, status.ThrottleLag, g.Check(topology(0.5, 1), Options{}, Request{Read: true, MaxLag: 0.1}, start).Result)
	assert.Equal(t, 500, passed(&g, topology(0.5, 1), 500, time.Millisecond))
}

// The server finishes a fixed number of requests each millisecond, and is read every 20 ms.
func TestTheGateHoldsAnyServerNearItsWatermarkAndKeepsItBusy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Options{MaxThreadsRunning: rapid.Uint64Range(16, 300).Draw(t, "watermark")}
		perMillisecond := rapid.Uint64Range(1, 8).Draw(t, "speed")
		var g Gate
		var top *status.Topology
		var running, served, most uint64
		for ms := range 2500 {
			now := start.Add(time.Duration(ms) * time.Millisecond)
			if ms%20 == 0 {
				top = topology(0, running)
				top.Servers[0].ThreadsAt = now
			}
			for range 2*perMillisecond + 1 {
				if g.Check(top, o, Request{}, now).Result == status.ThrottleOK {
					running++
				}
			}
			done := min(running, perMillisecond)
			running -= done
			if ms >= 1500 {
				served += done
				most = max(most, running)
			}
		}
		require.LessOrEqual(t, most, 2*o.MaxThreadsRunning)
		require.Greater(t, float64(served), 0.8*1000*float64(perMillisecond))
	})
}
