package inspect

import (
	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/status"
)

const maxWorkers = 64

var workerCounts = [...]int{1, 4, 16, maxWorkers}

// commitCost is what a transaction costs an applier beyond its rows, in rows:
// MySQL applies rows in bulk about ten times as fast as it applies single-row transactions.
const commitCost = 10

// schedule simulates a replica's parallel applier on the log, once for each of workerCounts.
//
// Transactions are handed out in log order. One starts when a worker is free and all that it depends on have
// committed, and commits after its predecessor, as replica_preserve_commit_order demands.
type schedule struct {
	clock    status.Clock
	count    int64
	appliers [len(workerCounts)]applier
}

type applier struct {
	started   uint64             // The latest transaction started at this simulated time.
	committed [maxWorkers]uint64 // These are the latest commit times, by transaction number modulo maxWorkers.
}

func (s *schedule) add(t *binlog.Transaction, rows uint64) {
	slack := t.Slack
	switch {
	case t.GTID.MariaDB:
		s.clock = status.GroupCommit
	case t.SequenceNumber != 0:
		s.clock = status.LogicalClock
		if t.LastCommitted == 0 {
			slack = 0 // If a transaction depends on one in an earlier file, the applier waits for all before it.
		}
	}
	for i, workers := range workerCounts {
		// With commits in order, a worker is free exactly when the transaction `workers` back has committed.
		s.appliers[i].simulate(s.count, min(slack, int64(workers-1)), commitCost+rows)
	}
	s.count++
}

// simulate runs transaction number n, which may overlap the given number of its predecessors.
func (a *applier) simulate(n, overlap int64, cost uint64) {
	a.started = max(a.started, a.commitOf(n-1-overlap))
	a.committed[n%maxWorkers] = max(a.started+cost, a.commitOf(n-1))
}

func (a *applier) commitOf(n int64) uint64 {
	if n < 0 {
		return 0
	}
	return a.committed[n%maxWorkers]
}

func (s *schedule) speedups() (status.Clock, []status.Speedup) {
	if s.clock == "" {
		return status.NoClock, nil
	}
	finish := func(i int) float64 { return float64(s.appliers[i].commitOf(s.count - 1)) }
	all := make([]status.Speedup, len(workerCounts))
	for i, workers := range workerCounts {
		all[i] = status.Speedup{Workers: workers, Factor: finish(0) / finish(i)}
	}
	return s.clock, all
}
