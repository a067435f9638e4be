package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// link is the memory of one channel.
type link struct {
	reading.Channel           // the latest reading
	node            *node     // the replica
	readAt          time.Time // when that reading was answered

	removed bool // the server's latest reading has no such channel
	wasLast bool // it had no other channel when this one was removed
	// placeholder says that there never was such a channel. It stands for the source that a root lacks.
	placeholder      bool
	removal          removal // why a removed link is a fault
	endedByPromotion bool    // its server has been promoted, so it no longer counts
	ending

	source       *node // nil if it is not a member
	formerSource *node
	sourceSince  time.Time
	hasConnected bool   // its receiver has been seen to run
	repointed    bool   // its address has changed since its receiver last ran
	ambiguity    string // why its source cannot be told from another server

	upstream       ancestry
	hop, originLag estimate

	received, applied gtidProgress
	sharedDomain      bool // another channel has moved its server's position in a domain that this one gets
	offsetsBefore     offsetReading
	unsent            position.Set // GTIDs that the source lists and is never going to send
	divergence        divergence
	dated             datedLag

	progress
	arrivals   arrivals
	zone       beatZone
	connection connection
	trend      trend
	history    history
	detector   detector
	episodes   openEpisodes
}

// arrivals record when a link received each position. They stand in for the timelines of a source that is not listed.
type arrivals struct {
	gtids timeline[position.Set]
	files timeline[offset]
}

// removal is the cause and the reason that a link without a channel is reported with.
type removal struct {
	cause  Cause
	reason string
}

// offsetReading is the part of a channel's reading that checkUnsent needs later.
type offsetReading struct {
	received, applied position.File
	receiver          reading.ThreadState
	at                time.Time
}

// progress is when each part of a channel last moved.
type progress struct {
	done       uint64    // how many of the source's transactions it has applied
	appliedAt  time.Time // the reading at which that last changed
	receivedAt time.Time
	runsSince  time.Time // the last reading in which either thread did not run or had just started, or else the first reading

	work     reading.Work
	workAt   time.Time // when work was read
	sameWork time.Time // since when work.Transaction has been the same
	idleAt   time.Time // the last time that the applier was not busy with rows that were there for it
}

func (l *link) observe(c reading.Channel) {
	before, now := l.Channel, l.node.Answered
	sameChannel := !l.removed && c.Address == before.Address
	l.offsetsBefore = offsetReading{}
	if sameChannel {
		l.offsetsBefore = offsetReading{before.Received.File, before.Applied.File, before.Receiver.State, l.readAt}
	} else {
		l.repointed, l.arrivals = !l.readAt.IsZero(), arrivals{}
	}
	if c.Applied.File.Compare(before.Applied.File) < 0 {
		l.arrivals = arrivals{} // it has been started anew, and what had arrived is gone
	}
	startsAnew := l.node.isMariaDB() && c.Received.File.IsZero() && !before.Received.File.IsZero()
	if c.AutoPosition && (!before.AutoPosition || startsAnew) {
		l.forgetUnsent() // it now asks for what its offset had passed over
	}
	if l.removed {
		l.ending, l.endedByPromotion = ending{}, false
	}
	l.Channel, l.readAt, l.removed, l.placeholder = c, now, false, false
	l.observeThreads(before)

	sameBinlog := sameChannel && !l.divergence.staleOffsets && c.Received.File.Compare(before.Received.File) >= 0
	receiving := sameBinlog && before.Receiver.State == reading.ThreadRunning && len(l.node.Channels) == 1
	appliedBefore, receivedBefore := l.applied.set, l.received.set
	l.applied.observe(c.Applied.GTIDs, now, receiving)
	l.received.observe(c.Received.GTIDs, now, receiving)
	if l.repointed || (!sameChannel && c.Receiver.State != reading.ThreadRunning) {
		l.applied.noteOtherSource()
	}
	if !l.unsent.IsEmpty() {
		l.unsent = l.unsent.Minus(l.applied.set).Minus(l.received.set.Minus(receivedBefore))
	}
	l.observeProgress(before, !appliedBefore.Equal(l.applied.set))

	if work, ok := c.Work.Get(); ok {
		l.observeWork(work, now)
	}
	l.noteRepair(before)
	l.observeArrivals()
}

