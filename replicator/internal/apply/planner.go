package apply

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// planner cuts the queue into jobs. It is one goroutine, and the only one that reads the queue or changes the catalog.
type planner struct {
	batchRows int
	// inOverlap is nil outside safe mode.
	inOverlap func(checkpoint.ResumePosition) bool

	queue *queue.Queue
	jobs  chan<- *job
	order *commitOrder

	// These decide whether a job may start, and how.
	operator    operator
	throttled   *watched[bool]
	concurrency *concurrencyLimit
	redo        *watched[string]
	backlog     backlogDetector

	catalog *schema.Catalog
	router  router
	batches batch.Planner[*schema.Table]
	ddl     *ddlexec.Executor
	store   *checkpoint.Store
	meter   *meter.Meter
	// Each of these two may be nil.
	copy     Copy
	prepared PreparedFinder
	// tracker stands after the last transaction that has been given to a worker.
	tracker *checkpoint.Tracker
}

func (p *planner) inSafeMode() bool { return p.inOverlap != nil }

// run plans jobs until an error. It returns that error once the jobs before it have been committed.
func (p *planner) run(ctx context.Context) error {
	for {
		if err := p.planNext(ctx); err != nil {
			if drainErr := p.order.AwaitEmpty(ctx); drainErr != nil {
				return drainErr
			}
			return err
		}
	}
}

// planNext starts a job if it can. Otherwise it waits until something changes that might let it.
func (p *planner) planNext(ctx context.Context) error {
	paused, pauseChanged := p.operator.isPaused()
	throttled, throttleChanged := p.throttled.watch()
	open, orderChanged := p.order.Open()

	// These stay nil, and so never fire, unless a job may start.
	var queueReady, copyMoved <-chan struct{}
	var poll <-chan time.Time
	if !paused && !throttled && len(open) < p.concurrency.current() {
		wantedRows := p.minBatchRows(len(open))
		if p.backlog.isFilling(p.queue.Rows(), time.Now()) {
			wantedRows = p.batchRows
			poll = time.After(backlogPoll)
		}
		waiting, err := p.queue.Peek(wantedRows)
		if err != nil {
			return err
		}
		waiting, copyMoved = p.notHeldByCopy(waiting)
		if len(waiting) > 0 {
			return p.serveStepOrDispatch(ctx, waiting)
		}
		if copyMoved == nil {
			queueReady = p.queue.Ready()
		}
	}
	select {
	case <-copyMoved:
	case <-queueReady:
	case <-poll:
	case <-pauseChanged:
	case <-throttleChanged:
	case <-orderChanged:
	case request := <-p.operator.stepRequests():
		return p.serveStep(ctx, request)
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// minBatchRows is how many rows make a batch worth starting. An idle pipeline takes anything at once.
// A busy one gains nothing from small batches, which commit one by one anyway.
func (p *planner) minBatchRows(openJobs int) int {
	if openJobs == 0 {
		return 0
	}
	return max(p.batchRows/4, 1)
}

// serveStepOrDispatch lets the operator go first, so that a queue which is never empty cannot keep a request waiting.
func (p *planner) serveStepOrDispatch(ctx context.Context, waiting []*binlog.Transaction) error {
	select {
	case request := <-p.operator.stepRequests():
		return p.serveStep(ctx, request)
	default:
		return p.dispatch(ctx, waiting)
	}
}

// dispatch makes a job of one or more of the waiting transactions. This is where the kind of job is chosen.
func (p *planner) dispatch(ctx context.Context, waiting []*binlog.Transaction) error {
	if p.catalog.Overfull() && p.copy == nil { // A copy's loads use the catalog's tables too.
		defer p.catalog.ForgetAll()
		return p.order.AwaitEmpty(ctx)
	}
	skipID := p.operator.skipID()
	n := p.batchLength(waiting, skipID)
	if n > 0 {
		return p.planBatch(ctx, waiting[:n])
	}
	first := waiting[0]
	skip := first.ID() == skipID
	err := p.planStream(ctx, first, skip)
	if err == nil && skip {
		p.operator.skipCommitted()
	}
	return fault.Blame(err, first.ID())
}

// uncommitted counts the open jobs, and the source transactions in them.
func (p *planner) uncommitted() (jobs, transactions int) {
	open, _ := p.order.Open()
	for _, j := range open {
		transactions += j.transactions
	}
	return len(open), transactions
}

// awaitTransactions waits until the queue holds something, or either context ends.
func (p *planner) awaitTransactions(ctx, run context.Context) ([]*binlog.Transaction, error) {
	for {
		waiting, err := p.queue.Peek(0)
		if err != nil || len(waiting) > 0 {
			return waiting, err
		}
		select {
		case <-p.queue.Ready():
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-run.Done():
			return nil, run.Err()
		}
	}
}
