package apply

import (
	"context"
	"sync/atomic"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/commitorder"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/target"
)

type commitOrder = commitorder.Order[*job]

// job becomes one transaction on the target.
type job struct {
	// These do not change once the job is in the commit order.
	content      jobContent
	first        *binlog.Transaction // the oldest of its source transactions
	transactions int                 // how many of those it has

	// The planner sets these before the worker gets to the commit: for a stream, before it closes the steps.
	after checkpoint.ResumePosition
	tally meter.Tally

	// The watchdog and Status read these at any time.
	conn         atomic.Pointer[target.Conn] // the session that works on the job, or nil
	runsDDL      atomic.Bool
	waitsForLock atomic.Bool
}

// jobContent is the part of a job that depends on its kind.
type jobContent interface {
	// write runs on a worker's goroutine. It returns nil only when the job is first, and its transaction has ended.
	// Any error ends the run.
	write(ctx context.Context, w *worker, j *job) error
}

// activity says what a job is doing, for the diagnosis of lag. That takes a long spell of ApplyingRows
// for one big transaction, so a slow batch of small ones counts as Idle.
func (j *job) activity() reading.Activity {
	const manyRows = 1000
	switch {
	case j.waitsForLock.Load():
		return reading.WaitingForLock
	case j.runsDDL.Load():
		return reading.RunningDDL
	case !j.first.Whole() || j.first.Rows >= manyRows:
		return reading.ApplyingRows
	}
	return reading.Idle
}
