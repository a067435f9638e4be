package pool

import (
	"cmp"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	// noticeDelay is how long a dead source can be back before truelag tries it again.
	noticeDelay = time.Second
	// returnGrace is how long a replica stays in on the last proof that its source was dead. It covers the moments
	// in which the source is back, and truelag and the replica have not both reconnected.
	returnGrace = 3 * time.Second
	// equallyFresh is the lag below which replicas keep the config's order, so that the same few are first each time.
	equallyFresh reading.Seconds = 0.25
)

// Member is a server or a pipeline, with all its channels taken together.
type Member struct {
	Name   string
	Labels status.Labels
	Route  lag.Route

	// ceiling is the most that its lag can be, at the time of the View. It means nothing if unknown is set.
	ceiling reading.Seconds
	lag     reading.Seconds
	unknown string // This says why its lag is unknown.
	cause   lag.Cause

	maintenance *status.Maintenance
	// sourceDeadAt is the latest time at which it was known to have everything of a dead source.
	sourceDeadAt time.Time
	hasLost      bool

	isReplica bool // It is a server that has a channel, or is a member of a cluster.
	isServing bool // It answers, and is in no maintenance.
	isDelayed bool
	hasLag    bool // It has a channel or is an origin, so that something stands behind its ceiling.
}

// newMembers returns the servers and the pipelines, without their channels.
func newMembers(e Evidence) []Member {
	t := e.Status
	members := make([]Member, 0, len(t.Servers)+len(t.Pipelines))
	for i := range t.Servers {
		s := &t.Servers[i]
		m := Member{Name: s.Name, Labels: s.Labels, Route: e.Routes[s.Name], maintenance: s.Maintenance, cause: lag.CauseNone}
		m.isServing = s.Up && s.Maintenance == nil
		m.hasLag = s.Role == status.RoleOrigin
		if !s.Up {
			m.setUnknown(s.Error, lag.CauseUnknown)
		}
		members = append(members, m)
	}
	for i := range t.Pipelines {
		p := &t.Pipelines[i]
		m := Member{Name: p.Name, Labels: t.Labels, Route: e.Routes[p.Name], cause: lag.CauseNone}
		if fault := pipelineFault(p); fault != "" {
			m.Route.Fault = fault
			m.setUnknown(fault, lag.CauseUnknown)
		}
		members = append(members, m)
	}
	return members
}

// pipelineFault says why a pipeline's target must not be read, whatever its position is.
func pipelineFault(p *status.Pipeline) string {
	switch {
	case p.Copy != nil || p.State == status.PipelineCopying:
		return "its copy is not whole yet"
	case p.State == status.PipelineStandby:
		return "this truelag is its standby; ask the one that runs it"
	case p.State == status.PipelineEnded:
		return "it has been cut over; ask about its target as a server"
	}
	return ""
}

// setUnknown keeps the first reason.
func (m *Member) setUnknown(why string, cause lag.Cause) {
	if m.unknown == "" {
		m.unknown = cmp.Or(why, "nothing dates what it lacks")
		m.cause = cause
	}
}

// addChannel takes one of the member's channels, and the member as it was in the view before, or nil.
func (m *Member) addChannel(r *status.Replica, e Evidence, before *Member) {
	m.hasLag = true
	m.isReplica = r.Kind == status.KindNative
	m.isDelayed = m.isDelayed || r.Delayed
	m.hasLost = m.hasLost || r.Lost.Value > 0 || r.Unsent.Value > 0
	m.maintenance = cmp.Or(m.maintenance, r.Maintenance)

	ceiling, isSourceDead := e.DeadSource[lag.ChannelID{Server: r.Server, Channel: r.Channel}]
	switch {
	case isSourceDead:
		m.sourceDeadAt = e.At
	case r.Lag.Known:
		ceiling = r.Lag.Value + r.Uncertainty.Value
	case before != nil && before.unknown == "" && e.At.Sub(before.sourceDeadAt) < returnGrace && r.Cause != lag.CauseDetached:
		m.sourceDeadAt = before.sourceDeadAt
		ceiling = max(before.ceiling, reading.InSeconds(e.At.Sub(m.sourceDeadAt)+noticeDelay))
	default:
		m.setUnknown(lag.AboutChannel(r.Channel, r.Reason), r.Cause)
	}
	m.lag = max(m.lag, r.Lag.Value)
	if m.unknown == "" && ceiling >= m.ceiling {
		m.ceiling = ceiling
		m.cause = r.Cause
	}
}

// finish runs once all the channels have been added.
func (m *Member) finish() {
	switch {
	case m.Route.Fault != "":
		m.setUnknown(m.Route.Fault, lag.CauseUnknown)
	case !m.hasLag:
		m.setUnknown("it has no source, and is not known to be an origin", lag.CauseUnknown)
	}
}

// addPipeline is for a server that gets its data through a pipeline.
func (m *Member) addPipeline(p *Member) {
	if p.Route.Fault != "" {
		m.Route.Fault = cmp.Or(m.Route.Fault, "pipeline "+p.Name+" feeds it, and "+p.Route.Fault)
	}
	if p.unknown != "" {
		m.setUnknown("the lag of pipeline "+p.Name+", which feeds it, is unknown: "+p.unknown, lag.CauseUpstream)
	}
	if m.unknown == "" && p.ceiling > m.ceiling {
		m.cause = lag.CauseUpstream
	}
	m.ceiling += p.ceiling
	m.lag += p.lag
}

// rank is lower for a member that is less stale.
func (m *Member) rank() reading.Seconds {
	if m.unknown != "" {
		return reading.Never
	}
	return max(m.lag, equallyFresh)
}
