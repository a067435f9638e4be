// Package apply takes transactions from the queue and commits them on the target, in batches and in order.
//
// One planner cuts the batches. Each worker at once writes the rows of its batch that no earlier open batch
// touches, waits for its turn, writes the rest, moves the checkpoint and commits.
package apply

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Applier is one run from a claimed checkpoint. Set all the exported fields, and call Run once.
type Applier struct {
	Workers, BatchRows int
	// MaxThreadsRunning is the load on the target above which no new batch starts; 0 is its max_connections.
	MaxThreadsRunning int
	// SafeMode applies rows one source change at a time, over data that may be ahead of them.
	SafeMode bool

	State   *State
	Queue   *queue.Queue
	Target  *target.Server
	Store   *checkpoint.Store
	Catalog *schema.Catalog
	DDL     *ddlexec.Executor
	Writer  writer.Writer
	Meter   *meter.Meter

	jobs chan *job

	// The planner's own.
	tracker *checkpoint.Tracker // stands after the last transaction that was handed over
	planner batch.Planner
	flood   flood

	// State.mu guards these.
	open    []*job // in commit order
	cleared bool   // the oldest job needs the target to itself
}

// Run applies until ctx ends or an error. After a Stop, all that came before the transaction to blame has been committed.
// It calls ready once it has connected.
func (a *Applier) Run(ctx context.Context, ready func()) error {
	a.jobs, a.tracker = make(chan *job, a.Workers), checkpoint.NewTracker(a.Store.Place())
	workers, err := a.connect(ctx)
	defer closeAll(workers)
	if err != nil {
		return err
	}
	a.State.SetApplied(a.Store.Place())
	a.State.locked(func() { a.State.applier, a.State.throttled = a, false })
	defer a.State.locked(func() {
		for _, j := range a.open {
			close(j.done)
		}
		a.State.applier = nil
	})
	ready()

	group, ctx := errgroup.WithContext(ctx)
	for _, w := range workers {
		group.Go(func() error { return w.work(ctx) })
	}
	group.Go(func() error { return a.watch(ctx) })
	group.Go(func() error { return a.plan(ctx) })
	return group.Wait()
}

func (a *Applier) connect(ctx context.Context) ([]*worker, error) {
	var group errgroup.Group
	workers := make([]*worker, a.Workers)
	for i := range workers {
		workers[i] = &worker{Applier: a, number: i}
		group.Go(func() error { return workers[i].connect(ctx) })
	}
	return workers, group.Wait()
}

func closeAll(workers []*worker) {
	for _, w := range workers {
		if w.conn != nil {
			w.conn.Close()
		}
	}
}
