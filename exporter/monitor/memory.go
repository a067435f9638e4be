package monitor

import (
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// A topology has two sections in the state file. Its counters are apart, because they are also written for each scrape.
func topologySection(name string) string { return "topology/" + name }
func countersSection(name string) string { return "counters/" + name }

// These records stand beside the tracker's own, and hold JSON.
const (
	valuesKey   = "values"
	throttleKey = "throttle"
)

// The keys of the values that the monitor itself keeps.
const (
	serversValue  = "servers"
	culpritsValue = "culprits"
)

// memory is what a topology needs to save its state, and to go on from it.
type memory struct {
	members atomic.Int64

	// These do not change after load.
	storage   *storage
	pipelines map[string]status.PipelineState // as they were saved
	loadedAt  time.Time

	// The topology's mutex guards these.
	unrestored state.Records // until the tracker has been configured
	stamp      state.Stamp
	servers    map[string]savedServer        // as they were saved
	culprits   map[string]status.Transaction // by the ID of the episode; the inspector that found them has a short memory

	mu                          sync.Mutex // guards what follows
	values                      map[string]json.RawMessage
	milestones, savedMilestones uint64
	hasNewValue, troubled       bool
	resuming                    bool
	savedAt                     time.Time
}

// savedServer is what the status shows of a server that has not answered since the restart.
type savedServer struct {
	Address  string           `json:"address"`
	Flavor   string           `json:"flavor"`
	Version  string           `json:"version"`
	Role     status.Role      `json:"role"`
	Settings reading.Settings `json:"settings"`
}

// load reads a topology's saved state, if there is a storage.
func (m *memory) load(s *storage, topology string) {
	m.storage, m.values, m.culprits = s, map[string]json.RawMessage{}, map[string]status.Transaction{}
	if s == nil {
		return
	}
	records, stamp := s.read(topologySection(topology))
	if len(records) == 0 {
		return
	}
	counters, _ := s.read(countersSection(topology))
	maps.Copy(records, counters)
	m.unrestored, m.stamp, m.loadedAt = records, stamp, time.Now()
	if err := json.Unmarshal(records[valuesKey], &m.values); err != nil {
		s.discard(topologySection(topology), err)
	}
	m.recall(serversValue, &m.servers)
	m.recall(pipelinesValue, &m.pipelines)
	m.recall(culpritsValue, &m.culprits)
}

// keep saves a value, as JSON, with the topology's state. It does not wait for the disk.
func (m *memory) keep(key string, value any) {
	record := toJSON(value)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hasNewValue = m.hasNewValue || string(record) != string(m.values[key])
	m.values[key] = record
}

// recall reads what keep was last given, in this process or an earlier one. It reports whether there was anything.
func (m *memory) recall(key string, into any) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return json.Unmarshal(m.values[key], into) == nil
}

func toJSON(value any) []byte {
	record, _ := json.Marshal(value) // It is given only types that JSON can hold.
	return record
}

// restore gives the saved state to the tracker, the first time that it has been configured. It needs the mutex.
func (t *topology) restore() {
	m := &t.memory
	records := m.unrestored
	if records == nil {
		return
	}
	m.unrestored = nil
	now := time.Now()
	down := m.stamp.Elapsed(now)
	t.restoreMaintenance(now, down.Length)
	t.warnOfDropped(t.tracker.FaultsDroppedBy(records, now))
	if err := t.tracker.Restore(records, down, now); err != nil {
		m.storage.discard(topologySection(t.name), err)
		return
	}
	t.throttle.restoreChecks(records[throttleKey])
	t.log.Info().Stringer("saved_ago", reading.InSeconds(down.Length)).Msg("going on from the saved state")
	m.noteProgress(t.tracker)
}

// warnOfDropped leaves a trace of faults whose alerts are about to resolve, though nobody has mended them.
func (t *topology) warnOfDropped(faults []lag.Fault) {
	for _, fault := range faults {
		t.log.Warn().Str("server", fault.Server).Str("fault", fault.What).
			Msg("forgetting a fault that nobody has acknowledged, because the server was renamed, moved or taken out of the config; check it by hand")
	}
}

// noteProgress tells the saver how the tracker stands, so that it need not take the topology's mutex to ask.
func (m *memory) noteProgress(tracker *lag.Tracker) {
	if m.storage == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.milestones, m.troubled = tracker.Milestones()
	m.resuming = tracker.Resuming()
}