func (l *link) observeThreads(before reading.Channel) {
	now := l.readAt
	if l.Receiver.State == reading.ThreadRunning {
		l.hasConnected, l.repointed = true, false
	}
	switch {
	case l.Receiver.State != reading.ThreadStopped:
		l.ending, l.endedByPromotion = ending{}, false
	case l.failedAgain(before):
		l.ending, l.endedByPromotion = ending{endedAt: now}, false
	case l.endedAt.IsZero():
		l.endedAt = now
	}
	if l.Receiver.State != reading.ThreadRunning || l.Source != before.Source {
		l.connection = connection{}
	}
	// The threads can be stopped and started between two readings. Another source, or an earlier offset, then shows it.
	wasRestarted := l.Address != before.Address || l.Applied.File.Compare(before.Applied.File) < 0 || l.Received.File.Compare(before.Received.File) < 0
	if l.Receiver.State != reading.ThreadRunning || l.Applier.State != reading.ThreadRunning || l.runsSince.IsZero() || wasRestarted {
		l.runsSince = now
	}
}

// failedAgain reports whether a stopped receiver has been started since the reading before, and has failed at once.
func (l *link) failedAgain(before reading.Channel) bool {
	applierStarted := before.Applier.State == reading.ThreadStopped && l.Applier.State == reading.ThreadRunning
	return before.Receiver.State == reading.ThreadStopped && l.Receiver.Failed() && (applierStarted || l.Receiver.Errno != before.Receiver.Errno)
}

func (l *link) observeProgress(before reading.Channel, gtidsChanged bool) {
	now := l.readAt
	arrived := l.Received.File != before.Received.File || (l.Received.File.IsZero() && !l.Received.GTIDs.Equal(before.Received.GTIDs))
	if arrived || l.receivedAt.IsZero() {
		l.receivedAt = now
	}
	moved := l.Applied.File != before.Applied.File
	if l.source != nil && l.comparesGTIDs(l.source) {
		// The applied set belongs to the whole server, so count only this source's part of it.
		done := l.source.gtids.head.Intersect(l.applied.set).Count()
		moved = (done != l.done && gtidsChanged) || (moved && gtidsChanged && l.source.isMariaDB())
		l.done = done
	}
	if moved || l.appliedAt.IsZero() {
		l.appliedAt = now
	}
	if l.drained() || l.Applier.State != reading.ThreadRunning || l.idleAt.IsZero() {
		l.idleAt = now
	}
}

// isOlderChannel reports whether l is in its server's latest reading, and was in the one before.
func (l *link) isOlderChannel() bool {
	return l.readAt.Equal(l.node.Answered) && !l.offsetsBefore.at.IsZero()
}

// noteRemoval is for a channel that the server's latest reading no longer has.
func (l *link) noteRemoval() {
	l.removed, l.wasLast = true, !slices.ContainsFunc(l.node.links, (*link).isOlderChannel)
	l.removal = removal{CauseDetached, "it no longer has this channel" + mendOrAcknowledge}
	l.endedAt = l.node.Answered
	// It may have applied more between its last reading and its removal.
	l.applied.observe(l.node.Replayed, l.node.Answered, false)
}

func (l *link) observeWork(w reading.Work, now time.Time) {
	if w.Transaction != l.work.Transaction || w.Transaction == "" {
		l.sameWork = now
	}
	if w.Activity != reading.ApplyingRows {
		l.idleAt = now
	}
	l.work, l.workAt = w, now
	if l.detector.present[ClockSkew] {
		l.connection.observe(w.Receiver)
	}
}

func (l *link) observeArrivals() {
	coarse := limits{Expiry(0), leafGrain}
	switch {
	case l.source != nil:
	case l.arrivesByGTID():
		l.arrivals.gtids.observe(l.Received.GTIDs, l.node.Bracket, nil, coarse)
	default:
		l.arrivals.files.observe(offset(l.Received.File), l.node.Bracket, nil, coarse)
	}
}

// drained reports whether all that has arrived is applied.
func (l *link) drained() bool {
	byOffset := l.Applied.File.Compare(l.Received.File) >= 0
	if !l.AutoPosition {
		return byOffset
	}
	if l.applied.set.Contains(l.received.set) {
		return true
	}
	if !byOffset || !l.Received.GTIDs.IsMariaDB() {
		return false
	}
	// Where two MariaDB servers write in one domain, the last GTIDs can differ though nothing is left to apply.
	// With current_pos, the receiver also starts from the server's own writes.
	return l.Applied.GTIDs.Contains(l.Received.GTIDs) || l.applied.set.Union(l.node.ownWrites.set).Contains(l.received.set)
}

