package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// A replica has diverged when it holds transactions that a server upstream once wrote and no longer has, as after a
// reset or a restore. That server gives their numbers or offsets to new transactions, which the replica then seems to
// have. So a divergence lasts until the replica is set back, however far the server writes on.

// nodeHistory is what a member has held, for comparing with the servers upstream.
type nodeHistory struct {
	held, heldBefore heldGTIDs // at its last two readings
	abandoned        []abandonedWrites
	acknowledged     position.Set // abandoned writes that an operator has dismissed
	// inDeletedDomains are abandoned writes of a domain that their MariaDB writer no longer has.
	// Their numbers are given to nothing, until it writes in that domain again.
	inDeletedDomains position.Set
	// sendable is all that the server can have sent to a replica before that time.
	sendable heldGTIDs
}

// heldGTIDs are those that a member had applied or received at one reading.
type heldGTIDs struct {
	set position.Set
	at  time.Time
}

// abandonedWrites marks a member that holds writes which their writer has dropped.
type abandonedWrites struct {
	writer position.Writer
	gtids  position.Set
}

// divergence is a link's part of the evidence.
type divergence struct {
	byOffset bool // its offset is not one of the source's present binlog
	// staleOffsets says that the source's binlog has been replaced since the link last received anything.
	staleOffsets bool
	// staleApplied says that the applier may still be in the part of the relay log that came from that binlog.
	staleApplied           bool
	fileResets, gtidResets int       // of the source's timelines, when they were last compared
	comparedSince          time.Time // when the reading was asked for that first showed this source

	// A replica gets a transaction before its source reports it. So a position that is ahead is only suspect, until the
	// source has been read again.
	suspect     heldGTIDs
	suspectFile position.File
}

// suspicionTime is how long a replica may be ahead of its source.
const suspicionTime = 2 * time.Second

// observeContents runs before n.Reading is replaced.
func (n *node) observeContents(r reading.Reading) {
	applied := comparableSet(r.Replayed)
	if wentBack(n.Replayed, r.Replayed) {
		n.noteLostData()
	}
	held := applied
	for _, c := range r.Channels {
		if c.AutoPosition && !applied.IsMariaDB() && !c.Received.GTIDs.IsMariaDB() {
			held = held.Union(c.Received.GTIDs)
		}
	}
	n.history.heldBefore, n.history.held = n.history.held, heldGTIDs{held, r.Answered}
	if r.Committing.Known || r.UUID == "" || !r.Logged.Known {
		n.history.sendable = heldGTIDs{n.gtids.head.Union(held).Union(r.Committing.Value), r.Asked}
	}
	n.history.abandoned = slices.DeleteFunc(n.history.abandoned, func(a abandonedWrites) bool {
		return !a.gtids.IsMariaDB() && held.Intersect(a.gtids).IsEmpty()
	})
}

// wentBack reports whether a server has lost transactions between two of its positions.
func wentBack(before, after position.Set) bool {
	if !before.IsMariaDB() {
		return !after.Contains(before)
	}
	return slices.ContainsFunc(before.Lasts(), func(was position.GTID) bool {
		is := after.Last(was.Stream)
		return is.IsZero() || (is.Server == was.Server && is.Seq < was.Seq)
	})
}

// noteLostData forgets what n held, since it has been restored or wiped.
func (n *node) noteLostData() {
	n.history.abandoned, n.history.held, n.errant = nil, heldGTIDs{}, errant{}
	n.history.acknowledged, n.history.inDeletedDomains = position.Set{}, position.Set{}
	for _, l := range n.links {
		l.divergence.suspect, l.dated, l.lostData = heldGTIDs{}, datedLag{}, true
		l.forgetUnsent()
	}
}

// contents are the GTIDs that n has logged or applied.
func (n *node) contents() position.Set { return n.gtids.head.Union(comparableSet(n.Replayed)) }

// noteDroppedWrites marks the members that held more of a server's writes than it has in a reading that was asked for then.
func (t *Tracker) noteDroppedWrites(writer *node, asked time.Time) {
	t.at(asked).relinkIfNeeded()
	for _, n := range t.nodes {
		n.history.acknowledged = n.history.acknowledged.Minus(n.history.acknowledged.WrittenBy(writer.writer))
		held := n.history.held
		if held.at.After(asked) {
			held = n.history.heldBefore // the latest reading may hold new writes
		}
		if n.isBelow(writer) && !held.at.After(asked) {
			n.markAbandoned(writer, held.set.WrittenBy(writer.writer).Minus(writer.ownWrites.set))
		}
	}
}

// noteRegainedWrites is for a server that got its old writes back while no client could write to it, as when it is
// loaded from a dump. Their numbers have not been given to other transactions.
func (t *Tracker) noteRegainedWrites(writer *node, own position.Set) {
	for _, n := range t.nodes {
		n.history.abandoned = slices.DeleteFunc(n.history.abandoned, func(a abandonedWrites) bool {
			return a.writer == writer.writer && own.Contains(a.gtids)
		})
		n.history.inDeletedDomains = n.history.inDeletedDomains.Minus(own)
	}
}

func (n *node) markAbandoned(writer *node, gtids position.Set) {
	if gtids.IsMariaDB() && !writer.gtids.head.IsEmpty() {
		inUse := gtids.Only(writer.gtids.head.hasDomain)
		n.history.inDeletedDomains = n.history.inDeletedDomains.Union(gtids).Minus(inUse)
		gtids = inUse
	}
	gtids = gtids.Minus(n.history.acknowledged)
	if !gtids.IsEmpty() && !n.holdsAbandonedWritesOf(writer) {
		n.history.abandoned = append(n.history.abandoned, abandonedWrites{writer.writer, gtids})
	}
}

