package monitor

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
)

// openBinlogEndPoller starts the poller that tells the throttle how much a source has written. It reads only while clients ask
// whether they may write. It needs the topology's mutex.
func (s *sampler) openBinlogEndPoller() {
	due := s.when(func(n lag.Needs) time.Duration {
		return onlyIf(n.Binlog && s.topology.throttle.hasWriters(), throttlePeriod)
	})
	s.open(s.inStep(slowPeriod), &poller{name: "binlog end", group: binlogGroup, ask: s.readBinlogEnd, due: due})
}

func (s *sampler) readBinlogEnd(ctx context.Context, c *server.Conn) error {
	end, err := c.BinlogPosition(ctx)
	if err == nil {
		s.topology.throttle.observeBinlog(s.Name, end)
	}
	return err
}

// wakeSources makes the sources' pollers start at once. The first moments of a fast job decide how far it gets ahead.
func (t *topology) wakeSources() {
	t.track(func(*lag.Tracker) {
		for _, s := range t.samplers {
			if s.needs.Load().Binlog {
				s.wakePollers()
			}
		}
	})
}
