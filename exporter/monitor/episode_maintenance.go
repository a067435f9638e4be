package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// plannedEpisodesValue is the key under which plannedEpisodes.byID is saved.
const plannedEpisodesValue = "planned_episodes"

// plannedEpisodes remembers which episodes fell in a maintenance, so that a past backup does not read as an incident.
// The topology's mutex guards it.
type plannedEpisodes struct {
	byID      map[string]status.EpisodeMaintenance // nil until the saved ones have been read
	checkedAt time.Time
	hasOpen   bool // one of them still lasts
}

// notePlannedEpisodes compares the episodes that last with the maintenances, once a second. It needs the mutex.
func (t *topology) notePlannedEpisodes(s *status.Topology, now time.Time) {
	p := &t.planned
	if p.byID == nil {
		p.byID = map[string]status.EpisodeMaintenance{}
		p.hasOpen = t.memory.recall(plannedEpisodesValue, &p.byID)
	}
	if t.tracker.Resuming() || now.Sub(p.checkedAt) < time.Second {
		return
	}
	p.checkedAt = now
	if !p.hasOpen && !hasMaintenance(s) {
		return
	}

	// The map is made anew, which drops the episodes that the tracker no longer keeps.
	updated := map[string]status.EpisodeMaintenance{}
	p.hasOpen = false
	for _, e := range t.tracker.Episodes() {
		note, isPlanned := p.byID[e.ID]
		if e.End.IsZero() {
			server, isInTrouble := maintainedServerBehind(e, s)
			current := t.maintenance.Of(server, now)
			switch {
			case current != nil && !isPlanned:
				note, isPlanned = status.EpisodeMaintenance{Server: server, Reason: current.Reason, IsPartial: e.Start.Before(current.Since)}, true
			case current == nil && isInTrouble:
				note.IsPartial = true
			}
			p.hasOpen = p.hasOpen || isPlanned
		}
		if isPlanned {
			updated[e.ID] = note
		}
	}
	if !maps.Equal(updated, p.byID) {
		p.byID = updated
		t.memory.keep(plannedEpisodesValue, updated)
	}
}

func hasMaintenance(s *status.Topology) bool {
	for i := range s.Replicas {
		if s.Replicas[i].AffectedByMaintenance() {
			return true
		}
	}
	return slices.ContainsFunc(s.Servers, func(server status.Server) bool { return server.Maintenance != nil })
}

// maintainedServerBehind returns the server whose maintenance would explain an episode: one upstream, or else its own.
// An episode stays open for a little after its trouble has ended, so it also says whether the trouble goes on.
func maintainedServerBehind(e lag.Episode, s *status.Topology) (server string, isInTrouble bool) {
	if e.Kind == lag.OutageEpisode {
		return e.Server, slices.ContainsFunc(s.Servers, func(other status.Server) bool { return other.Name == e.Server && !other.Up })
	}
	for i := range s.Replicas {
		r := &s.Replicas[i]
		if r.Server != e.Server || r.Channel != e.Channel {
			continue
		}
		if r.Maintenance == nil && r.UpstreamMaintenance != "" {
			return r.UpstreamMaintenance, true
		}
		return e.Server, r.State != lag.CaughtUp
	}
	return e.Server, false
}

// of returns nil for an episode that no maintenance has touched.
func (p *plannedEpisodes) of(id string) *status.EpisodeMaintenance {
	note, isPlanned := p.byID[id]
	if !isPlanned {
		return nil
	}
	return new(note)
}