func (n *node) holdsAbandonedWritesOf(writer *node) bool {
	return slices.ContainsFunc(n.history.abandoned, func(a abandonedWrites) bool { return a.writer == writer.writer })
}

// divergedFrom returns the server upstream whose history l does not share, or nil.
func (l *link) divergedFrom() *node {
	if l.divergence.byOffset {
		return l.source
	}
	if len(l.node.history.abandoned) == 0 {
		return nil
	}
	for _, n := range l.upstream.nodes {
		if l.node.holdsAbandonedWritesOf(n) {
			return n
		}
	}
	return nil
}

func (ev evaluation) checkDivergence(l *link) {
	l.checkSharedDomain()
	source, d := l.source, &l.divergence
	if source == nil || l.removed {
		return
	}
	if d.fileResets != source.files.resets && l.isPastBinlogEnd(earlier(l.offsetsBefore.received, l.Received.File)) {
		d.byOffset = true
	}
	if d.fileResets != source.files.resets || d.gtidResets != source.gtids.resets {
		d.fileResets, d.gtidResets, d.staleOffsets = source.files.resets, source.gtids.resets, true
		l.forgetUnsent()
		l.applied.noteOtherSource()
		l.received.noteOtherSource()
	}
	switch {
	case l.Received.File == source.files.head.file():
		l.noteCurrentOffsets()
	case l.wasBeyondEnd(l.offsetsBefore.received, l.Received.File):
		d.staleOffsets = true // the binlog was replaced while truelag did not look
	}
	d.staleApplied = d.staleOffsets || (d.staleApplied && l.Applied.File != l.Received.File)
	l.checkDeletedDomains()
	if !ev.up(l.node) || !ev.canClear(source, d.suspect) {
		return
	}
	if !d.suspect.at.IsZero() {
		ev.confirmSuspicion(l)
	}
	d.suspect, d.suspectFile = l.node.history.held, l.Received.File
}

// noteCurrentOffsets is for a link that has received from its source's present binlog.
func (l *link) noteCurrentOffsets() {
	if l.divergence.staleOffsets {
		l.offsetsBefore.received, l.offsetsBefore.applied = position.File{}, position.File{}
	}
	l.divergence.staleOffsets = false
}

// checkDeletedDomains marks l's server if one upstream has begun to write in a domain that it had deleted.
func (l *link) checkDeletedDomains() {
	if l.node.history.inDeletedDomains.IsEmpty() {
		return
	}
	for _, above := range l.upstream.nodes {
		l.node.markAbandoned(above, l.node.history.inDeletedDomains.WrittenBy(above.writer))
	}
}

// confirmSuspicion compares an earlier position of l with later readings of the servers upstream.
func (ev evaluation) confirmSuspicion(l *link) {
	d := &l.divergence
	if l.source.files.read.Asked.After(d.suspect.at) && l.isPastBinlogEnd(d.suspectFile) {
		d.byOffset = true
	}
	for _, n := range l.upstream.nodes {
		sendable := n.history.sendable
		if l.comparesGTIDs(n) && sendable.at.After(d.suspect.at) && !ev.lacksOfCluster(n) {
			l.node.markAbandoned(n, d.suspect.set.WrittenBy(n.writer).Minus(sendable.set))
		}
	}
}

// canClear reports whether a source has been read for long enough after its replica, to show all that it had sent.
func (ev evaluation) canClear(source *node, suspects heldGTIDs) bool {
	return ev.up(source) && source.history.sendable.at.Sub(suspects.at) >= suspicionTime
}

// isPastBinlogEnd reports whether a link that goes by offsets is at one that its source does not have.
func (l *link) isPastBinlogEnd(at position.File) bool {
	return !l.AutoPosition && !at.IsZero() && !l.source.files.head.Contains(offset(at))
}

// noteRepair ends a divergence that the channel's new reading disproves.
func (l *link) noteRepair(before reading.Channel) {
	d := &l.divergence
	if l.Received.File.Compare(before.Received.File) < 0 {
		d.suspectFile = position.File{}
	}
	if l.AutoPosition || l.Applied.File.Compare(before.Applied.File) < 0 {
		d.byOffset = false
	}
	// A source refuses an offset that is not the start of one of its events, so a link that receives has been repointed.
	receives := l.Receiver.State == reading.ThreadRunning && l.Received.File != before.Received.File
	if receives {
		l.noteCurrentOffsets()
	}
	if receives && l.source != nil && !l.isPastBinlogEnd(before.Received.File) {
		d.byOffset = false
	}
	// A pipeline proves its source's history at each connection.
	if l.node.Kind == Pipeline && before.Receiver.State != reading.ThreadRunning && l.Receiver.State == reading.ThreadRunning {
		l.node.history.abandoned = nil
	}
}

func (ev evaluation) acknowledgeDivergence(n *node) bool {
	if !slices.ContainsFunc(n.links, func(l *link) bool { return l.divergedFrom() != nil }) {
		return false
	}
	for _, a := range n.history.abandoned {
		n.history.acknowledged = n.history.acknowledged.Union(a.gtids).Union(n.history.held.set.WrittenBy(a.writer))
	}
	n.history.abandoned = nil
	for _, l := range n.links {
		l.divergence.byOffset = false
	}
	return true
}
