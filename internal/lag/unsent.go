package lag

import (
	"sort"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// GTIDs and offsets are two witnesses of what a replica lacks. Once a replica has read past the place where its source
// listed a GTID, and has not got it, that GTID is never coming. It was added to gtid_purged, or the link was started at
// a later offset. It is no lag, and is counted apart.

// checkUnsent adds to l.unsent the GTIDs that its offsets have passed.
func (ev evaluation) checkUnsent(l *link) {
	source, before := l.source, l.offsetsBefore
	if source == nil || l.isBroken() || !ev.up(l.node) || !l.comparesGTIDs(source) {
		return
	}
	// The offsets are from the reading before, because a server reads its GTIDs first and its offsets after them.
	applied, received := earlier(before.applied, l.Applied.File), earlier(before.received, l.Received.File)
	if !l.AutoPosition {
		ev.notePassed(l, l.applied, applied)
		return
	}
	if l.Receiver.State != reading.ThreadRunning || before.receiver != reading.ThreadRunning || l.divergence.staleOffsets {
		return // the offsets may be of another binlog
	}
	ev.notePassed(l, l.received, received)
	// MariaDB applies its domains side by side, and shows the offset of the one that is furthest.
	// A pipeline keeps the offset of its former source until it has applied something.
	// A relay log can still hold a part of a binlog that has been replaced.
	hasOneOffset := len(l.received.domains) <= 1 || l.drained()
	if hasOneOffset && l.node.Kind != Pipeline && before.applied == before.received {
		ev.notePassed(l, l.applied, applied)
	}
}

// notePassed is checkUnsent for one thread, which has come to an offset with some GTIDs.
func (ev evaluation) notePassed(l *link, progress gtidProgress, passed position.File) {
	source := l.source
	have, ok := l.accounted(progress, source)
	if !ok || passed.IsZero() || have.Contains(source.gtids.head.Set) {
		return
	}
	// An offset beyond the end is of another history, unless the source has logged more since it was read.
	// The source's next reading will tell. If there is to be none, the same file has to be proof enough.
	isLastReading := !ev.up(source) && !source.files.read.Asked.After(l.offsetsBefore.at)
	if !source.files.head.Contains(offset(passed)) && (!isLastReading || source.files.head.Name != passed.Name) {
		return
	}

	ahead := source.files.lookup(offset(passed))
	passedAt := ahead.asOf
	if ahead.missing {
		passedAt = ahead.logged.earliest
	}
	marks := source.gtids.marks
	count := sort.Search(len(marks), func(i int) bool { return marks[i].logged.latest.After(passedAt) })
	if count > 0 {
		l.unsent = l.unsent.Union(marks[0].upTo.Union(marks[count-1].upTo.Set).Minus(have))
	}
}

func earlier(a, b position.File) position.File {
	if a.IsZero() || a.Compare(b) < 0 {
		return a
	}
	return b
}

// forgetUnsent is for a link whose source or data has changed.
func (l *link) forgetUnsent() { l.unsent, l.offsetsBefore = position.Set{}, offsetReading{} }

// countedUnsent is empty on MariaDB, where a GTID stands for all of its writer's before it, and they may have been sent.
func (l *link) countedUnsent() position.Set {
	if l.unsent.IsMariaDB() {
		return position.Set{}
	}
	return l.unsent
}

// countUnsent is unknown on MariaDB, whose replicas do not tell which GTIDs they have passed over.
func (l *link) countUnsent() reading.Maybe[uint64] {
	if l.source == nil || l.source.isMariaDB() {
		return reading.Maybe[uint64]{}
	}
	unsent := l.unsent
	for _, above := range l.upstream.links {
		unsent = unsent.Union(above.unsent)
	}
	if l.comparesGTIDs(l.source) {
		return reading.Some(unsent.Minus(l.applied.set).Count())
	}
	// It lacks whatever its source is never going to get. Whether it lacks more is not known.
	count := unsent.Minus(l.source.contents()).Count()
	return reading.Maybe[uint64]{Value: count, Known: count > 0}
}

// needsOffsets reports whether the end of the source's binlog must be read at every interval for l.
func (l *link) needsOffsets() bool {
	if !l.AutoPosition || !l.byGTID() {
		return true
	}
	// It has all that was sent to it, and still lacks something. Only offsets tell a slow link from an unsent GTID.
	return !l.InGroup && l.Receiver.State == reading.ThreadRunning && l.drained() && l.hop.floor > 0
}
