package apply

import (
	"sync"
	"time"
)

// concurrencyLimit is how many jobs may be open. A conflict halves it, and a series of clean commits raises it by one.
// Each conflict also doubles the length of that series, so a load that always conflicts settles on few workers.
// It is safe for concurrent use.
type concurrencyLimit struct {
	mu             sync.Mutex
	limit, workers int
	cleanCommits   int // since the last conflict, or the last full series
	commitsToRaise int
}

const (
	minCommitsToRaise = 8
	maxCommitsToRaise = 512
)

func newConcurrencyLimit(workers int) *concurrencyLimit {
	return &concurrencyLimit{limit: workers, workers: workers, commitsToRaise: minCommitsToRaise}
}

func (c *concurrencyLimit) current() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limit
}

func (c *concurrencyLimit) noteConflict() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = max(c.limit/2, 1)
	c.cleanCommits = 0
	c.commitsToRaise = min(2*c.commitsToRaise, maxCommitsToRaise)
}

func (c *concurrencyLimit) noteCommit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanCommits++
	if c.cleanCommits < c.commitsToRaise {
		return
	}
	c.cleanCommits = 0
	if c.limit < c.workers {
		c.limit++
	} else {
		c.commitsToRaise = max(c.commitsToRaise/2, minCommitsToRaise)
	}
}

// backlogDetector tells when rows arrive so fast that a moment's wait fills a batch. Only a backlog arrives like that.
// Without the wait it would be cut into many small commits, which take processor time from the reader.
type backlogDetector struct {
	lastBatch time.Time
	rate      float64 // rows a second, smoothed
	// waitingRows is the most rows that have been seen in the queue since lastBatch, and lastGrowth is when that rose.
	waitingRows int
	lastGrowth  time.Time
}

const (
	// backlogRate is the rows a second from which they count as a backlog.
	backlogRate = 100_000
	// maxBatchWait is the longest that the planner waits for a batch to fill.
	maxBatchWait = 10 * time.Millisecond
	// backlogPoll is how often it looks meanwhile whether rows still arrive.
	backlogPoll = time.Millisecond
)

func (d *backlogDetector) noteBatch(rows int, now time.Time) {
	elapsed := max(now.Sub(d.lastBatch), time.Microsecond)
	weight := min(float64(elapsed)/float64(maxBatchWait), 1)
	rate := d.rate*(1-weight) + weight*float64(rows)/elapsed.Seconds()
	*d = backlogDetector{lastBatch: now, lastGrowth: now, rate: rate}
}

// isFilling reports whether a full batch is worth waiting for. It is not once the backlog has ended.
func (d *backlogDetector) isFilling(waitingRows int, now time.Time) bool {
	if waitingRows > d.waitingRows {
		d.waitingRows = waitingRows
		d.lastGrowth = now
	}
	return d.rate >= backlogRate && now.Sub(d.lastBatch) < maxBatchWait && now.Sub(d.lastGrowth) < backlogPoll
}
