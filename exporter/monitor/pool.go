package monitor

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/exporter/wait"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/pool"
	"github.com/truelag/truelag/internal/status"
)

// A check uses the status of the latest tick, so that its cost does not grow with the topology. That status's age counts as lag.
// A new status is made only if the latest is older than maxViewAge, or than a twentieth of the check's limit.
const (
	maxViewAge     = 150 * time.Millisecond
	viewAgeDivisor = 20
	// viewPatience is how long a check waits for a new view before it makes do with the last one.
	viewPatience = 250 * time.Millisecond
)

// poolState is what a topology keeps for its read pool.
type poolState struct {
	latest   atomic.Pointer[poolView]
	building sync.Mutex // One caller at a time waits for the topology's mutex.

	judging sync.Mutex
	judge   pool.Judge
}

// poolView is a view, with the samplers and pipelines that it is about.
type poolView struct {
	*pool.View
	status    *cachedStatus
	samplers  []*sampler
	pipelines []*pipeline
	reachedAt map[string][]string // These are the other addresses of each server, by its name.

	// Each of these is made when it is first needed.
	byName    func() map[string]wait.Server
	byAddress func() map[string][]string
}

// Pool answers the questions of load balancers and of clients about one topology.
type Pool struct{ topology *topology }

// Pool returns the read pool of a topology.
func (m *Monitor) Pool(topology string) (Pool, error) {
	t, ok := m.find(topology)
	if !ok {
		return Pool{}, fmt.Errorf("%w: there is no topology %.100q", ErrNoServer, topology)
	}
	return Pool{t}, nil
}

// Health answers a check from memory. The server is given by its name or its address.
func (p Pool) Health(server string, c pool.Check) (pool.Health, error) {
	v := p.viewForCheck(c.MaxLag)
	m, err := v.find(server)
	if err != nil {
		return pool.Health{}, err
	}
	if !c.Among.Picks(m) {
		return pool.Health{}, fmt.Errorf("%s does not have the label that `among` names", m.Name)
	}
	state := &p.topology.pool
	state.judging.Lock()
	defer state.judging.Unlock()
	return state.judge.Check(v.View, m, c, time.Now()), nil
}

// Name returns the name of a server that is given by its name or its address.
func (p Pool) Name(server string) (string, error) {
	m, err := p.view(maxViewAge).find(server)
	if err != nil {
		return "", err
	}
	return m.Name, nil
}

// View returns the topology as it was a moment ago.
func (p Pool) View() *pool.View { return p.view(maxViewAge).View }

// Server says how to read a server or a pipeline for a waiting client.
func (p Pool) Server(name string) (wait.Server, bool) {
	s, ok := p.view(maxViewAge).byName()[name]
	return s, ok
}

// viewForCheck does not wait long for the topology's mutex. On a machine that is short of CPU, thousands of samplers may be
// ahead in the queue, and a check that timed out would take a healthy replica out of its pool.
func (p Pool) viewForCheck(maxLag time.Duration) *poolView {
	maxAge := min(maxViewAge, maxLag/viewAgeDivisor)
	last := p.topology.pool.latest.Load()
	if p.isCurrent(last, maxAge) {
		return last
	}
	if last == nil || time.Since(last.At)+viewPatience > maxLag/2 {
		return p.view(maxAge) // The last one's age would count for too much of the limit.
	}
	made := make(chan *poolView, 1)
	go func() { made <- p.view(maxAge) }()
	select {
	case v := <-made:
		return v
	case <-time.After(viewPatience):
		return last
	}
}

func (p Pool) isCurrent(v *poolView, maxAge time.Duration) bool {
	return v != nil && v.status == p.topology.cached.Load() && isRecent(v.status, maxAge)
}

func isRecent(s *cachedStatus, maxAge time.Duration) bool {
	now := time.Now()
	return now.Sub(s.at) <= maxAge || now.Before(s.expires)
}

