package monitor

import (
	"context"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// readSemiSync asks nothing of a server without the plugin. It reports whether semi-sync is switched on.
func (s *sampler) readSemiSync(ctx context.Context, c *server.Conn, plugin string) (isOn bool, err error) {
	var state reading.Maybe[reading.SemiSync]
	state, err = c.SemiSync(ctx, plugin)
	s.topology.track(func(*lag.Tracker) { s.semiSync = state })
	return state.Known, err
}
