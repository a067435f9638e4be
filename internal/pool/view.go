// Package pool decides which servers may answer reads. It reads no clock and does no I/O.
//
//   - view.go and member.go turn a topology's status into a View, in which one server is found at once.
//   - health.go and keep.go say whether a server belongs in a load balancer's pool.
//   - applied.go and hop.go say whether a reading proves that a server has a client's writes. Package wait takes those readings.
package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Evidence is what a View is made from.
type Evidence struct {
	Status *status.Topology
	At     time.Time // The status was made at this time.

	Routes     map[string]lag.Route
	DeadSource map[lag.ChannelID]reading.Seconds // These are from lag.Tracker.CeilingsBelowDeadSources.
	Writers    Writers
}

// Writers are the servers that the application may have been writing to, up to a time.
type Writers struct {
	Names []string
	AsOf  time.Time
}

// View is a topology at one moment. Nothing changes it once it is made.
type View struct {
	At      time.Time
	Writers Writers
	// Origins are those that have replicas. Galera nodes are left out, and so are pipelines' targets.
	Origins []string

	byName map[string]*Member
	// replicas can be read, and are in no maintenance. The least stale come first, and those of unknown lag last.
	replicas []*Member
}

// NewView takes the view before it, or nil.
func NewView(e Evidence, before *View) *View {
	v := &View{At: e.At, Writers: e.Writers, byName: make(map[string]*Member, len(e.Routes))}
	members := newMembers(e)
	for i := range members {
		v.byName[members[i].Name] = &members[i]
	}
	for i := range e.Status.Replicas {
		r := &e.Status.Replicas[i]
		v.byName[r.Server].addChannel(r, e, before.Member(r.Server))
	}
	for i := range members {
		members[i].finish()
	}
	v.addPipelinesToTargets(e.Status)
	v.findOrigins(e.Status)
	for i := range members {
		if members[i].isReplica && members[i].isServing {
			v.replicas = append(v.replicas, &members[i])
		}
	}
	slices.SortStableFunc(v.replicas, func(a, b *Member) int { return cmp.Compare(a.rank(), b.rank()) })
	return v
}

// Member returns a server or a pipeline by its name, or nil.
func (v *View) Member(name string) *Member {
	if v == nil {
		return nil
	}
	return v.byName[name]
}

func (v *View) findOrigins(t *status.Topology) {
	for i := range t.Servers {
		s := &t.Servers[i]
		if s.Role != status.RoleOrigin {
			continue
		}
		route := v.byName[s.Name].Route
		isFollowed := slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.Source == s.Name && r.Kind == status.KindNative })
		if isFollowed && !route.IsGalera && len(route.Feeders) == 0 {
			v.Origins = append(v.Origins, s.Name)
		}
	}
}

// addPipelinesToTargets is for a pipeline's target that is listed as a server. It has no channel, and so looks like an origin.
// But its data, and that of all its replicas, is as old as the pipeline's lag.
func (v *View) addPipelinesToTargets(t *status.Topology) {
	for _, p := range t.Pipelines {
		i := slices.IndexFunc(t.Servers, func(s status.Server) bool { return s.Address == p.Target })
		if i < 0 || p.State == status.PipelineEnded {
			continue
		}
		pipeline, target := v.byName[p.Name], v.byName[t.Servers[i].Name]
		target.Route.Feeders = append(slices.Clip(target.Route.Feeders), p.Name)
		for name := range serversBelow(t, target.Name) {
			v.byName[name].addPipeline(pipeline)
		}
		if !t.Servers[i].Up {
			pipeline.setUnknown("its target does not answer", lag.CauseUnknown)
		}
	}
}

// serversBelow returns a server and all the servers that get its transactions.
func serversBelow(t *status.Topology, top string) map[string]bool {
	below := map[string]bool{top: true}
	for count := 0; count < len(below); {
		count = len(below)
		for i := range t.Replicas {
			r := &t.Replicas[i]
			if r.Kind == status.KindNative && below[r.Source] {
				below[r.Server] = true
			}
		}
	}
	return below
}

// Label picks the servers that have one label with one value. The zero value picks all.
type Label struct{ Name, Value string }

// Picks reports whether a member has the label.
func (l Label) Picks(m *Member) bool { return l.Name == "" || m.Labels[l.Name] == l.Value }

// HasAny reports whether any member has the label.
func (v *View) HasAny(label Label) bool {
	for _, m := range v.byName {
		if label.Picks(m) {
			return true
		}
	}
	return false
}

// LeastStale names up to n replicas that may have the latest writes.
func (v *View) LeastStale(n int, among Label) (names []string) {
	for _, m := range v.replicas {
		if len(names) == n {
			break
		}
		if among.Picks(m) {
			names = append(names, m.Name)
		}
	}
	return names
}