// view returns the view of the topology's latest status, or of a new one if that is too old.
func (p Pool) view(maxAge time.Duration) *poolView {
	t := p.topology
	last := t.pool.latest.Load()
	if p.isCurrent(last, maxAge) {
		return last
	}
	t.pool.building.Lock()
	defer t.pool.building.Unlock()
	before := t.pool.latest.Load()
	if p.isCurrent(before, maxAge) {
		return before // It was made while this caller waited.
	}

	var v *poolView
	var evidence pool.Evidence
	t.track(func(*lag.Tracker) {
		latest := t.cached.Load()
		if !isRecent(latest, maxAge) {
			latest = t.refresh()
		}
		v, evidence = t.gatherPoolView(latest)
	})
	var earlier *pool.View
	if before != nil {
		earlier = before.View
	}
	v.View = pool.NewView(evidence, earlier)
	t.pool.latest.Store(v)
	return v
}

// gatherPoolView collects what a status does not show. It needs the mutex.
func (t *topology) gatherPoolView(s *cachedStatus) (*poolView, pool.Evidence) {
	v := &poolView{status: s, samplers: t.samplers, pipelines: t.pipelines, reachedAt: make(map[string][]string, len(t.samplers))}
	v.byName = sync.OnceValue(v.indexNames)
	v.byAddress = sync.OnceValue(v.indexAddresses)

	e := pool.Evidence{Status: &s.Topology, At: s.at, Routes: make(map[string]lag.Route, len(t.samplers)+len(t.pipelines))}
	now := time.Now()
	var unreachable []string
	for _, sampler := range t.samplers {
		name := sampler.Name
		e.Routes[name] = t.tracker.Route(name, now)
		v.reachedAt[name] = t.tracker.Addresses(name)
		hasFailed := sampler.failure != ""
		if (hasFailed && !sampler.refuses) || (!hasFailed && !t.tracker.Up(name, s.at)) {
			unreachable = append(unreachable, name)
		}
	}
	for _, p := range t.pipelines {
		e.Routes[p.config.Name] = t.tracker.Route(p.config.Name, now)
	}
	e.DeadSource = t.tracker.CeilingsBelowDeadSources(unreachable, now)
	e.Writers.Names, e.Writers.AsOf = t.tracker.PossibleWriters(now)
	return v, e
}

// find looks for a name first, and then for an address.
func (v *poolView) find(server string) (*pool.Member, error) {
	if m := v.Member(server); m != nil {
		return m, nil
	}
	names := v.byAddress()[canonicalAddress(server)]
	switch len(names) {
	case 0:
		return nil, fmt.Errorf("%w: topology %s has none with the name or the address %.100q", ErrNoServer, v.status.Name, server)
	case 1:
		return v.Member(names[0]), nil
	}
	return nil, fmt.Errorf("%w: both %s and %s have the address %.100q; give a name", ErrNoServer, names[0], names[1], server)
}

// indexAddresses lists the names at each address. A configured address comes before the IP address that a host name
// has led to, and that comes before a pipeline's target.
func (v *poolView) indexAddresses() map[string][]string {
	configured, resolved, targets := map[string][]string{}, map[string][]string{}, map[string][]string{}
	add := func(index map[string][]string, address, name string) {
		address = canonicalAddress(address)
		index[address] = append(index[address], name)
	}
	for _, s := range v.status.Servers {
		add(configured, s.Address, s.Name)
		// Over TCP, a reading's last address is the one that truelag is connected to.
		addresses := v.reachedAt[s.Name]
		if len(addresses) > 0 && !strings.HasPrefix(s.Address, "unix://") {
			add(resolved, addresses[len(addresses)-1], s.Name)
		}
	}
	for _, p := range v.status.Pipelines {
		if p.State != status.PipelineEnded {
			add(targets, p.Target, p.Name)
		}
	}
	maps.Copy(targets, resolved)
	maps.Copy(targets, configured)
	return targets
}

// canonicalAddress gives one spelling to each address. An address without a port has MySQL's usual one, as in the config.
func canonicalAddress(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "3306"
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	return net.JoinHostPort(strings.ToLower(host), port)
}
