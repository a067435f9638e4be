package status

// Branch is a server at the top of a tree, or one channel of a replica, with the channels that follow it.
type Branch struct {
	Server    *Server  // nil for a pipeline
	Replica   *Replica // nil for a server at the top
	Followers []Branch
}

// Tree puts each channel under its source, and returns the tops of the trees. Each channel appears once.
//
//   - A channel whose source is not listed is a top.
//   - A server with several channels has its followers under the first.
//   - In a ring, the server at the top appears again, as a follower of the last member.
func (t *Topology) Tree() (tops []Branch) {
	b := treeBuilder{servers: map[string]*Server{}, unplaced: map[string][]*Replica{}}
	hasChannel := map[string]bool{}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		b.unplaced[r.Source] = append(b.unplaced[r.Source], r)
		hasChannel[r.Server] = true
	}
	for i := range t.Servers {
		b.servers[t.Servers[i].Name] = &t.Servers[i]
	}
	addTops := func(isTop func(*Server) bool) {
		for i := range t.Servers {
			s := &t.Servers[i]
			if isTop(s) {
				tops = append(tops, Branch{Server: s, Followers: b.placeFollowers(s.Name)})
			}
		}
	}

	addTops(func(s *Server) bool { return !hasChannel[s.Name] })
	tops = append(tops, b.placeFollowers("")...)
	// What is left is in a ring, or below one. A ring is drawn from its origin, if it has one.
	addTops(func(s *Server) bool { return len(b.unplaced[s.Name]) > 0 && s.Role == RoleOrigin })
	addTops(func(s *Server) bool { return len(b.unplaced[s.Name]) > 0 })
	return tops
}

type treeBuilder struct {
	servers  map[string]*Server
	unplaced map[string][]*Replica // the channels that are in no branch yet, by their source
}

func (b treeBuilder) placeFollowers(source string) (branches []Branch) {
	followers := b.unplaced[source]
	delete(b.unplaced, source)
	for _, r := range followers {
		branches = append(branches, Branch{Server: b.servers[r.Server], Replica: r, Followers: b.placeFollowers(r.Server)})
	}
	return branches
}
