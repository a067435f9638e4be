package monitor

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// pollerGroup is the pollers that share a connection when the account may have only a few.
// With fewer connections than groups, the last groups share one.
type pollerGroup int

const (
	statusGroup  pollerGroup = iota // lag rests on it, so it is the last to share
	readingGroup                    // queries that seldom wait
	binlogGroup                     // queries that wait while a commit does
	pollerGroups
)

const (
	// ownConnections is one for each poller, and one to spare for a command such as `truelag binlog`.
	ownConnections = 7
	// ReaderConnections is what an inspector or a pipeline keeps on its source: one for the binlog, one for table definitions.
	ReaderConnections = 2
)

// connection is used by one poller at a time.
type connection struct {
	*server.Conn
	mu   sync.Mutex
	used time.Time
}

// connections are a sampler's connections to its server.
type connections struct {
	options server.Options
	all     []*connection
	shared  [pollerGroups]*connection // each is also the own connection of its group's first poller
	claimed [pollerGroups]bool

	budget  atomic.Int64 // how many the account's limit leaves for the pollers; 0 is enough
	refused atomic.Bool  // the server has refused one, since others use the account too
}

func newConnections(o server.Options) *connections {
	c := &connections{options: o}
	for group := range c.shared {
		c.shared[group] = c.add()
	}
	return c
}

func (c *connections) add() *connection {
	conn := &connection{Conn: server.NewConn(c.options)}
	c.all = append(c.all, conn)
	return conn
}

// claim gives a new poller a connection of its own.
func (c *connections) claim(group pollerGroup) *connection {
	if c.claimed[group] {
		return c.add()
	}
	c.claimed[group] = true
	return c.shared[group]
}

// pick returns the connection that a poller is to use now. If that is another poller's, it closes the poller's own.
func (c *connections) pick(l *poller) *connection {
	budget := pollerGroup(c.budget.Load())
	if budget == 0 && c.refused.Load() {
		budget = pollerGroups
	}
	if budget == 0 {
		return l.own
	}
	conn := c.shared[min(l.group, budget-1)]
	if conn != l.own {
		l.own.mu.Lock()
		l.own.Close()
		l.own.mu.Unlock()
	}
	return conn
}

// close needs every poller to have stopped.
func (c *connections) close() {
	for _, conn := range c.all {
		conn.Close()
	}
}

// ConnectionBudget is how many connections the pollers may keep beside that many binlog readers. 0 is one for each poller.
func ConnectionBudget(limit, readers int) int {
	left := limit - readers*ReaderConnections
	if limit == 0 || left >= ownConnections {
		return 0
	}
	if left > 2 {
		left-- // Another program may use the account too, as mysqld_exporter does with its limit of 3.
	}
	return min(max(left, 1), int(pollerGroups))
}

// BinlogReaders counts the inspector and the pipelines that may read a server's binlog. They all read an origin's by default.
func BinlogReaders(origin, inspect bool, pipelines int) int {
	switch {
	case !origin:
		return 0
	case inspect:
		return pipelines + 1
	}
	return pipelines
}

// FewConnections is the problem of an account whose connection limit makes its queries share connections.
func FewConnections(c *server.Conn) status.Problem {
	return status.Problem{
		Kind: status.FewConnections,
		What: fmt.Sprintf("max_user_connections is %d for this account, so truelag's queries share connections, and one that waits delays others", c.ConnectionLimit()),
		Fix:  c.ConnectionLimitFix(),
	}
}
