package monitor

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
)

// openOldestBinlogPoller adds the poller that lists the binlog files.
func (s *sampler) openOldestBinlogPoller() {
	s.open(s.inStep(slowPeriod), &poller{name: "binlog files", group: binlogGroup, ask: s.readOldestBinlog, due: s.when(func(n lag.Needs) time.Duration {
		return onlyIf(n.OldestBinlog || s.mayBePromoted.Load(), s.inStep(settingsPeriod))
	})})
}

func (s *sampler) readOldestBinlog(ctx context.Context, c *server.Conn) error {
	oldest, err := c.OldestBinlog(ctx)
	return s.keep(err, func(t *lag.Tracker) { t.ObserveOldestBinlog(s.Name, oldest, time.Now()) })
}
