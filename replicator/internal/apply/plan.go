package apply

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// plan hands out work until an error, which it returns once the work before it has been committed.
func (a *Applier) plan(ctx context.Context) error {
	for {
		if err := a.planNext(ctx); err != nil {
			if drainErr := a.State.AwaitCommits(ctx); drainErr != nil {
				return drainErr
			}
			return err
		}
	}
}

func (a *Applier) planNext(ctx context.Context) error {
	var ready <-chan struct{}
	var patience <-chan time.Time
	if rows, ok := a.appetite(); ok {
		if a.flood.rising(a.Queue.Rows(), time.Now()) {
			rows, patience = a.BatchRows, time.After(floodLook)
		}
		waiting, err := a.Queue.Peek(rows)
		if err != nil {
			return err
		}
		if ready = a.Queue.Ready(); len(waiting) > 0 {
			select {
			case request := <-a.State.steer:
				return a.obey(ctx, request)
			default:
				return a.dispatch(ctx, waiting)
			}
		}
	}
	select {
	case <-ready:
	case <-patience:
	case <-a.State.wake:
	case request := <-a.State.steer:
		return a.obey(ctx, request)
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// appetite says whether a batch may start, and how many rows make it worth starting.
// An idle pipeline takes anything at once. A busy one gains nothing from small batches, which commit one by one anyway.
func (a *Applier) appetite() (rows int, ok bool) {
	s := a.State
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(a.open) > 0 {
		rows = max(a.BatchRows/4, 1)
	}
	return rows, !s.paused && !s.throttled && len(a.open) < s.width.now
}

// dispatch hands over one or more of the waiting transactions as a job.
func (a *Applier) dispatch(ctx context.Context, waiting []*binlog.Transaction) error {
	if a.Catalog.Overfull() {
		defer a.Catalog.ForgetAll()
		return a.State.AwaitCommits(ctx)
	}
	a.State.mu.Lock()
	skip := a.State.skip
	a.State.mu.Unlock()

	n, rows, cost := 0, 0, 0
	for _, t := range waiting {
		if !isPlain(t) || skip != "" && t.ID() == skip && t.Outcome != binlog.Idle || n > 0 && (rows+t.Rows > a.BatchRows || cost >= queue.BatchCost) {
			break
		}
		n, rows, cost = n+1, rows+t.Rows, cost+queue.Cost(t)
	}
	if n == 0 {
		first := waiting[0]
		err := a.dispatchStream(ctx, first, first.ID() == skip)
		if err == nil && first.ID() == skip {
			a.State.endSkip()
		}
		return fault.Blame(err, first.ID())
	}
	return a.dispatchBatch(ctx, waiting[:n])
}

// isPlain reports whether t can share a batch: it is whole, and all its rows stand.
func isPlain(t *binlog.Transaction) bool {
	for i := range t.Changes {
		if op := t.Changes[i].Op; !op.IsRows() && op != binlog.Savepoint {
			return false
		}
	}
	return t.Part == 0 && (t.Outcome == binlog.Committed || t.Outcome == binlog.Idle)
}

// wholeBatch is a job of whole transactions. It keeps what it takes to redo any of them.
type wholeBatch struct {
	batch.Plan
	transactions []*binlog.Transaction
	items        []batch.Item
	starts       []int // each transaction's first item, and one more for the end
	cost         int
}

func (a *Applier) dispatchBatch(ctx context.Context, transactions []*binlog.Transaction) error {
	changes, err := a.learn(ctx, transactions)
	if err != nil {
		return err
	}
	start := time.Now()
	open, uncommitted := a.backlog()
	b := &wholeBatch{items: make([]batch.Item, 0, changes), starts: make([]int, 1, len(transactions)+1)}
	j := &job{first: transactions[0], batch: b}
	for n, t := range transactions {
		tally := meter.Tally{} // its own, as it may be left for the next batch
		items, stop := a.appendItems(b.items, t.Changes, t.Slack >= int64(uncommitted+j.count), &tally)
		if stop != nil && n == 0 {
			return fault.Blame(stop, t.ID())
		} else if stop != nil {
			break // it will be first in the next batch
		}
		if t.Outcome != binlog.Idle {
			if j.count++; j.count == 1 {
				j.first = t
			}
		}
		b.items, b.starts = items, append(b.starts, len(items))
		j.tally.Add(tally)
		a.tracker.Pass(t)
	}
	b.transactions = slices.Clone(transactions[:len(b.starts)-1])
	b.cost = a.Queue.Take(len(b.transactions))
	if a.planner.Begin(open); a.SafeMode {
		b.Late = batch.InOrder(b.items)
	} else {
		b.Plan = a.planner.Whole(b.items)
	}
	j.after, j.tally.Transactions, j.tally.Compacted = a.tracker.Place(), j.count, b.Compacted
	a.Meter.Transform.Since(start)
	a.flood.note(j.tally.AllRows(), start)
	a.join(j)
	a.jobs <- j
	return nil
}

// learn has the catalog bind the tables that are new to it, and counts the changes.
func (a *Applier) learn(ctx context.Context, transactions []*binlog.Transaction) (changes int, err error) {
	var unknown map[*binlog.Table]bool
	for _, t := range transactions {
		changes += len(t.Changes)
		unknown = a.noteUnknown(unknown, t.Changes)
	}
	return changes, a.learnUnknown(ctx, unknown)
}

func (a *Applier) noteUnknown(unknown map[*binlog.Table]bool, changes []binlog.Change) map[*binlog.Table]bool {
	for i := range changes {
		if c := &changes[i]; c.Op.IsRows() && a.Catalog.Lookup(c.Table) == nil {
			if unknown == nil {
				unknown = map[*binlog.Table]bool{}
			}
			unknown[c.Table] = true
		}
	}
	return unknown
}

func (a *Applier) learnUnknown(ctx context.Context, unknown map[*binlog.Table]bool) error {
	if unknown == nil {
		return nil
	}
	for table := range unknown {
		a.DDL.Inventory().SawRows(ddl.Name{Schema: table.Schema, Table: table.Name})
	}
	return a.Catalog.Learn(ctx, slices.Collect(maps.Keys(unknown)), a.tracker.Place())
}

var actions = [...]rules.Action{binlog.Insert: rules.Insert, binlog.Update: rules.Update, binlog.Delete: rules.Delete}

// appendItems routes and filters the rows among changes, whose tables the catalog must know.
func (a *Applier) appendItems(items []batch.Item, changes []binlog.Change, free bool, tally *meter.Tally) ([]batch.Item, *fault.Stop) {
	for i := range changes {
		c := &changes[i]
		if !c.Op.IsRows() || c.Count == 0 {
			continue
		}
		switch b := a.Catalog.Lookup(c.Table); {
		case b.LeftOut != "":
			tally.Skip(b.LeftOut, c.Count)
		case b.Skips(actions[c.Op]):
			tally.Skip(rules.Filtered, c.Count)
		case b.Stop != nil:
			return nil, b.Stop
		default:
			if c.Op != binlog.Insert && b.Table.KeyColumns == nil {
				a.Meter.Keyless(b.To)
			}
			isPartial := c.Op != binlog.Insert && c.Before != binlog.AllColumns
			c, stop := b.Split(c)
			if stop == nil {
				c, stop = b.Reshape(c) // a shard's rows take the merged table's layout
			}
			if stop == nil && isPartial && !b.Table.HasKey(c.Before) {
				stop = a.checkAmbiguous(b)
			}
			if stop != nil {
				return nil, stop
			}
			items = append(items, batch.Item{Change: c, To: b.Table, Free: free})
			tally.Rows[c.Op] += c.Count
		}
	}
	return items, nil
}

// checkAmbiguous is for a row that is logged by the source's key alone, which is no key on the target.
// It returns a Stop if the target's table can hold other rows with those values: another shard's, or rows that a filter has kept.
func (a *Applier) checkAmbiguous(b *schema.Binding) *fault.Stop {
	if !b.Merged && len(b.Skip) == 0 && len(a.DDL.Inventory().Tables(b.To)) < 2 {
		return nil
	}
	return fault.Stopf("give the target's table the source's key, then resume; or set binlog_row_image=FULL on the source, and "+byHand,
		"the table is merged or filtered, and the logged row holds neither its key on the target nor all its columns, so another row could match").On(b.To)
}

// next waits until the queue holds something, or either context ends.
func (a *Applier) next(ctx, run context.Context) ([]*binlog.Transaction, error) {
	for {
		if waiting, err := a.Queue.Peek(0); err != nil || len(waiting) > 0 {
			return waiting, err
		}
		select {
		case <-a.Queue.Ready():
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-run.Done():
			return nil, run.Err()
		}
	}
}
