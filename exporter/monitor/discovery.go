package monitor

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// discoverer keeps a topology's samplers in step with the servers that are found.
// While its goroutine runs, nothing else calls the topology's apply.
type discoverer struct {
	topology  *topology
	monitor   *Monitor
	goroutine *group
	finder    *discovery.Finder
	options   Options            // These are the config's.
	applied   []discovery.Server // These are the servers that the topology has now.
}

// discoveryValue is the key under which the list of servers is saved.
const discoveryValue = "discovery"

// newDiscoverer needs the topology's saved state to have been loaded.
func newDiscoverer(t *topology, m *Monitor) *discoverer {
	d := &discoverer{topology: t, monitor: m, goroutine: newGroup()}
	var saved discovery.Memory
	if !t.memory.recall(discoveryValue, &saved) {
		saved = discovery.Memory{} // A value that cannot be read may have been filled in part.
	}
	d.finder = discovery.NewFinder(d, saved)
	return d
}

// configure applies a config, with the servers that have been found so far, and starts a refresh.
func (d *discoverer) configure(o Options) {
	d.goroutine.stop()
	d.options = o
	o.ConfigureFinder(d.finder)
	servers := d.finder.Servers()
	if d.applied == nil && d.finder.IsStarting() {
		// A listed server that stands alone would be taken for the origin, and get the heartbeat or feed a pipeline.
		servers = nil
	}
	d.apply(servers)
	d.publish()
	d.goroutine = newGroup()
	d.goroutine.every(o.Discover.Period(), d.refresh)
}

func (d *discoverer) refresh(ctx context.Context) {
	before := d.finder.Status()
	d.finder.Refresh(ctx, time.Now())
	if ctx.Err() != nil && d.finder.Status().Refreshes == before.Refreshes {
		return
	}
	servers := d.finder.Servers()
	if !reflect.DeepEqual(servers, d.applied) {
		d.apply(servers)
	}
	d.publish()
	d.topology.memory.keep(discoveryValue, d.finder.Memory())
	if d.options.Discover.Enabled() {
		d.logFaults(before, d.finder.Status())
	}
}

func (d *discoverer) apply(servers []discovery.Server) {
	d.logChanges(servers)
	d.topology.apply(d.options.WithFound(servers))
	d.applied = servers
}

func (d *discoverer) publish() {
	d.topology.track(func(*lag.Tracker) {
		d.topology.discovery = d.finder.Status()
		d.topology.cached.Store(&cachedStatus{})
	})
}

// ConfigureFinder tells a finder what the config says.
func (o Options) ConfigureFinder(finder *discovery.Finder) {
	var pipelines []string
	for _, p := range o.Pipelines {
		pipelines = append(pipelines, p.Name)
	}
	finder.Configure(o.Discover, o.Servers, pipelines)
}

// WithFound returns the options with a finder's servers in place of the listed ones.
func (o Options) WithFound(servers []discovery.Server) Options {
	own := o.ServerLabels
	o.Servers = nil
	o.ServerLabels = map[string]status.Labels{}
	o.found = map[string]discovery.Server{}
	for _, s := range servers {
		o.Servers = append(o.Servers, s.Options)
		o.ServerLabels[s.Name] = discovery.MergeLabels(own[s.Name], s.Labels)
		o.found[s.Name] = s
	}
	return o
}

// followRenames lets each server that has moved or has a new name keep its timelines, its faults and its maintenance.
// It needs the mutex, and the samplers of the old names must have stopped.
func (t *topology) followRenames(o Options) {
	for _, s := range o.found {
		_, isReused := o.found[s.FormerName]
		if s.FormerName != "" {
			t.tracker.Rename(s.FormerName, s.Name)
		}
		if s.FormerName != "" && !isReused {
			t.maintenance.Rename(s.FormerName, s.Name)
		}
	}
	for name, former := range t.tracker.RenameByAddress(o.members()) {
		t.maintenance.Rename(former, name)
	}
}

func (d *discoverer) logChanges(servers []discovery.Server) {
	log := d.topology.log
	gone := map[string]bool{}
	for _, s := range d.applied {
		if s.By != "" {
			gone[s.Name] = true
		}
	}
	for _, s := range servers {
		switch {
		case gone[s.FormerName]:
			log.Info().Str("server", s.Name).Str("from", s.FormerName).Msg("server has moved")
			delete(gone, s.FormerName)
		case s.By != "" && !gone[s.Name]:
			log.Info().Str("server", s.Name).Str("by", string(s.By)).Msg("server discovered")
		}
		delete(gone, s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		log.Info().Str("server", name).Msg("server forgotten")
	}
}

// logFaults logs each error and each unwatched server once.
func (d *discoverer) logFaults(before, now status.Discovery) {
	log := d.topology.log
	for _, err := range now.Errors() {
		if !slices.Contains(before.Errors(), err) {
			log.Warn().Str("reason", err).Msg("discovery has failed; the last good list stays")
		}
	}
	if len(now.Errors()) == 0 && len(before.Errors()) > 0 {
		log.Info().Msg("discovery works again")
	}
	for _, u := range now.Unwatched {
		if !slices.Contains(before.Unwatched, u) {
			log.Warn().Str("reason", u.What).Str("fix", u.Fix).Msg("a server is not watched")
		}
	}
}

// Borrow lends the connection of the server's load poller, so that discovery adds no connection and delays no status reading.
func (d *discoverer) Borrow(ctx context.Context, o server.Options, use func(*server.Conn) error) error {
	// No mutex is needed, since only this goroutine changes the samplers.
	i := slices.IndexFunc(d.topology.samplers, func(s *sampler) bool { return s.Name == o.Name && s.Address == o.Address })
	if i < 0 {
		conn := server.NewConn(o)
		defer conn.Close()
		return use(conn)
	}
	s := d.topology.samplers[i]
	if err := s.awaitAnswer(ctx); err != nil {
		return err
	}
	conn := s.connections.pick(s.load)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	return use(conn.Conn)
}

// awaitAnswer waits for a new sampler's first reading. It fails at once if the server is known to be down, or hangs.
func (s *sampler) awaitAnswer(ctx context.Context) error {
	for {
		var isNew, isUp bool
		s.topology.track(func(tracker *lag.Tracker) {
			isNew = s.samples == 0 && s.failure == ""
			isUp = s.answers.Load() && tracker.Up(s.Name, time.Now())
		})
		switch {
		case isUp:
			return nil
		case !isNew:
			return errors.New(s.Name + ": it does not answer")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// StandsApart is false for the topology's only origin, which may have outlived all its replicas.
func (d *discoverer) StandsApart(name string) bool {
	t := d.topology.current()
	i := slices.IndexFunc(t.Servers, func(s status.Server) bool { return s.Name == name })
	if i < 0 || t.Servers[i].Role != status.RoleOrigin || t.Servers[i].Lost.Value > 0 {
		return false
	}
	isLinked := slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.Server == name || r.Source == name })
	return !isLinked && slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.Source != "" })
}

// IsNeeded goes by the status, in which a removed channel keeps its source until a promotion or an operator ends it.
func (d *discoverer) IsNeeded(name string) bool {
	t := d.topology.current()
	isFollowed := slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.Source == name })
	return isFollowed || slices.ContainsFunc(t.Servers, func(s status.Server) bool { return s.Name == name && s.Maintenance != nil })
}

// Room is what the other topologies leave of MaxServers.
func (d *discoverer) Room() int {
	room := MaxServers
	for _, t := range d.monitor.all() {
		if t != d.topology {
			t.track(func(*lag.Tracker) { room -= len(t.samplers) })
		}
	}
	return room
}
