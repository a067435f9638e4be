package apply

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/target"
)

// job is one target transaction, and its place in the commit order.
type job struct {
	first *binlog.Transaction
	count int // of source transactions
	// One of these is set.
	batch  *wholeBatch
	stream *stream

	// The planner sets these before it hands the job over, or for a stream before it closes the steps.
	after checkpoint.ResumePosition
	tally meter.Tally

	turn  chan struct{} // closed once every earlier job has committed
	yield chan struct{} // closed when it must undo what it wrote early, and write no more before its turn
	done  chan struct{} // closed when it has left the line

	// State.mu guards the rest.
	conn    *target.Conn
	inDDL   bool
	waiting bool // for a lock
	yielded bool
	holding chan struct{} // non-nil while it may hold locks ahead of its turn; closed when it lets go
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// join puts a job at the end of the line.
func (a *Applier) join(j *job) {
	j.turn, j.yield, j.done = make(chan struct{}), make(chan struct{}), make(chan struct{})
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	if a.open = append(a.open, j); len(a.open) == 1 {
		close(j.turn)
	}
}

// leave takes the oldest job out of the line, and gives the next its turn.
func (a *Applier) leave(j *job) {
	a.State.locked(func() {
		a.open, a.cleared = slices.Delete(a.open, 0, 1), false
		if len(a.open) > 0 {
			close(a.open[0].turn)
		}
		a.State.width.commit()
		close(j.done)
	})
}

// backlog counts the open jobs and their source transactions.
func (a *Applier) backlog() (jobs, transactions int) {
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	for _, j := range a.open {
		transactions += j.count
	}
	return len(a.open), transactions
}

// goEarly reports whether a job may write ahead of its turn. If so, it must call letGo if it rolls back.
func (a *Applier) goEarly(j *job) bool {
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	if a.open[0] == j || a.cleared || j.yielded {
		return false
	}
	if j.holding == nil {
		j.holding = make(chan struct{})
	}
	return true
}

func (a *Applier) letGo(j *job) {
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	if j.holding != nil {
		close(j.holding)
	}
	j.holding = nil
}

// makeWay tells the jobs behind the oldest to undo their early writes, and allows no more while it is open.
// It returns a channel for each that has any to undo.
func (a *Applier) makeWay(oldest *job) (holders []chan struct{}) {
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	if len(a.open) == 0 || a.open[0] != oldest {
		return nil
	}
	a.cleared = true
	for _, j := range a.open[1:] {
		if j.holding == nil {
			continue
		}
		if holders = append(holders, j.holding); !j.yielded {
			j.yielded = true
			close(j.yield)
		}
	}
	return holders
}

// alone returns once no later job holds a lock.
func (a *Applier) alone(ctx context.Context, oldest *job) error {
	for _, holder := range a.makeWay(oldest) {
		if err := await(ctx, holder); err != nil {
			return err
		}
	}
	return nil
}

// conflict counts work that has to be done again because batches met.
func (a *Applier) conflict(reason meter.Retry) {
	a.Meter.Retried(reason)
	a.State.locked(a.State.width.conflict)
}
