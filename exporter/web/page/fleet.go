package page

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// fleet is the topologies that a page is about, each as a tree of members.
type fleet struct {
	topologies []*topology // the worst first
	members    []*member
	byName     map[serverName][]*member // a server has a member for each channel
}

type serverName struct{ topology, server string }

type topology struct {
	*status.Topology
	tops    []*node
	members []*member
	Worst   condition
}

// node is a place in a tree: a member, or a heading over members that have no source to hang from.
type node struct {
	member   *member
	heading  string
	note     string
	children []*node
}

func newFleet(topologies []status.Topology) *fleet {
	f := &fleet{byName: map[serverName][]*member{}}
	for i := range topologies {
		f.topologies = append(f.topologies, newTopology(&topologies[i]))
	}
	slices.SortStableFunc(f.topologies, func(a, b *topology) int { return cmp.Compare(a.Worst.severity(), b.Worst.severity()) })
	for _, t := range f.topologies {
		f.members = append(f.members, t.members...)
		for _, m := range t.members {
			name := serverName{t.Name, m.Name}
			f.byName[name] = append(f.byName[name], m)
		}
	}
	return f
}

// upstreamOf returns the names of a server and of all that it follows, directly or not.
func (f *fleet) upstreamOf(name serverName) map[string]bool {
	found := map[string]bool{}
	var visit func(server string)
	visit = func(server string) {
		if found[server] {
			return
		}
		found[server] = true
		for _, m := range f.byName[serverName{name.topology, server}] {
			if m.Replica != nil && m.Replica.Source != "" {
				visit(m.Replica.Source)
			}
		}
	}
	visit(name.server)
	return found
}

func newTopology(s *status.Topology) *topology {
	t := &topology{Topology: s, Worst: noLag}
	var tops []*node
	for _, branch := range s.Tree() {
		tops = append(tops, t.addBranch(branch))
	}
	t.tops = t.groupTops(tops)
	for i := range s.Pipelines {
		p := &s.Pipelines[i]
		if !slices.ContainsFunc(t.members, func(m *member) bool { return m.Pipeline == p }) {
			t.tops = append(t.tops, t.addMember(&member{Name: p.Name, Pipeline: p}))
		}
	}
	noteRingsAndSources(t.tops, t.countSources(), map[string]int{})
	return t
}

func (t *topology) addBranch(b status.Branch) *node {
	m := &member{Server: b.Server, Replica: b.Replica}
	if b.Replica == nil {
		m.Name = b.Server.Name
	} else {
		m.Name = b.Replica.Server
	}
	pipeline := slices.IndexFunc(t.Pipelines, func(p status.Pipeline) bool { return p.Name == m.Name })
	if pipeline >= 0 {
		m.Pipeline = &t.Pipelines[pipeline]
	}
	n := t.addMember(m)
	for _, follower := range b.Followers {
		n.children = append(n.children, t.addBranch(follower))
	}
	return n
}

func (t *topology) addMember(m *member) *node {
	m.Topology = t.Topology
	m.setCondition()
	t.members = append(t.members, m)
	t.Worst = min(t.Worst, m.Condition)
	return &node{member: m}
}

// groupTops puts a heading over the members of each cluster, and over the replicas that have no source to hang from.
func (t *topology) groupTops(tops []*node) (grouped []*node) {
	severalClusters := countGaleraClusters(tops) > 1
	hasServerDown := slices.ContainsFunc(t.Servers, func(s status.Server) bool { return !s.Up })
	groups := map[string]*node{}
	for _, n := range tops {
		heading := headingOver(n.member, severalClusters, hasServerDown)
		if heading == "" {
			grouped = append(grouped, n)
			continue
		}
		if groups[heading] == nil {
			groups[heading] = &node{heading: heading}
			grouped = append(grouped, groups[heading])
		}
		groups[heading].children = append(groups[heading].children, n)
	}
	return grouped
}

func headingOver(m *member, severalClusters, hasServerDown bool) string {
	switch r := m.Replica; {
	case r == nil:
		return ""
	case r.Cluster == lag.AuroraCluster:
		return "Aurora cluster"
	case r.Cluster == lag.GaleraCluster && severalClusters:
		return "Galera cluster " + cmp.Or(m.galeraCluster(), "not known")
	case r.Cluster == lag.GaleraCluster:
		return "Galera cluster"
	case r.Cause == lag.CauseDetached:
		return "No source"
	case m.Pipeline != nil || hasServerDown:
		return "Source not known" // The source may be the server that is down.
	}
	return "Source not listed"
}

// galeraCluster is the start of the cluster's UUID. It is empty if the member does not say.
func (m *member) galeraCluster() string {
	if m.Server == nil || m.Server.Galera == nil {
		return ""
	}
	uuid := m.Server.Galera.ClusterUUID
	return uuid[:min(len(uuid), 8)]
}

func countGaleraClusters(tops []*node) int {
	clusters := map[string]bool{}
	for _, n := range tops {
		clusters[n.member.galeraCluster()] = true
	}
	delete(clusters, "")
	return len(clusters)
}

// sourceCount says how many channels a server has, and whether it is also in a cluster.
type sourceCount struct {
	channels  int
	inCluster bool
}

func (t *topology) countSources() map[string]sourceCount {
	counts := map[string]sourceCount{}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		count := counts[r.Server]
		if r.Cluster == "" {
			count.channels++
		} else {
			count.inCluster = true
		}
		counts[r.Server] = count
	}
	return counts
}

// noteRingsAndSources explains why a server appears more than once. above counts the names on the path from the top.
func noteRingsAndSources(nodes []*node, sources map[string]sourceCount, above map[string]int) {
	for _, n := range nodes {
		name := ""
		if n.member != nil {
			name = n.member.Name
		}
		switch {
		case name == "" || n.member.Replica == nil || n.member.Replica.Cluster != "":
		case above[name] > 0:
			n.note = "closes the ring"
		case sources[name].inCluster:
			n.note = "feeds its cluster"
		case sources[name].channels > 1:
			n.note = "has several sources"
		}
		above[name]++
		noteRingsAndSources(n.children, sources, above)
		above[name]--
	}
}