// isDue reports whether it is time to save, given the period of a quiet topology.
func (m *memory) isDue(now time.Time, period time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.resuming:
		return false
	case m.hasNewValue || m.milestones != m.savedMilestones:
		return now.Sub(m.savedAt) >= period/newsFactor
	case m.troubled:
		period /= troubledFactor
	}
	// All topologies go by the same multiples of the period, so that one commit saves them all.
	return now.Sub(epoch)/period != m.savedAt.Sub(epoch)/period
}

// snapshot returns the topology's sections. While it resumes it has none, since the file has all that it knows.
func (t *topology) snapshot() []state.Section {
	section := state.Section{Name: topologySection(t.name)}
	t.track(func(tracker *lag.Tracker) {
		if tracker.Resuming() {
			return
		}
		section.At = time.Now()
		section.Records = tracker.Save(section.At)
		t.keepServers()
		t.keepPipelines()
		t.keepCulprits()
		t.keepMaintenance(section.At)
		t.memory.noteProgress(tracker)
		section.Records[valuesKey] = t.memory.noteSaved(section.At)
	})
	if section.Records == nil {
		return nil
	}
	counters := t.countersSection()
	maps.DeleteFunc(section.Records, func(key string, _ []byte) bool { return counters.Records[key] != nil })
	return []state.Section{section, counters}
}

// noteSaved returns the record of the values.
func (m *memory) noteSaved(at time.Time) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.savedAt, m.savedMilestones, m.hasNewValue = at, m.milestones, false
	return toJSON(m.values)
}

func (t *topology) countersSection() state.Section {
	section := state.Section{Name: countersSection(t.name), At: time.Now()}
	t.track(func(tracker *lag.Tracker) { section.Records = tracker.SaveCounters() })
	section.Records[throttleKey] = t.throttle.saveChecks()
	return section
}

func (s *throttleState) saveChecks() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	byResult := map[string]uint64{}
	for _, result := range status.AllThrottleResults {
		byResult[result.String()] = s.checks[result]
	}
	return toJSON(byResult)
}

func (s *throttleState) restoreChecks(record []byte) {
	var byResult map[string]uint64
	_ = json.Unmarshal(record, &byResult) // Without the record, the counters start from 0.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range status.AllThrottleResults {
		s.checks[result] = byResult[result.String()]
	}
}

// keepServers needs the mutex.
func (t *topology) keepServers() {
	described := t.cached.Load().Servers
	if described == nil {
		return // no status has been made since the reload
	}
	servers := map[string]savedServer{}
	for _, s := range described {
		if s.Flavor != "" {
			servers[s.Name] = savedServer{Address: s.Address, Flavor: s.Flavor, Version: s.Version, Role: s.Role, Settings: s.Settings}
		}
	}
	t.memory.keep(serversValue, servers)
}

// describeFromMemory fills in what was last seen of a server that has not answered since the restart. It needs the mutex.
func (t *topology) describeFromMemory(s *status.Server, now time.Time) {
	if s.Samples > 0 {
		return
	}
	if saved, ok := t.memory.servers[s.Name]; ok && saved.Address == s.Address {
		s.Flavor, s.Version, s.Role, s.Settings = saved.Flavor, saved.Version, saved.Role, saved.Settings
		s.Lost = t.tracker.MemberStatus(s.Name, now).Lost
	}
}

// keepCulprits needs the mutex.
func (t *topology) keepCulprits() {
	inspections := t.inspectors.describe()
	if len(inspections) == 0 && len(t.memory.culprits) == 0 {
		return
	}
	culprits := map[string]status.Transaction{}
	for _, e := range t.tracker.Episodes() {
		if culprit, ok := t.culprit(e, inspections).Get(); ok {
			culprits[e.ID] = culprit
		}
	}
	t.memory.culprits = culprits
	t.memory.keep(culpritsValue, culprits)
}

// culprit returns the big transaction behind an episode, if it is known or was once. It needs the mutex.
func (t *topology) culprit(e lag.Episode, inspections status.Inspections) reading.Maybe[status.Transaction] {
	found := inspections.Explain(e)
	if kept, ok := t.memory.culprits[e.ID]; ok && !found.Known {
		return reading.Some(kept)
	}
	return found
}
