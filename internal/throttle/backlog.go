package throttle

import (
	"fmt"
	"maps"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Lag is an age, so it shows a fast job late: in one second, a job can write ten seconds of work for a replica.
// This file looks ahead. A replica's backlog is the bytes of its source's binlog that it has not applied.
// Divided by the replica's rate, that is the lag which the newest transaction is going to have.

// reactionTime is how long a client may go on writing after the throttle has begun to refuse.
const reactionTime = 250 * time.Millisecond

// maxUnseenShare is the part of the limit that one yes may cost before the next has to wait for its effect. Waiting costs
// throughput, so it is kept for jobs that are very fast.
const maxUnseenShare = 1.5

// maxIdleInRate limits how far a replica's rate is measured back into a time in which it may have had nothing to do.
const maxIdleInRate = 100 * time.Millisecond

// spans are the times that the forecast works with. They scale with the limit on lag.
type spans struct {
	behind     time.Duration // A replica is behind once a transaction has waited for it this long.
	saturated  time.Duration // After a wait this long, its rate is worth remembering.
	throughput time.Duration // What it has shown that it can do is measured over this time.
	memory     time.Duration // Readings and rates are kept this long.
}

func spansFor(o Options) spans {
	limit := o.maxLag()
	return spans{behind: limit / 25, saturated: limit / 4, throughput: limit / 2, memory: 3 * limit}
}

// forecast follows the backlog of each replica that counts.
type forecast struct {
	binlogs  map[string]*binlog // The key is the source's name.
	backlogs map[channel]*backlog
	measured []*backlog // These have a rate. A replica that keeps up has none, and costs a check nothing.
	lastYes  time.Time  // This is when the last write check was answered, or zero if it was refused.
}

type channel struct{ server, name string }

// backlog is the progress of one channel through its source's binlog.
type backlog struct {
	server  string
	source  *binlog
	applied series // This has each reading that showed progress.
	readAt  time.Time

	rate      float64   // This is the bytes a second that it can apply, or 0 if that is not known.
	rateUntil time.Time // Until then, the rate stands even if the replica catches up.

	burstRate  float64   // This is the bytes a second of the fastest recent writes on the source.
	burstUntil time.Time // Until then, slower writes do not replace it.
}

// ObserveBinlog takes a reading of the end of a source's binlog.
func (g *Gate) ObserveBinlog(source string, end position.Position, o Options, now time.Time) {
	f := &g.forecast
	if f.binlogs == nil {
		f.binlogs = map[string]*binlog{}
	}
	b := f.binlogs[source]
	if b == nil || !b.continuesAt(end) {
		b = &binlog{}
		f.binlogs[source] = b
	}
	b.observe(end, now, spansFor(o).memory)
}

// ObserveReplicas takes the replicas' positions from a new status.
func (g *Gate) ObserveReplicas(t *status.Topology, o Options, now time.Time) {
	f := &g.forecast
	spans := spansFor(o)
	maps.DeleteFunc(f.binlogs, func(_ string, b *binlog) bool { return now.Sub(b.readAt) > spans.memory })
	if len(f.binlogs) == 0 {
		*f = forecast{} // Nobody is asking.
		return
	}
	before := f.backlogs
	f.backlogs = make(map[channel]*backlog, len(before))
	f.measured = f.measured[:0]
	for i := range t.Replicas {
		r := &t.Replicas[i]
		source := f.binlogs[r.Source]
		if source == nil || !r.Lag.Known || !o.counts(t, r) {
			continue
		}
		key := channel{r.Server, r.Channel}
		b := before[key]
		if b == nil || b.source != source {
			b = &backlog{server: r.Server, source: source}
		}
		f.backlogs[key] = b
		if r.ReadAt.After(b.readAt) {
			b.observe(r, spans)
		}
		if b.rate > 0 {
			f.measured = append(f.measured, b)
		}
	}
}

func (b *backlog) observe(r *status.Replica, spans spans) {
	bytes, staleness, ok := b.locate(r)
	if !ok {
		return
	}
	b.readAt = r.ReadAt
	if len(b.applied) == 0 || bytes > b.applied.last().bytes {
		p := point{at: r.ReadAt, bytes: bytes}
		p.perSecond = b.applied.rateUpTo(p, spans.throughput)
		b.applied.add(p, spans.memory)
	}

	var waited time.Duration
	oldest, lacksSome := b.source.firstBeyond(b.applied.last().bytes)
	// Bytes that are no transaction, such as the head of a new file, are no lag and no backlog.
	if lacksSome && r.Lag.Value > 0 {
		waited = min(r.ReadAt.Sub(oldest.at)-staleness, (r.Lag.Value + r.Uncertainty.Value).Duration())
	}
	switch {
	case waited >= spans.saturated:
		b.rate = b.rateSince(oldest)
		b.rateUntil = r.ReadAt.Add(spans.memory)
	case r.ReadAt.Before(b.rateUntil):
		// The remembered rate is better than one from a short wait.
	case waited >= spans.behind:
		b.rate = b.rateSince(oldest)
	default:
		b.rate = 0
	}
	// A replica that stands still for a moment can still do what it did before.
	if b.rate > 0 {
		b.rate = max(b.rate, b.applied.last().perSecond)
		b.noteBurst(spans)
	}
}

// noteBurst remembers a burst until well after it has been applied, because the job that wrote it comes back only then.
func (b *backlog) noteBurst(spans spans) {
	if b.source.peakRate >= b.burstRate || b.readAt.After(b.burstUntil) {
		b.burstRate = b.source.peakRate
		b.burstUntil = b.readAt.Add(spans.memory + reading.Seconds(b.secondsToClear(b.readAt)).Duration())
	}
}

// locate returns how many bytes of its source's binlog a replica has applied, and how stale that figure may be.
func (b *backlog) locate(r *status.Replica) (bytes float64, staleness time.Duration, ok bool) {
	bytes, ok = b.source.bytesAtOffset(r.Applied.File)
	if r.Checkpoint == 0 || b.source.gtids.IsEmpty() {
		return bytes, r.Checkpoint, ok
	}
	// MySQL's parallel applier moves its offset only at a checkpoint, but its GTIDs at once.
	byGTIDs := b.source.bytesAtGTIDs(r.Applied.GTIDs)
	return max(bytes, byGTIDs), 0, ok || byGTIDs > 0
}

// rateSince measures a replica over the time that its oldest missing transaction has waited. It has had work all that time.
// The result is 0 if the replica has not been read twice yet.
func (b *backlog) rateSince(oldest point) float64 {
	from := b.applied[b.applied.indexAt(oldest.at)]
	elapsed := min(b.readAt.Sub(from.at), b.readAt.Sub(oldest.at)+maxIdleInRate)
	if elapsed <= 0 {
		return 0
	}
	applied := b.applied.last().bytes
	progress := applied - from.bytes
	// A large transaction shows no progress until it commits. So the replica may have all but applied the oldest reading's bytes.
	inHand := oldest.bytes - applied
	// The first reading stands for all that came before it. If as much again has followed, that was a stream of writes.
	isStream := oldest == b.source.ends[0] && b.bytes() > 2*inHand
	if progress == 0 || !isStream {
		progress = max(progress, inHand)
	}
	return progress / elapsed.Seconds()
}

func (b *backlog) bytes() float64 { return max(0, b.source.ends.last().bytes-b.applied.last().bytes) }

// secondsToClear is how long the replica needs from now for all that has been written.
func (b *backlog) secondsToClear(now time.Time) float64 {
	return max(0, b.bytes()/b.rate-now.Sub(b.readAt).Seconds())
}

// secondsOfOvershoot is the work that the fastest recent writer would add to the backlog before it stops.
func (b *backlog) secondsOfOvershoot() float64 {
	return max(0, b.burstRate/b.rate-1) * reactionTime.Seconds()
}

// secondsUnseen is the work that a client may yet write because of the last yes. gh-ost acts on an answer only when it has
// asked again, so without this it would always get two in a row.
func (b *backlog) secondsUnseen(lastYes, now time.Time, limit time.Duration) float64 {
	since := now.Sub(lastYes)
	if since > reactionTime {
		return 0
	}
	ends := b.source.ends
	seen := ends.last().bytes - ends[ends.indexAt(lastYes)].bytes
	unseen := (b.burstRate*since.Seconds() - seen) / b.rate
	if unseen < maxUnseenShare*limit.Seconds() {
		return 0
	}
	return unseen
}

// overLimit returns a backlog that leaves no room for more writes, or nil. Half of the limit is always allowed,
// so that a replica does not run out of work while the clients wait.
func (f *forecast) overLimit(limit time.Duration, now time.Time) *backlog {
	for _, b := range f.measured {
		allowed := max(limit.Seconds()-b.secondsOfOvershoot(), limit.Seconds()/2)
		if b.secondsToClear(now)+b.secondsUnseen(f.lastYes, now, limit) > allowed {
			return b
		}
	}
	return nil
}

func (b *backlog) describe(limit time.Duration, now time.Time) string {
	if b.secondsToClear(now) <= limit.Seconds()/2 {
		return fmt.Sprintf("writes come much faster than %s applies them, and those of the last yes may still follow; ask again", b.server)
	}
	return fmt.Sprintf("%s needs %v to apply what is already written: %s at %s/s; ask again", b.server,
		reading.Seconds(b.secondsToClear(now)), humanize.IBytes(uint64(b.bytes())), humanize.IBytes(uint64(b.rate)))
}
