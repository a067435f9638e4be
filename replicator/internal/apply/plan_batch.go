package apply

import (
	"context"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// batchJob is the content of a job of whole transactions. Beside its plan, it keeps what it takes to redo any of them.
type batchJob struct {
	batch.Plan[*schema.Table]
	transactions []*binlog.Transaction
	// The items of transaction i are items[starts[i]:starts[i+1]].
	items  []rowsItem
	starts []int
	// cost is what the job holds of the queue's budget.
	cost int
}

// batchLength returns how many of the waiting transactions fit in one batch. It is 0 if the first needs a stream.
func (p *planner) batchLength(waiting []*binlog.Transaction, skipID string) int {
	var rows, cost int
	for n, t := range waiting {
		isSkipped := skipID != "" && t.ID() == skipID && t.Outcome != binlog.Idle
		isFull := n > 0 && (rows+t.Rows > p.batchRows || cost >= queue.BatchCost)
		if isSkipped || isFull || !canShareBatch(t) {
			return n
		}
		rows += t.Rows
		cost += queue.Cost(t)
	}
	return len(waiting)
}

// canShareBatch reports whether t is whole, holds only rows, and has rolled back none of them.
func canShareBatch(t *binlog.Transaction) bool {
	for i := range t.Changes {
		op := t.Changes[i].Op
		if !op.IsRows() && op != binlog.Savepoint {
			return false
		}
	}
	return t.Part == 0 && (t.Outcome == binlog.Committed || t.Outcome == binlog.Idle)
}

// planBatch starts a job of the first of the transactions, and as many of the others as can go with it.
func (p *planner) planBatch(ctx context.Context, transactions []*binlog.Transaction) error {
	var unknown tableSet
	changes := 0
	for _, t := range transactions {
		changes += len(t.Changes)
		unknown = p.router.addUnknown(unknown, t.Changes)
	}
	if err := p.router.learn(ctx, unknown, p.tracker); err != nil {
		return err
	}

	start := time.Now()
	openJobs, uncommitted := p.uncommitted()
	b := &batchJob{items: make([]rowsItem, 0, changes), starts: make([]int, 1, len(transactions)+1)}
	j := &job{content: b, first: transactions[0]}
	if err := p.fillBatch(j, b, transactions, uncommitted); err != nil {
		return err
	}
	if err := p.admitBatch(ctx, b); err != nil {
		return err
	}
	p.batches.Begin(openJobs)
	if p.inSafeMode() {
		b.Late = batch.InOrder(b.items)
	} else {
		b.Plan = p.batches.Whole(b.items)
	}
	j.after = p.tracker.Position()
	j.tally.Transactions = j.transactions
	j.tally.Compacted = b.Compacted
	p.meter.Transform.Since(start)
	p.backlog.noteBatch(j.tally.AllRows(), start)

	// The job enters the commit order before its transactions leave the queue, so that Status always finds them in one of the two.
	p.order.Add(j)
	b.cost = p.queue.Take(len(b.transactions))
	p.jobs <- j
	return nil
}

// fillBatch routes the rows of transactions into a job, and moves the tracker past those that it takes.
// It ends the batch before a transaction that stops the pipeline, so that all before that one is committed.
func (p *planner) fillBatch(j *job, b *batchJob, transactions []*binlog.Transaction, uncommitted int) error {
	beganInOverlap := p.inSafeMode() && p.inOverlap(p.tracker.Position())
	for n, t := range transactions {
		// Safe mode overwrites rows only in the overlap, and decides that for a whole batch.
		if beganInOverlap && !p.inOverlap(p.tracker.Position()) {
			break
		}
		var tally meter.Tally
		independent := t.Slack >= int64(uncommitted+j.transactions)
		items, stop := p.router.appendItems(b.items, t.Changes, independent, &tally)
		if stop != nil && n == 0 {
			return fault.Blame(stop, t.ID())
		}
		if stop != nil {
			break // This transaction will be the first of the next batch, and its Stop is returned then.
		}
		if t.Outcome != binlog.Idle {
			if j.transactions == 0 {
				j.first = t
			}
			j.transactions++
		}
		b.items = items
		b.starts = append(b.starts, len(items))
		j.tally.Add(tally)
		p.tracker.Pass(t)
	}
	b.transactions = slices.Clone(transactions[:len(b.starts)-1])
	return nil //nolint:nilerr // A later transaction's Stop only ends the batch.
}
