// Package queue carries transactions from a pipeline's reader to its planner, and bounds the memory of all in flight.
package queue

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/truelag/truelag/internal/binlog"
)

// Budget is the most memory that the transactions between the reader and their commit may hold.
// With the garbage collector's headroom and the workers' buffers, it keeps a pipeline under 256 MiB.
const Budget = 64 << 20

// BatchCost caps a batch, so that the budget has room for several.
const BatchCost = Budget / 6

// Cost estimates the memory that t holds, with what planning adds to it.
func Cost(t *binlog.Transaction) int {
	const perTransaction, perChange, perRow = 256, 128, 48
	// A row that is too large for a worker's own buffers is copied this often, as it is packed, encoded and sent.
	const copies = 5
	cost := perTransaction + perChange*len(t.Changes) + perRow*t.Rows
	for i := range t.Changes {
		c := &t.Changes[i]
		switch {
		case c.Statement != nil:
			cost += len(c.Statement.Text)
		case len(c.Data) > binlog.PartSize:
			cost += copies * len(c.Data)
		default:
			cost += len(c.Data)
		}
	}
	return cost
}

// Queue has one writer and one reader. A transaction is charged from Put until Release.
type Queue struct {
	// ready wakes the reader when Peek may succeed, and room wakes the writer when some budget has been released.
	ready, room chan struct{}

	mu       sync.Mutex
	waiting  []*binlog.Transaction
	rows     int   // in waiting
	cost     int   // of waiting
	charged  int   // the cost of all that has been put and not released
	wantRows int   // what the last Peek asked for
	err      error // from Close
}

// New returns an empty Queue.
func New() *Queue { return &Queue{ready: make(chan struct{}, 1), room: make(chan struct{}, 1)} }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Put adds t, then waits until there is room for more.
func (q *Queue) Put(ctx context.Context, t *binlog.Transaction) error {
	cost := Cost(t)
	q.mu.Lock()
	q.waiting = append(q.waiting, t)
	q.rows += t.Rows
	q.cost += cost
	q.charged += cost
	if q.canPeek(q.wantRows) {
		signal(q.ready)
	}
	for q.charged >= Budget {
		q.mu.Unlock()
		select {
		case <-q.room:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
	}
	q.mu.Unlock()
	return nil
}

// Close says why nothing more will come. The reader learns of it after the last transaction.
func (q *Queue) Close(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A binlog has no end, and without an error the reader would wait for ever.
	q.err = cmp.Or(err, io.ErrUnexpectedEOF)
	signal(q.ready)
}

// canPeek reports whether Peek has something to return. It needs q.mu.
func (q *Queue) canPeek(rows int) bool {
	return q.err != nil || len(q.waiting) > 0 && (q.rows >= rows || q.cost >= BatchCost)
}

// Peek returns what is waiting, if that is at least so many rows or a batch's worth of bytes.
// If it is not, Ready will signal when it is. The slice is valid until Take.
func (q *Queue) Peek(rows int) ([]*binlog.Transaction, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wantRows = rows
	switch {
	case !q.canPeek(rows):
		return nil, nil
	case len(q.waiting) == 0:
		return nil, q.err
	}
	return q.waiting, nil
}

// Ready signals that Peek may have something to return.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Take removes the first n transactions, and returns their cost.
func (q *Queue) Take(n int) (cost int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.waiting[:n] {
		q.rows -= t.Rows
		cost += Cost(t)
	}
	clear(q.waiting[:n])
	q.waiting = q.waiting[n:]
	q.cost -= cost
	return cost
}

// Release gives back the cost of transactions that are no longer held.
func (q *Queue) Release(cost int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.charged -= cost
	signal(q.room)
}

// Head returns the first transaction that is waiting, or nil.
func (q *Queue) Head() *binlog.Transaction {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.waiting {
		if t.Outcome != binlog.Idle {
			return t
		}
	}
	return nil
}

// Full reports whether the writer is held back. Each commit lets a little more in, so it need not be waiting this instant.
func (q *Queue) Full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.charged >= Budget*3/4
}

// Rows is the number of row changes waiting.
func (q *Queue) Rows() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rows
}
