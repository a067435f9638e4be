package monitor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lag"
)

// ErrNoServer is the error for a name that no server or pipeline of a topology has.
var ErrNoServer = errors.New("no such server")

// ErrResuming is the error for a request that comes before a restored topology has been read again.
var ErrResuming = errors.New("the topology has only just been loaded; try again in a few seconds")

// Acknowledge clears the faults of a server or a pipeline that only an operator can judge. It returns them, in words,
// once that is on disk.
func (m *Monitor) Acknowledge(topology, server string) (cleared []string, err error) {
	t, ok := m.find(topology)
	if !ok {
		return nil, fmt.Errorf("%w: there is no topology %.100q", ErrNoServer, topology)
	}
	t.track(func(tracker *lag.Tracker) {
		err = t.requireMember(server)
		if err != nil {
			return
		}
		if tracker.Resuming() {
			err = ErrResuming
			return
		}
		cleared = tracker.Acknowledge(server, time.Now())
		t.refresh()
	})
	if len(cleared) > 0 {
		t.log.Warn().Str("server", server).Str("faults", strings.Join(cleared, ", ")).Msg("an operator has acknowledged its faults")
		err = m.saveDecision(t.snapshot)
	}
	return cleared, err
}

// requireMember fails unless the topology has a server or a pipeline of this name. It needs the mutex.
func (t *topology) requireMember(name string) error {
	isServer := slices.ContainsFunc(t.samplers, func(s *sampler) bool { return s.Name == name })
	isPipeline := slices.ContainsFunc(t.pipelines, func(p *pipeline) bool { return p.config.Name == name })
	if !isServer && !isPipeline {
		return fmt.Errorf("%w: topology %s has no %.100q", ErrNoServer, t.name, name)
	}
	return nil
}
