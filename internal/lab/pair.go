package lab

// Pair is a source under load, and a read-only replica behind a link.
type Pair struct {
	Source, Replica *Server
	Link            *Link
	Load            *Load
}

// StartPair returns once the replica has the load's table.
func StartPair(t T, v Version, c Channel, flags ...string) Pair {
	t.Helper()
	servers := StartAll(t, v, 2, flags...)
	p := Pair{Source: servers[0], Replica: servers[1], Link: NewLink(t, servers[0].Address)}
	c.Via = p.Link
	p.Replica.Exec("SET GLOBAL read_only = ON")
	p.Replica.FollowOn(p.Source, c)
	p.Load = StartLoad(t, p.Source)
	p.Replica.CatchUp(p.Source)
	return p
}

// Block locks a replica's copy of the load's table, which stalls its applier until the session is closed.
func (l *Load) Block(replica *Server) *Session {
	l.t.Helper()
	session := replica.Session()
	session.Exec("LOCK TABLES " + l.Table + " READ")
	return session
}
