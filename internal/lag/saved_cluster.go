package lag

// This file is the saved form of clusters. saved.go has the rules for changing it.

func codeCluster(ref **cluster, c *codec) {
	optional(c, 1, ref, (*cluster).code)
	c.require(*ref != nil, "a list of clusters has a gap")
}

func (cl *cluster) code(c *codec) {
	text(c, 1, &cl.id)
	c.prefix = "cluster/" + cl.id
	cl.commits.code(c, 2, "commits", codeInteger)
}

func (m *membership) code(c *codec) {
	text(c, 1, &m.kind)
	text(c, 2, &m.clusterID)
	c.link(3, &m.link)
	integer(c, 4, &m.committed)
	c.flag(5, &m.hasLeft)
	c.flag(6, &m.isOrigin)
	c.require(m.link != nil, "a member of a cluster has no lag series")
}
