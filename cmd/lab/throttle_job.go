package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
)

const (
	jobLength    = 15 * time.Second
	jobTableRows = 1 << 14
	// askPeriod is how often a job on a timer asks, and how long a job that asks for each chunk waits after a refusal.
	askPeriod = 100 * time.Millisecond
)

// jobSetup is a bulk job, and what limits its replica.
type jobSetup struct {
	title     string
	version   lab.Version
	limit     func(lab.Pair)
	chunkRows func() int
	testRows  int     // This many rows keep the replica busy for a few seconds.
	loadShare float64 // The lab's own load takes this share of the replica.
	speed     float64 // The job aims at this many times the replica's speed.
}

const jobLinkBytes = 1 << 20

var jobSetups = map[string]jobSetup{
	"link": {
		title: "MySQL 8.4 with its parallel applier, over a link of 1 MiB/s", version: lab.MySQL84,
		limit:     func(p lab.Pair) { p.Link.Slow(jobLinkBytes) },
		chunkRows: func() int { return 250 }, testRows: 12_000, speed: 10, loadShare: float64(lab.LoadBytesPerSecond) / jobLinkBytes,
	},
	"applier": {
		title: "MySQL 8.4 with a serial applier that takes 40 ms for each commit", version: lab.MySQL84,
		limit: func(p lab.Pair) {
			p.Load.Pause()
			p.Replica.SetApplierWorkers(0)
			p.Replica.Exec("SET GLOBAL binlog_group_commit_sync_delay = 40000")
		},
		chunkRows: func() int { return 50 }, testRows: 3000, speed: 10,
	},
	"mixed": {
		title: "MariaDB with a slow trigger on the replica, and chunks of 10 to 250 rows", version: lab.MariaDB,
		limit: func(p lab.Pair) {
			p.Replica.Exec("SET GLOBAL slave_run_triggers_for_rbr = YES")
			p.Replica.ExecUnlogged("CREATE TRIGGER lab.slow BEFORE UPDATE ON lab.wide FOR EACH ROW SET @slept = IF(NEW.id % 10 = 0, SLEEP(0.005), 0)")
		},
		chunkRows: func() int { return 10 + rand.IntN(241) }, testRows: 5000, speed: 10,
	},
	"healthy": {
		title: "MySQL 8.4 with its parallel applier, and a job that the replica keeps up with", version: lab.MySQL84,
		limit:     func(lab.Pair) {},
		chunkRows: func() int { return 250 }, testRows: 100_000, speed: 0.5,
	},
}

// bulkJob rewrites a table in chunks. Each chunk is a part of the load, whose ground truth so covers it.
type bulkJob struct {
	jobSetup
	lab.Pair
	next int
}

func (j *bulkJob) writeChunk() (rows int) {
	rows = j.chunkRows()
	if j.next+rows > jobTableRows {
		j.next = 0
	}
	j.Load.Transaction(fmt.Sprintf("UPDATE lab.wide SET n = n + 1 WHERE id >= %d AND id < %d", j.next, j.next+rows))
	j.next += rows
	return rows
}

// replicaSpeed measures the rows a second that the replica can take, by giving it more than that without asking.
func (j *bulkJob) replicaSpeed(r *run) float64 {
	start := time.Now()
	rows := 0
	for rows < j.testRows {
		rows += j.writeChunk()
	}
	last := int64(j.Load.Rows())
	lab.Wait(r, "the replica to apply the rows", func() bool { return j.Replica.Int("SELECT MAX(id) FROM "+j.Load.Table) >= last })
	return float64(rows) / time.Since(start).Seconds() * (1 - j.loadShare)
}

func (j *bulkJob) appliedRows() int64 { return j.Replica.Int("SELECT SUM(n) FROM lab.wide") }

// benchJob runs a job against a new truelag, which so knows nothing of the replica's speed, in both ways of asking.
func benchJob(r *run, setup jobSetup) {
	j := &bulkJob{jobSetup: setup, Pair: lab.StartPair(r, setup.version, lab.Channel{})}
	lab.LongUpdate(j.Source, 14, 0)
	j.Replica.CatchUp(j.Source)
	j.limit(j.Pair)
	replicaSpeed := j.replicaSpeed(r)
	tableHead(fmt.Sprintf("%s. The replica takes %.0f rows a second; %v each; max_lag is 1 s", j.title, replicaSpeed, jobLength),
		"the job asks", "its speed while it runs", "peak true lag", "median", "share of the replica's speed", "checks refused")
	for _, way := range []string{"for each chunk", "on a timer"} {
		r.part(func(r *run) {
			j.Replica.CatchUp(j.Source)
			got := j.run(watchPair(r, j.Pair).URL, way == "on a timer", j.speed*replicaSpeed)
			tableRow(way, fmt.Sprintf("%.1f times", got.writtenRows/got.writing.Seconds()/replicaSpeed),
				quantile(got.lags, 1).String(), quantile(got.lags, 0.5).String(),
				fmt.Sprintf("%.0f%%", 100*got.appliedRows/jobLength.Seconds()/replicaSpeed), fmt.Sprintf("%d of %d", got.refused, got.checks))
		})
	}
}

type jobResult struct {
	lags                     []reading.Seconds
	writtenRows, appliedRows float64
	writing                  time.Duration
	checks, refused          int
}

func (j *bulkJob) run(url string, isOnTimer bool, rowsPerSecond float64) (got jobResult) {
	ask := func() bool {
		got.checks++
		isOpen := mayProceed(url)
		if !isOpen {
			got.refused++
		}
		return isOpen
	}
	var lastAnswer atomic.Bool
	var due time.Time
	write := func() {
		start := time.Now()
		rows := float64(j.writeChunk())
		// A sleep that was too long is made up for, but a wait for the throttle is not.
		if start.Sub(due) > askPeriod/2 {
			due = start
		}
		due = due.Add(reading.Seconds(rows / rowsPerSecond).Duration())
		time.Sleep(time.Until(due))
		got.writtenRows += rows
		got.writing += time.Since(start)
	}
	before := j.appliedRows()
	const observer, timer, clients = 0, 1, 3
	runClients(clients, jobLength, func(_ context.Context, client int) {
		switch {
		case client == observer:
			got.lags = append(got.lags, j.Load.Truth(j.Replica))
			time.Sleep(10 * time.Millisecond)
		case client == timer:
			lastAnswer.Store(isOnTimer && ask())
			time.Sleep(askPeriod)
		case isOnTimer && !lastAnswer.Load():
			time.Sleep(time.Millisecond)
		case !isOnTimer && !ask():
			time.Sleep(askPeriod)
		default:
			write()
		}
	})
	got.appliedRows = float64(j.appliedRows() - before)
	return got
}
