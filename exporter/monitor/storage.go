package monitor

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/state"
)

// This file decides when to save. memory.go has what is saved of a topology, and saved_overrides.go has the overrides.
// Nothing is written while a topology's mutex is held, so a slow disk delays no reading.

const (
	// saveCheck is how often it is decided whether to save.
	saveCheck = 250 * time.Millisecond
	// A quiet topology is saved every minSavePeriod, and later by savePeriodPerServer for each server, up to maxSavePeriod.
	// So a large fleet writes about as much to the disk as a small one.
	minSavePeriod       = 5 * time.Second
	savePeriodPerServer = 250 * time.Millisecond
	maxSavePeriod       = time.Minute
	// The period is divided by these while an episode lasts, and when there is news.
	troubledFactor = 5
	newsFactor     = 25

	// decisionWait is how long an operator's request waits for the disk, and scrapeWait how long a scrape does.
	decisionWait = 5 * time.Second
	scrapeWait   = 250 * time.Millisecond

	// formerTopologyLife is how long the state of a topology is kept after it has left the config.
	formerTopologyLife = 7 * 24 * time.Hour
)

// ErrNotSaved is the error for a change that is in force, and could not be written to the disk.
var ErrNotSaved = errors.New("it is in force, but may not outlast a restart")

var errSlowDisk = errors.New("the disk is too slow")

// storage is a Monitor's state file. A nil storage keeps nothing.
type storage struct {
	store *state.Store
	log   zerolog.Logger
	saver *group
	// turn is held from when a state is taken until it is written, so that an older one never replaces a newer one.
	turn    chan struct{}
	failing atomic.Bool
}

// Remember makes the Monitor go on from the state in a store, and keep its state there. Call it before Apply.
// Close saves once more, and leaves the store open.
func (m *Monitor) Remember(store *state.Store) {
	m.storage = &storage{store: store, log: m.log, saver: newGroup(), turn: make(chan struct{}, 1)}
	m.restoreOverrides()
	m.storage.saver.every(saveCheck, func(context.Context) { m.saveWhatIsDue() })
}

// Remembers reports whether there is a state file, and whether the latest write to it succeeded.
func (m *Monitor) Remembers() bool { return m.storage != nil && !m.storage.failing.Load() }

// save writes the sections that take returns, and waits for that at most so long.
func (s *storage) save(wait time.Duration, take func() []state.Section) error {
	if s == nil {
		return nil
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case s.turn <- struct{}{}:
	case <-timeout.C:
		return errSlowDisk
	}
	written := make(chan error, 1)
	go func() {
		defer func() { <-s.turn }()
		err := s.store.Write(take()...)
		s.report(err)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-timeout.C:
		return errSlowDisk
	}
}

// report logs when writes begin to fail, and when they succeed again.
func (s *storage) report(err error) {
	wasFailing := s.failing.Swap(err != nil)
	switch {
	case err != nil && !wasFailing:
		s.log.Error().Err(err).Str("path", s.store.Dir()).Msg("cannot save the state; a restart would lose what is new")
	case err == nil && wasFailing:
		s.log.Info().Msg("the state is saved again")
	}
}

// read returns a section. One that cannot be read counts as empty.
func (s *storage) read(section string) (state.Records, state.Stamp) {
	records, stamp, err := s.store.Read(section)
	if err != nil {
		s.discard(section, err)
		return state.Records{}, stamp
	}
	return records, stamp
}

// discard is for a section that cannot be used, and is about to be overwritten.
func (s *storage) discard(section string, cause error) {
	path, err := s.store.KeepCopy()
	event := s.log.Error().Err(cause).Str("section", section)
	if err == nil {
		event.Str("kept_as", path)
	}
	event.Msg("cannot use a part of the saved state; that part starts afresh")
}

func (m *Monitor) saveWhatIsDue() {
	var servers int64
	for _, t := range m.all() {
		servers += t.memory.members.Load()
	}
	period := min(minSavePeriod+time.Duration(servers)*savePeriodPerServer, maxSavePeriod)
	now := time.Now()
	due := slices.DeleteFunc(slices.Clone(m.all()), func(t *topology) bool { return !t.memory.isDue(now, period) })
	if len(due) > 0 {
		m.storage.report(m.storage.save(decisionWait, func() []state.Section { return append(snapshots(due), m.overridesSection()) }))
	}
}

func snapshots(topologies []*topology) (sections []state.Section) {
	for _, t := range topologies {
		sections = append(sections, t.snapshot()...)
	}
	return sections
}

// saveClosed saves topologies that have been stopped, for the case that they come back.
func (m *Monitor) saveClosed(closed []*topology) {
	if m.storage != nil && len(closed) > 0 {
		m.storage.report(m.storage.save(decisionWait, func() []state.Section { return snapshots(closed) }))
	}
}

// SaveCounters is called after a scrape has got its values, and before it is answered. A counter that came back lower after
// a crash would look to Prometheus like one that has started from 0, and all its past would be counted again.
func (m *Monitor) SaveCounters() {
	// The error has been logged. The scrape is worth more than the counters.
	_ = m.storage.save(scrapeWait, func() (sections []state.Section) {
		for _, t := range m.all() {
			sections = append(sections, t.countersSection())
		}
		return sections
	})
}

// pruneFormerTopologies keeps the file bounded when topologies come and go.
func (m *Monitor) pruneFormerTopologies() {
	if m.storage == nil || len(m.all()) == 0 {
		return
	}
	inUse := map[string]bool{overridesSection: true}
	for _, t := range m.all() {
		inUse[topologySection(t.name)], inUse[countersSection(t.name)] = true, true
	}
	if err := m.storage.store.Prune(formerTopologyLife, func(section string) bool { return inUse[section] }); err != nil {
		m.log.Warn().Err(err).Msg("cannot delete the state of topologies that have left the config")
	}
}

func (s *storage) stop() {
	if s != nil {
		s.saver.stop()
	}
}
