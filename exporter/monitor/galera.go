package monitor

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
)

// openGaleraPoller adds the poller of causal reads.
func (s *sampler) openGaleraPoller() {
	s.open(s.interval, &poller{name: "cluster", group: binlogGroup, ask: s.readGaleraEnd, due: s.when(func(n lag.Needs) time.Duration {
		// A causal read waits for as long as the node is behind, so it must not share the status poller's connection.
		return onlyIf(n.GaleraEnd && s.connections.budget.Load() != 1, s.interval)
	})})
}

func (s *sampler) readGaleraEnd(ctx context.Context, c *server.Conn) error {
	end, read, err := c.GaleraEnd(ctx)
	return s.keep(err, func(t *lag.Tracker) { t.ObserveGaleraEnd(s.Name, end, read) })
}
