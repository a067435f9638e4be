// Package monitor samples servers in the background, runs the pipelines, and publishes what it finds as statuses.
package monitor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
	"github.com/truelag/truelag/replicator"
)

// MaxServers is how many servers one process can monitor.
const MaxServers = discovery.MaxServers

// Options describe one topology.
type Options struct {
	Name      string
	Interval  time.Duration
	Servers   []server.Options
	Discover  discovery.Options
	Heartbeat reading.Maybe[heartbeat.Options]
	Inspect   bool
	Throttle  throttle.Options
	Pipelines []replicator.Options
	Logins    Logins

	Labels       status.Labels
	ServerLabels map[string]status.Labels // A server's own labels, by its name. They override the topology's.
	AlertLag     time.Duration            // 0 leaves the threshold to the alert rules.

	found                   map[string]discovery.Server // WithFound sets this, by name.
	exporterWritesHeartbeat bool                        // the config has heartbeat.write, which Passive has turned off
}

// Passive returns the options without anything that writes, for a command that only looks.
func (o Options) Passive() Options {
	o.exporterWritesHeartbeat = o.configured().HeartbeatWrite
	o.Heartbeat.Value.UTC = o.Heartbeat.Value.UTC || o.Heartbeat.Value.Write
	o.Heartbeat.Value.Write, o.Pipelines = false, nil
	return o
}

// Configure tells a tracker what the topology consists of, and how often it is read.
func (o Options) Configure(tracker *lag.Tracker, interval time.Duration) {
	beat := o.Heartbeat.Value
	tracker.Configure(lag.Options{Interval: interval, BeatInterval: beat.Interval, BeatsInUTC: beat.UTC || beat.Write}, o.members())
}

func (o Options) configured() status.Configured {
	return status.Configured{
		Inspect:           o.Inspect,
		Heartbeat:         o.Heartbeat.Known,
		HeartbeatWrite:    o.Heartbeat.Value.Write || o.exporterWritesHeartbeat,
		MaxThreadsRunning: o.Throttle.MaxThreadsRunning > 0,
	}
}

func (o Options) members() (members []lag.Member) {
	for _, s := range o.Servers {
		member := lag.Member{Name: s.Name, Address: s.Address}
		if slices.ContainsFunc(o.Pipelines, func(p replicator.Options) bool { return p.Target.Address == s.Address }) {
			member.Kind = lag.PipelineTarget
		}
		members = append(members, member)
	}
	for _, p := range o.Pipelines {
		members = append(members, lag.Member{Name: p.Name, Kind: lag.Pipeline})
	}
	return members
}

// Monitor watches any number of topologies.
type Monitor struct {
	// DeniedApps and IgnoredServers bear on the throttle of every topology.
	DeniedApps, IgnoredServers Overrides

	log        zerolog.Logger
	storage    *storage
	applying   sync.Mutex
	topologies atomic.Pointer[[]*topology]
}

// New returns a Monitor that watches nothing yet.
func New(log zerolog.Logger) *Monitor {
	m := &Monitor{log: log}
	m.topologies.Store(&[]*topology{})
	return m
}

// Apply makes the Monitor watch these topologies and no others. Servers that stay keep their timelines, and
// pipelines whose options are the same keep running.
func (m *Monitor) Apply(options []Options) {
	m.applying.Lock()
	defer m.applying.Unlock()
	next := make([]*topology, len(options))
	var closed []*topology
	for _, t := range m.all() {
		if i := slices.IndexFunc(options, func(o Options) bool { return o.Name == t.name }); i >= 0 {
			next[i] = t
		} else {
			t.close()
			closed = append(closed, t)
		}
	}
	m.saveClosed(closed)
	for i, o := range options {
		if next[i] == nil {
			next[i] = newTopology(o.Name, m.log, &m.IgnoredServers)
			next[i].memory.load(m.storage, o.Name)
			next[i].discoverer = newDiscoverer(next[i], m)
		}
		next[i].discoverer.configure(o)
	}
	m.topologies.Store(&next)
	m.pruneFormerTopologies()
}

// Close stops all sampling and all pipelines, and waits for them.
func (m *Monitor) Close() {
	m.storage.stop()
	m.Apply(nil)
}

func (m *Monitor) all() []*topology { return *m.topologies.Load() }

func (m *Monitor) find(name string) (*topology, bool) {
	for _, t := range m.all() {
		if t.name == name {
			return t, true
		}
	}
	return nil, false
}

// SplitName cuts TOPOLOGY/SERVER in two. Both names may hold slashes, so it takes the longest topology name that fits.
// If none fits, it returns false.
func (m *Monitor) SplitName(name string) (topology, server string, ok bool) {
	for _, t := range m.all() {
		rest, fits := strings.CutPrefix(name, t.name+"/")
		if fits && len(t.name) > len(topology) {
			topology, server, ok = t.name, rest, true
		}
	}
	return topology, server, ok
}

// Status answers from memory. It never waits for a server.
func (m *Monitor) Status() status.Status {
	s := status.Status{At: time.Now(), Topologies: []status.Topology{}}
	for _, t := range m.all() {
		s.Topologies = append(s.Topologies, t.current().Topology)
	}
	return s
}

// Settle waits until there is something to say: briefly if every replica is caught up, else for as long as most.
// A replica that is stopped, or is held up by one, has nothing more to show once its lag is known. For it, the wait is ifStopped.
// One that seems to be ahead of its source is watched until that is explained.
func (m *Monitor) Settle(ctx context.Context, most, ifStopped time.Duration) {
	start := time.Now()
	isUnsettled := func(r status.Replica) bool {
		if r.Lag.Known && (r.State == lag.Stopped || r.Cause == lag.CauseUpstream) {
			return time.Since(start) < ifStopped
		}
		return r.State != lag.CaughtUp || r.Behind.Value > 0
	}
	unsettled := func(t status.Topology) bool {
		return t.Discovery.Refreshes == 0 ||
			slices.ContainsFunc(t.Servers, func(s status.Server) bool { return s.Samples < 3 }) ||
			slices.ContainsFunc(t.Replicas, isUnsettled)
	}
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	ticks := time.Tick(50 * time.Millisecond)
	for ctx.Err() == nil && (slices.ContainsFunc(m.Status().Topologies, unsettled) || slices.ContainsFunc(m.all(), suspectsDivergence)) {
		<-ticks
	}
}

func suspectsDivergence(t *topology) (suspects bool) {
	t.track(func(tracker *lag.Tracker) { suspects = tracker.SuspectsDivergence() })
	return suspects
}

// Topology is Status for one topology.
func (m *Monitor) Topology(name string) (status.Topology, bool) {
	t, ok := m.find(name)
	if !ok {
		return status.Topology{}, false
	}
	return t.current().Topology, true
}

// Episodes returns the latest episodes of every topology, newest first.
func (m *Monitor) Episodes() []status.Episode {
	episodes := []status.Episode{}
	for _, t := range m.all() {
		episodes = append(episodes, t.episodes()...)
	}
	slices.SortStableFunc(episodes, func(a, b status.Episode) int { return b.Start.Compare(a.Start) })
	return episodes
}

// History returns a replica's lags in the last span, oldest first.
func (m *Monitor) History(topology, server, channel string, span time.Duration) (points []lag.Point) {
	if t, ok := m.find(topology); ok {
		t.track(func(tracker *lag.Tracker) { points = tracker.History(server, channel, span) })
	}
	return points
}
