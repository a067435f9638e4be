package copier

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/server"
	watermark "github.com/truelag/truelag/internal/throttle"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// throttle remembers for a moment whether either server is too busy for the copy.
type throttle struct {
	mu     sync.Mutex
	readAt time.Time
	isBusy bool
	// sourceConnections is the source's max_connections, or 0 until it is read.
	sourceConnections uint64
}

const loadInterval = 500 * time.Millisecond

// isBusy reports whether the source or the target runs more threads than its watermark, not counting the copy's. Any goroutine may call it.
func (c *Copier) isBusy(ctx context.Context) (bool, error) {
	t := &c.throttle
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) < loadInterval {
		return t.isBusy, nil
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if t.sourceConnections == 0 {
		vars, err := server.Variables(ctx, c.from.db, "max_connections")
		if err != nil {
			return false, c.from.named(err)
		}
		t.sourceConnections, _ = strconv.ParseUint(vars["max_connections"], 10, 64)
	}
	onSource, err := server.Counter(ctx, c.from.db, "Threads_running")
	if err != nil {
		return false, c.from.named(err)
	}
	onTarget, err := server.Counter(ctx, c.Target.DB, "Threads_running")
	if err != nil {
		return false, err
	}
	own := uint64(1) // This query counts too.
	c.Progress.where(func(t *table) bool {
		own += uint64(t.loaders)
		return false
	})
	isOver := func(running, maxConnections uint64) bool {
		return watermark.Busy(running-min(own, running), uint64(c.MaxThreadsRunning), maxConnections)
	}
	t.readAt = time.Now()
	t.isBusy = isOver(onSource, t.sourceConnections) || isOver(onTarget, uint64(c.Target.MaxConnections))
	c.Gauges.Throttled.Store(t.isBusy)
	return t.isBusy, nil
}

// awaitTurn waits while the pipeline is paused, or either server is too busy.
func (c *Copier) awaitTurn(ctx context.Context) error {
	for {
		isBusy, err := c.isBusy(ctx)
		if err != nil || !isBusy && !c.Stream.Status().Paused {
			return err
		}
		if err := fault.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
