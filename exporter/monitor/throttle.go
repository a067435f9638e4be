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
	gate    throttle.Gate
	checks  [len(status.AllThrottleResults)]uint64
	asked   time.Time
}

// throttlePeriod is how often an origin's Threads_running is read while clients are asking. Hundreds of threads can pile
// up within one ordinary interval.
const throttlePeriod = 20 * time.Millisecond

func (s *throttleState) configure(o throttle.Options) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = o
}

func (s *throttleState) askedWithin(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.asked) < d
}

// effective needs the mutex.
func (s *throttleState) effective(ignored *Overrides) throttle.Options {
	o := s.options
	o.Ignore = slices.AppendSeq(slices.Clip(o.Ignore), maps.Keys(ignored.List()))
	return o
}

func (s *throttleState) describe(t *status.Topology, ignored *Overrides) status.Throttle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return status.Throttle{
		Admission: throttle.Decide(t, s.effective(ignored), throttle.Request{}),
		Checks:    s.checks, InUse: time.Since(s.asked) < time.Minute,
	}
}

// Admit answers a throttle check from memory. It is false if there is no such topology.
func (m *Monitor) Admit(topology string, r throttle.Request) (status.Admission, bool) {
	t, ok := m.find(topology)
	if !ok {
		return status.Admission{}, false
	}
	current := t.current()
	s := &t.throttle
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = time.Now()
	a := status.Admission{Result: status.ThrottleDenied, Message: "App denied", Cause: lag.CauseNone}
	if !m.DeniedApps.has(r.App) || slices.Contains(s.options.ExemptApps, r.App) {
		a = s.gate.Check(&current.Topology, s.effective(&m.IgnoredServers), r, s.asked)
	}
	s.checks[a.Result]++
	return a, true
}
