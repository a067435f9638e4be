package check

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// connections keeps one connection for each server, for discovery and then for the checks. An account may not have two.
type connections struct {
	mu     sync.Mutex
	byName map[string]*server.Conn
}

func (c *connections) to(o server.Options) *server.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[o.Name] == nil {
		c.byName[o.Name] = server.NewConn(o)
	}
	return c.byName[o.Name]
}

func (c *connections) close() {
	for _, conn := range c.byName {
		conn.Close()
	}
}

func (c *connections) Borrow(_ context.Context, o server.Options, use func(*server.Conn) error) error {
	return use(c.to(o))
}

func (*connections) StandsApart(string) bool { return false }
func (*connections) IsNeeded(string) bool    { return false }
func (*connections) Room() int               { return monitor.MaxServers }

// discover does one refresh. It returns the options with the servers that were found, and what there is to say about the search.
func discover(ctx context.Context, o monitor.Options, conns *connections) (monitor.Options, []status.Check) {
	finder := discovery.NewFinder(conns, discovery.Memory{})
	o.ConfigureFinder(finder)
	finder.Refresh(ctx, time.Now())
	found := finder.Status()

	list := status.Checklist{Subject: "discovery"}
	for _, m := range found.Mechanisms {
		for _, err := range m.Errors {
			list.Fail(err, "")
		}
		if len(m.Errors) == 0 {
			list.Pass(fmt.Sprintf("servers found by %s, besides any that are listed: %d", m.Mechanism, m.Servers))
		}
	}
	if found.Incomplete != "" && len(found.Errors()) == 0 {
		list.Fail(found.Incomplete, "check discover.files, discover.dns and discover.allow")
	}
	for _, u := range found.Unwatched {
		list.Warn(u.What, u.Fix)
	}
	return o.WithFound(finder.Servers()), list.Checks
}
