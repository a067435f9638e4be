package lag

import (
	"math"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	// misleadingBy is how far the `mysql` figure must be off to be flagged. Its whole seconds alone put it off by nearly this.
	misleadingBy reading.Seconds = 2
	// flagHold keeps a flag up long enough for any scrape to see it.
	flagHold = time.Minute
	// checkpointLag allows for a parallel applier, whose figure describes a moment a little in the past.
	checkpointLag = 2 * time.Second
	// startTime is how long after the start of a thread a leap of the figure says nothing of transactions.
	startTime = time.Second
)

// evidence says, for each Anomaly, whether a reading shows it.
type evidence = [len(AllAnomalies)]bool

// detector finds the anomalies of one channel, from one reading to the next.
type detector struct {
	previous secondsBehindSample
	present  evidence // in the latest reading

	falseZeros int          // readings in a row
	wasNumber  bool         // the figure has been above 0 since the last false zero
	flaps      [2]time.Time // the last two returns to a false zero
	leapt      bool         // in the previous reading

	lastSeen [len(AllAnomalies)]time.Time
}

// secondsBehindSample is one reading of the `mysql` figure, with what it is checked against.
type secondsBehindSample struct {
	at        time.Time
	mysql     reading.Maybe[reading.Seconds]
	skew      reading.Seconds
	hop       reading.Seconds // the least that hop lag can be
	recentLag reading.Seconds // the most that lag has lately been
	applying  time.Duration
	// starting says that a thread has just started. The first events that it gets are as old as their binlog file.
	starting bool
}

// detect looks for anomalies in the latest reading, once for each reading.
func (ev evaluation) detect(l *link, f measurement, r *ReplicaStatus) {
	d := &l.detector
	switch {
	case !r.Floor.Known:
		*d = detector{lastSeen: d.lastSeen}
	case !l.node.Answered.Equal(d.previous.at):
		now := secondsBehindSample{at: l.node.Answered, mysql: r.ByMySQL, skew: r.skew(), hop: f.hop.floor, recentLag: l.trend.highest(checkpointLag)}
		if f.hop.Known {
			now.hop = max(now.hop, f.hop.Value-f.hop.uncertainty)
		}
		if !r.Lag.Known || r.Method == MySQL {
			now.recentLag = reading.Never // there is nothing to check the figure against
		}
		// A transaction that is applied as it trickles in is slow because of the link.
		// One that the source broke off waits for its end.
		if r.Apply.Value > 0 || (!r.Receive.Known && l.Receiver.State == reading.ThreadRunning) {
			now.applying = ev.applyingFor(l)
		}
		now.starting = l.node.Answered.Sub(l.runsSince) < startTime
		d.observe(now)
	}
	if !d.present[ClockSkew] {
		l.connection.receiver = 0 // it is not being read, so a change could be of any age
	}
	for i, present := range d.present {
		if present {
			d.lastSeen[i] = ev.now
		}
	}
}

func (d *detector) observe(now secondsBehindSample) {
	d.present[FalseZero] = d.falseZero(now)
	d.present[ZeroFlapping] = d.flapping(now)
	d.present[BigTransactionJump] = d.jump(now) || reading.InSeconds(now.applying) >= misleadingBy
	d.present[ClockSkew] = math.Abs(float64(now.skew)) >= float64(misleadingBy)
	d.previous = now
}

// falseZero wants two readings, because a parallel applier that otherwise tells the truth can show 0 for an instant.
func (d *detector) falseZero(now secondsBehindSample) bool {
	d.falseZeros++
	if now.mysql != reading.Some[reading.Seconds](0) || now.hop < misleadingBy {
		d.falseZeros = 0
	}
	return d.falseZeros >= 2
}

// flapping reports whether the figure has fallen from a number to a false zero twice within a minute.
func (d *detector) flapping(now secondsBehindSample) bool {
	switch {
	case now.mysql.Value > 0:
		d.wasNumber = true
	case d.present[FalseZero] && d.wasNumber:
		d.wasNumber = false
		d.flaps = [2]time.Time{d.flaps[1], now.at}
		return now.at.Sub(d.flaps[0]) <= time.Minute
	case d.falseZeros == 0:
		d.wasNumber = false // a true zero
	}
	return false
}

// jump confirms a leap one reading late, by when a step of the source's clock would have shown.
func (d *detector) jump(now secondsBehindSample) bool {
	before := d.previous
	steady := math.Abs(float64(now.skew-before.skew)) < 1
	confirmed := d.leapt && steady
	isComparable := steady && !now.starting && before.mysql.Known && now.mysql.Known
	riseBeyondTime := now.mysql.Value - before.mysql.Value - reading.InSeconds(now.at.Sub(before.at))
	aboveTruth := now.mysql.Value - now.skew - now.recentLag
	d.leapt = isComparable && riseBeyondTime >= misleadingBy && aboveTruth >= misleadingBy
	return confirmed
}