// needsWork reports whether the applier's threads would tell something: why it has a backlog, or how old the
// transaction is that nothing else dates. A busy but healthy applier always has a few transactions in hand.
func (l *link) needsWork() bool {
	const worthAsking = 0.2
	if l.removed || l.Applier.State != reading.ThreadRunning || l.trend.latest().backlog <= worthAsking {
		return false
	}
	s := l.shortfall()
	return !l.drained() || (s.missing && !s.logged.usable(l.readAt))
}

// moving reports whether the latest reading showed progress.
func (l *link) moving() bool { return l.appliedAt.Equal(l.node.Answered) }

// applyingFor is how long the applier has been busy with one transaction's rows.
func (ev evaluation) applyingFor(l *link) time.Duration {
	if !ev.fresh(l.workAt) || l.work.Activity != reading.ApplyingRows {
		return 0
	}
	since := l.appliedAt
	if l.sameWork.Before(since) && l.work.Transaction != "" {
		since = l.sameWork // other workers may have moved on
	}
	return min(l.workAt.Sub(since), l.workAt.Sub(l.idleAt))
}

// WorkInterval is the least time between readings of Work. InnoDB's list of transactions is refreshed only after
// nobody has read it for 100 ms.
const WorkInterval = 200 * time.Millisecond

// shortfall looks up what l has applied in its source's timeline.
func (l *link) shortfall() shortfall { return l.shortfallFrom(l.appliedOffset()) }

// shortfallFrom is shortfall with the offset to go by, if GTIDs cannot be compared.
func (l *link) shortfallFrom(applied position.File) shortfall {
	if l.source == nil {
		return shortfall{}
	}
	if have, ok := l.appliedGTIDs(); ok {
		return l.source.gtids.lookup(gtidPlace{Set: have})
	}
	if l.AutoPosition && l.divergence.staleApplied {
		return shortfall{}
	}
	return l.lookupOffset(applied)
}

// unreceived looks up what l has received.
func (l *link) unreceived() shortfall {
	if l.source == nil {
		return shortfall{}
	}
	if have, ok := l.receivedGTIDs(); ok {
		return l.source.gtids.lookup(gtidPlace{Set: have})
	}
	return l.lookupOffset(l.Received.File)
}

func (l *link) lookupOffset(at position.File) shortfall {
	// A link that goes by GTIDs keeps its offsets when its source is replaced, until it has connected again.
	if at.IsZero() || (l.AutoPosition && (l.divergence.staleOffsets || !l.hasConnected || l.repointed)) {
		return shortfall{}
	}
	if l.isOfAnotherBinlog(at) {
		return shortfall{}
	}
	return l.source.files.lookup(offset(at))
}

// isOfAnotherBinlog reports whether an offset of l and the timeline of its source may be of two different binlogs.
func (l *link) isOfAnotherBinlog(at position.File) bool {
	files := &l.source.files
	if files.read.Answered.Before(l.divergence.comparedSince) {
		return true // nobody may have followed the source, and then a reset was not seen
	}
	// An offset cannot be beyond an end that was read after it.
	if files.read.Asked.After(l.readAt) {
		return !files.head.Contains(offset(at))
	}
	return l.wasBeyondEnd(l.offsetsBefore.applied, at)
}

// wasBeyondEnd reports whether an offset of l, in its last two readings, was beyond an end that was read after the first.
func (l *link) wasBeyondEnd(before, now position.File) bool {
	files, readAt := &l.source.files, l.offsetsBefore.at
	return !readAt.IsZero() && files.read.Asked.After(readAt) && !files.head.Contains(offset(earlier(before, now)))
}

// arrivesByGTID is false on MariaDB, where it takes the source's timeline to put GTIDs in order.
func (l *link) arrivesByGTID() bool { return l.AutoPosition && !l.Received.GTIDs.IsMariaDB() }

// unapplied looks up what l has applied in its own record of arrivals.
func (l *link) unapplied() shortfall {
	if l.arrivesByGTID() {
		return l.arrivals.gtids.lookup(l.Applied.GTIDs)
	}
	return l.arrivals.files.lookup(offset(l.Applied.File))
}
