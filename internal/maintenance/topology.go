package maintenance

import (
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// Channel names one channel of a server, or a pipeline.
type Channel struct {
	Server string `json:"server"`
	Name   string `json:"name"`
}

// topologyIndex looks up the parts of a status by the name of a server.
type topologyIndex struct {
	servers    map[string]*status.Server
	channels   map[string][]*status.Replica
	followers  map[string][]*status.Replica
	isPipeline map[string]bool
	inGalera   []*status.Replica // the series of the Galera nodes against their clusters
}

func newTopologyIndex(t *status.Topology) topologyIndex {
	index := topologyIndex{
		servers:    map[string]*status.Server{},
		channels:   map[string][]*status.Replica{},
		followers:  map[string][]*status.Replica{},
		isPipeline: map[string]bool{},
	}
	for i := range t.Servers {
		index.servers[t.Servers[i].Name] = &t.Servers[i]
	}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		index.channels[r.Server] = append(index.channels[r.Server], r)
		index.followers[r.Source] = append(index.followers[r.Source], r)
		if r.Cluster == lag.GaleraCluster {
			index.inGalera = append(index.inGalera, r)
		}
	}
	for i := range t.Pipelines {
		index.isPipeline[t.Pipelines[i].Name] = true
	}
	return index
}

// answers is false for a server that is down, or that the topology no longer has.
func (index topologyIndex) answers(name string) bool {
	server := index.servers[name]
	return index.isPipeline[name] || (server != nil && server.Up)
}

// isOrigin leaves out a Galera node, which passes on what the other nodes get.
func (index topologyIndex) isOrigin(name string) bool {
	server := index.servers[name]
	return server != nil && server.Role == status.RoleOrigin && server.Galera == nil
}

// nodesFedBy returns the other nodes of a Galera cluster whose source's transactions come in through this node.
func (index topologyIndex) nodesFedBy(name string) []*status.Replica {
	isNode := slices.ContainsFunc(index.channels[name], func(r *status.Replica) bool { return r.Cluster == lag.GaleraCluster })
	hasSource := slices.ContainsFunc(index.channels[name], func(r *status.Replica) bool { return r.Cluster == "" })
	if !isNode || !hasSource {
		return nil
	}
	own := index.servers[name].Galera
	return slices.DeleteFunc(slices.Clone(index.inGalera), func(r *status.Replica) bool {
		theirs := index.servers[r.Server].Galera
		return r.Server == name || (own != nil && theirs != nil && own.ClusterUUID != theirs.ClusterUUID)
	})
}

// maxHealthyLag is the most lag, in seconds, with which a replica still counts as keeping up.
const maxHealthyLag = 0.5

// findWaiting returns the channels that are behind because of the window's server, at any depth below it.
// A channel stays among them while it works off that lag, though its cause is then its own applier.
func (index topologyIndex) findWaiting(w *Window) (waiting []Channel) {
	visited := map[string]bool{w.Server: true}
	isHeld := map[string]bool{w.Server: true}
	// In a ring, the way from a standby leads through the origin. The standby can make the lag below that unknown, but not high.
	isPastOrigin := map[string]bool{}
	for queue := []string{w.Server}; len(queue) > 0; queue = queue[1:] {
		source := queue[0]
		for _, r := range slices.Concat(index.followers[source], index.nodesFedBy(source)) {
			if !visited[r.Server] {
				visited[r.Server] = true
				isPastOrigin[r.Server] = isPastOrigin[source] || (index.isOrigin(r.Server) && !index.isOrigin(w.Server))
				queue = append(queue, r.Server)
			}
			p := channelProgress(r)
			isBehindByItself := isPastOrigin[source] && r.Floor.Value > maxHealthyLag
			if r.Server == w.Server || p == finished || p == halted || isBehindByItself {
				continue
			}
			name := Channel{Server: r.Server, Name: r.Channel}
			waitsNow := isHeld[source] && (r.Cause == lag.CauseUpstream || (r.Source == source && !index.answers(source)))
			if waitsNow || slices.Contains(w.Waiting, name) {
				isHeld[r.Server] = isHeld[r.Server] || index.answers(r.Server)
				waiting = append(waiting, name)
			}
		}
	}
	return waiting
}

// waiting returns the statuses of a window's waiting channels. It leaves out a server that is down, which is a fault of its own.
func (index topologyIndex) waiting(w *Window) (found []*status.Replica) {
	for _, c := range w.Waiting {
		for _, r := range index.channels[c.Server] {
			if r.Channel == c.Name && index.answers(r.Server) {
				found = append(found, r)
			}
		}
	}
	return found
}

// progress is how far a server is on its way back. A higher value is worse.
type progress uint8

const (
	finished progress = iota
	applying
	blocked
	halted
)

func channelProgress(r *status.Replica) progress {
	switch {
	case r.State == lag.Stopped || r.Cause == lag.CauseDetached:
		return halted
	case r.State == lag.Stalled:
		return blocked
	case r.State == lag.CaughtUp:
		return finished
	}
	return applying // An unknown lag does not prove that the replica has caught up.
}

// progress is the worst of a server's own channels, and of those that wait for it.
func (index topologyIndex) progress(w *Window) progress {
	if !index.answers(w.Server) {
		return blocked
	}
	worst := finished
	for _, r := range slices.Concat(index.channels[w.Server], index.waiting(w)) {
		worst = max(worst, channelProgress(r))
	}
	return worst
}

func (index topologyIndex) mark(w *Window, m *status.Maintenance) {
	// A Galera node that pauses its cluster stops the writes on servers that are not in maintenance.
	if slices.ContainsFunc(index.channels[w.Server], pausesCluster) {
		return
	}
	if s, ok := index.servers[w.Server]; ok {
		s.Maintenance = endingLast(s.Maintenance, m)
	}
	for _, r := range index.channels[w.Server] {
		r.Maintenance = endingLast(r.Maintenance, m)
	}
	for _, r := range index.waiting(w) {
		if !pausesCluster(r) && !isStuckByItself(r) {
			r.UpstreamMaintenance = w.Server
		}
	}
}

func pausesCluster(r *status.Replica) bool { return r.Cause == lag.CauseFlowControl }

// isStuckByItself reports whether a replica has transactions to apply, and applies none. It then neither waits nor catches up.
func isStuckByItself(r *status.Replica) bool {
	waitsForSource := []lag.Cause{lag.CauseUpstream, lag.CauseConnectionError, lag.CauseSilentLink, lag.CauseSlowReceive}
	return r.State == lag.Stalled && !slices.Contains(waitsForSource, r.Cause)
}
