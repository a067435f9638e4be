package apply

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/commitorder"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Applier wires one run from a claimed checkpoint. Set its fields, and call Run once.
type Applier struct {
	Workers, BatchRows int
	// MaxThreadsRunning is the load on the target above which no new batch starts; 0 is its max_connections.
	MaxThreadsRunning int
	// InOverlap is set only in safe mode, in which rows are written in source order.
	// It reports whether the target may already have the transaction after a position.
	InOverlap func(checkpoint.ResumePosition) bool

	State   *State
	Queue   *queue.Queue
	Target  *target.Server
	Store   *checkpoint.Store
	Catalog *schema.Catalog
	DDL     *ddlexec.Executor
	Writer  writer.Writer
	Meter   *meter.Meter
	// Copy is nil unless the target lacks rows that are being copied.
	Copy Copy
	// FindPrepared, if set, reads an XA transaction that was prepared before the pipeline's start. See xa.go.
	FindPrepared PreparedFinder
}

// Run applies until ctx ends or an error. After a Stop, all that came before the transaction to blame has been committed.
// It calls ready once it has connected.
func (a *Applier) Run(ctx context.Context, ready func()) error {
	run := &activeRun{queue: a.Queue, order: commitorder.New[*job]()}
	workers, err := a.connectWorkers(ctx, run)
	defer closeAll(workers)
	if err != nil {
		return err
	}
	a.State.SetApplied(a.Store.Position())
	a.State.run.Store(run)
	defer a.State.run.Store(nil)
	defer run.order.Clear()
	ready()

	// No more jobs are ever open than there are workers, so the planner never blocks on this channel.
	jobs := make(chan *job, a.Workers)
	planner := a.newPlanner(run, jobs)
	watchdog := a.newWatchdog(run)
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range workers {
		group.Go(func() error { return w.run(ctx, jobs) })
	}
	group.Go(func() error { return watchdog.run(ctx) })
	group.Go(func() error { return planner.run(ctx) })
	return group.Wait()
}

func (a *Applier) newPlanner(run *activeRun, jobs chan<- *job) *planner {
	return &planner{
		batchRows:   a.BatchRows,
		inOverlap:   a.InOverlap,
		queue:       a.Queue,
		jobs:        jobs,
		order:       run.order,
		operator:    &a.State.Controls,
		throttled:   &run.throttled,
		concurrency: a.State.concurrency,
		redo:        &a.State.redo,
		catalog:     a.Catalog,
		router:      router{catalog: a.Catalog, ddl: a.DDL, meter: a.Meter},
		ddl:         a.DDL,
		store:       a.Store,
		meter:       a.Meter,
		copy:        a.Copy,
		prepared:    a.FindPrepared,
		tracker:     checkpoint.NewTracker(a.Store.Position()),
	}
}

func (a *Applier) newWatchdog(run *activeRun) *watchdog {
	return &watchdog{
		target:            a.Target,
		maxThreadsRunning: a.MaxThreadsRunning,
		order:             run.order,
		throttled:         &run.throttled,
		concurrency:       a.State.concurrency,
		meter:             a.Meter,
	}
}

func (a *Applier) connectWorkers(ctx context.Context, run *activeRun) ([]*worker, error) {
	var group errgroup.Group
	workers := make([]*worker, a.Workers)
	for i := range workers {
		workers[i] = &worker{
			number:      i,
			order:       run.order,
			concurrency: a.State.concurrency,
			applied:     &a.State.applied,
			redo:        &a.State.redo,
			queue:       a.Queue,
			store:       a.Store,
			tables:      a.Catalog,
			rules:       a.Catalog.Rules,
			meter:       a.Meter,
		}
		group.Go(func() error { return workers[i].connect(ctx, a.Target, a.Writer) })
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
