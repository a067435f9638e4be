package monitor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

// throttleState is a topology's throttle.
type throttleState struct {
	mu      sync.Mutex
	options throttle.Options
	gate    throttle.Gate
	checks  [len(status.AllThrottleResults)]uint64

	asked, askedToWrite time.Time
}

// throttlePeriod is how often an origin's Threads_running and a source's binlog are read while clients are asking.
// Hundreds of threads, or seconds of a replica's work, can pile up within one ordinary interval.
const throttlePeriod = 20 * time.Millisecond

// writerMemory is how long the binlogs are still read after a client has asked whether it may write.
const writerMemory = 10 * time.Second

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

func (s *throttleState) hasWriters() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.askedToWrite) < writerMemory
}

func (s *throttleState) observeBinlog(source string, end position.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate.ObserveBinlog(source, end, s.options, time.Now())
}

// effective needs the mutex.
func (s *throttleState) effective(ignored *Overrides) throttle.Options {
	o := s.options
	o.Ignore = slices.AppendSeq(slices.Clip(o.Ignore), maps.Keys(ignored.List()))
	return o
}

// describe also shows the gate each new status.
func (s *throttleState) describe(t *status.Topology, ignored *Overrides) status.Throttle {
	s.mu.Lock()
	defer s.mu.Unlock()
	options := s.effective(ignored)
	s.gate.ObserveReplicas(t, options, time.Now())
	return status.Throttle{
		Admission: throttle.Decide(t, options, throttle.Request{}),
		Checks:    s.checks, InUse: time.Since(s.asked) < time.Minute,
	}
}

// Admit answers a throttle check from memory. It is false if there is no such topology.
func (m *Monitor) Admit(topology string, r throttle.Request) (status.Admission, bool) {
	t, ok := m.find(topology)
	if !ok {
		return status.Admission{}, false
	}
	r.Denied = m.DeniedApps.applies(r.App) || m.DeniedApps.applies(AppIn(r.App, topology))
	a, isFirstWriter := t.throttle.check(&t.current().Topology, &m.IgnoredServers, r)
	if isFirstWriter {
		t.wakeSources()
	}
	return a, true
}

func (s *throttleState) check(t *status.Topology, ignored *Overrides, r throttle.Request) (a status.Admission, isFirstWriter bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = time.Now()
	if !r.Read {
		isFirstWriter = s.asked.Sub(s.askedToWrite) >= writerMemory
		s.askedToWrite = s.asked
	}
	a = s.gate.Check(t, s.effective(ignored), r, s.asked)
	s.checks[a.Result]++
	return a, isFirstWriter
}
