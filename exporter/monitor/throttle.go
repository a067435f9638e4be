package monitor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

// throttleState is a topology's throttle.
type throttleState struct {
	mu      sync.Mutex
	options throttle.Options
	state   throttle.Gate
	checks  [len(status.AllThrottleResults)]uint64
	asked   time.Time
}

// throttlePeriod is how often an origin's Threads_running is read while clients are asking. Hundreds of threads can pile
// up within one ordinary interval.
const throttlePeriod = 20 * time.Millisecond

func (g *throttleState) configure(o throttle.Options) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.options = o
}

func (g *throttleState) askedWithin(d time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.asked) < d
}

// effective needs the mutex.
func (g *throttleState) effective(ignored *Overrides) throttle.Options {
	o := g.options
	o.Ignore = slices.AppendSeq(slices.Clip(o.Ignore), maps.Keys(ignored.List()))
	return o
}

func (g *throttleState) describe(t *status.Topology, ignored *Overrides) status.Throttle {
	g.mu.Lock()
	defer g.mu.Unlock()
	return status.Throttle{
		Admission: throttle.Decide(t, g.effective(ignored), throttle.Request{}),
		Checks:    g.checks, InUse: time.Since(g.asked) < time.Minute,
	}
}

// Admit answers a throttle check from memory. It is false if there is no such topology.
func (m *Monitor) Admit(topology string, r throttle.Request) (status.Admission, bool) {
	t, ok := m.find(topology)
	if !ok {
		return status.Admission{}, false
	}
	current, g := t.current(), &t.throttle
	g.mu.Lock()
	defer g.mu.Unlock()
	g.asked = time.Now()
	a := status.Admission{Result: status.ThrottleDenied, Message: "App denied", Cause: lag.CauseNone}
	if !m.DeniedApps.has(r.App) || slices.Contains(g.options.ExemptApps, r.App) {
		a = g.state.Check(&current.Topology, g.effective(&m.IgnoredServers), r, g.asked)
	}
	g.checks[a.Result]++
	return a, true
}
