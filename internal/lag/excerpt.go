package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file decides when to read an excerpt of a source's binlog, and keeps the answers. excerpt_dates.go takes dates from them.

const (
	// worthDating is the least lag that is worth a read. A busy but healthy replica always lacks a few transactions.
	worthDating reading.Seconds = 0.2
	// stillAfter is how long a thread must have been at one position to count as standing still.
	stillAfter = 300 * time.Millisecond
	// excerptSpacing is the least time between two reads for one thread.
	excerptSpacing = time.Second
)

// thread names one of a channel's two positions.
type thread int

const (
	applier thread = iota
	receiver
)

// excerpts has one excerpt for each thread of a link.
type excerpts [2]struct {
	excerpt
	empty    emptyStretch // It outlasts the excerpt, since it is why there is no lag.
	isWanted bool
	askedAt  time.Time
}

// excerpt is an answer, with the times in it on truelag's clock.
type excerpt struct {
	from    reading.ExcerptQuery
	binlog  binlogID
	commits []datedCommit
	purged  bool
	readAt  time.Time
	end     offset // the end of the binlog, as last read before the query
}

// binlogID tells one history of a source from another. A timeline starts afresh when its server's history changes.
type binlogID struct {
	source *node
	since  time.Time
}

func (l *link) binlogID(at reading.ExcerptQuery) binlogID {
	id := binlogID{source: l.source}
	switch {
	case at.Have.Known && len(l.source.gtids.marks) > 0:
		id.since = l.source.gtids.marks[0].logged.latest
	case !at.Have.Known && len(l.source.files.marks) > 0:
		id.since = l.source.files.marks[0].logged.latest
	}
	return id
}

// appliedPlace is the applier's position, in the terms in which link.shortfall looks it up.
func (l *link) appliedPlace() reading.ExcerptQuery {
	have, ok := l.appliedGTIDs()
	return reading.ExcerptQuery{File: l.Applied.File, GTIDs: l.Applied.GTIDs, Have: reading.Maybe[position.Set]{Value: have, Known: ok}}
}

// receivedPlace is the receiver's position, in the terms in which link.unreceived looks it up.
func (l *link) receivedPlace() reading.ExcerptQuery {
	have, ok := l.receivedGTIDs()
	return reading.ExcerptQuery{File: l.Received.File, GTIDs: l.Received.GTIDs, Have: reading.Maybe[position.Set]{Value: have, Known: ok}}
}

func (l *link) placeOf(t thread) reading.ExcerptQuery {
	if t == receiver {
		return l.receivedPlace()
	}
	return l.appliedPlace()
}

// isAtOrAfter reports whether one position has all that another has.
func isAtOrAfter(at, from reading.ExcerptQuery) bool {
	if at.Have.Known != from.Have.Known {
		return false
	}
	if at.Have.Known {
		return at.Have.Value.Contains(from.Have.Value)
	}
	return at.File.Compare(from.File) >= 0
}

// appliesTo reports whether nothing that l lacks at a position can lie before the excerpt's start.
func (e *excerpt) appliesTo(l *link, at reading.ExcerptQuery) bool {
	return e.binlog == l.binlogID(at) && isAtOrAfter(at, e.from)
}

// firstLacked is the index of the first transaction that a position lacks, or -1.
func (e *excerpt) firstLacked(at reading.ExcerptQuery) int {
	return slices.IndexFunc(e.commits, func(c datedCommit) bool { return at.Lacks(c.Commit) })
}

// answers reports whether another read would tell no more about a position.
func (e *excerpt) answers(l *link, at reading.ExcerptQuery) bool {
	if !e.appliesTo(l, at) {
		return false
	}
	if !at.Have.Known && !e.purged && len(e.commits) == 0 && e.end != l.source.files.head {
		return false // It found nothing, and the binlog has grown since.
	}
	hasMoved := !isAtOrAfter(e.from, at)
	return !hasMoved || e.firstLacked(at) >= 0
}

func (l *link) hasExcerptFor(at reading.ExcerptQuery) bool {
	all := &l.dated.excerpts
	return all[applier].answers(l, at) || all[receiver].answers(l, at)
}

// lacksPurged reports whether l's source has said that it no longer has the applier's position.
func (l *link) lacksPurged() bool {
	e := &l.dated.excerpts[applier]
	return e.purged && e.answers(l, l.appliedPlace())
}

// noteUndated decides which of l's positions need an excerpt.
func (ev evaluation) noteUndated(l *link, f measurement) {
	all := &l.dated.excerpts
	all[applier].isWanted, all[receiver].isWanted, l.dated.kept.isWanted = false, false, false
	if f.lag.floor == 0 {
		l.dated.excerpts, l.dated.kept = excerpts{applier: {empty: all[applier].empty}}, keptCommits{}
		return
	}
	if l.source == nil || l.InGroup || l.isBroken() || (f.lag.floor <= worthDating && l.Applier.State != reading.ThreadStopped) {
		return
	}
	// An origin that is not listed leaves the lag unknown in any case.
	isUndated := !l.hop.Known || (!l.originLag.Known && !l.reachesUnlisted())
	isStill := l.Applier.State == reading.ThreadStopped || l.readAt.Sub(l.appliedAt) >= stillAfter
	if isStill && l.mayLackOnlyRotation() && l.shortfall().missing {
		all[applier].isWanted = !l.hasExcerptFor(l.appliedPlace())
	}
	if isUndated && l.shortfall().missing {
		// A replica that moves would need a read every second, so any other date will do for it.
		isNeeded := isStill || !f.lag.Known || f.isRemembered
		all[applier].isWanted = isNeeded && !l.hasExcerptFor(l.appliedPlace())
		l.dated.kept.isWanted = l.node.Kind != Pipeline && !l.node.isMariaDB()
	}
	isReceiverStill := l.Receiver.State != reading.ThreadRunning || l.readAt.Sub(l.receivedAt) >= stillAfter
	if isReceiverStill && !l.drained() {
		s := l.unreceived()
		all[receiver].isWanted = s.missing && !s.logged.usable(ev.now) && !l.hasExcerptFor(l.receivedPlace())
	}
}

// DatingNeeds says what would date the transactions that no timeline covers.
type DatingNeeds struct {
	Excerpt     bool // one of the server's replicas waits for an excerpt of its binlog
	CommitTimes bool // read the commit times that the server has kept as a replica
	// Undated says that such a replica's lag is unknown meanwhile.
	Undated bool
}

// DatingNeeds is for the sampler. It is as of the last call of Record.
func (t *Tracker) DatingNeeds(name string) (needs DatingNeeds) {
	n := t.byName[name]
	for _, l := range n.followers {
		all := &l.dated.excerpts
		if all[applier].isWanted || all[receiver].isWanted {
			needs.Excerpt = true
			needs.Undated = needs.Undated || !l.trend.latest().lag.Known
		}
	}
	needs.CommitTimes = slices.ContainsFunc(n.links, func(l *link) bool { return l.dated.kept.isWanted })
	return needs
}

// ExcerptRequest is a query for a source, with what ObserveExcerpt needs to place the answer.
type ExcerptRequest struct {
	reading.ExcerptQuery
	binlog binlogID
	end    offset
}

// NextExcerpt returns the query for the replica of a server that has waited longest. It is false if none is due.
func (t *Tracker) NextExcerpt(source string, now time.Time) (ExcerptRequest, bool) {
	n := t.byName[source]
	if n == nil || !t.at(now).up(n) {
		return ExcerptRequest{}, false
	}
	var next *link
	var nextThread thread
	earliest := now.Add(-excerptSpacing)
	for _, l := range n.followers {
		for i := range l.dated.excerpts {
			slot := &l.dated.excerpts[i]
			if l.source == n && slot.isWanted && slot.askedAt.Before(earliest) {
				next, nextThread, earliest = l, thread(i), slot.askedAt
			}
		}
	}
	if next == nil {
		return ExcerptRequest{}, false
	}
	next.dated.excerpts[nextThread].askedAt = now
	at := next.placeOf(nextThread)
	return ExcerptRequest{next.queryAt(at), next.binlogID(at), n.files.head}, true
}

// queryAt makes a position fit to be sent to l's source.
func (l *link) queryAt(at reading.ExcerptQuery) reading.ExcerptQuery {
	if !at.Have.Known {
		return at
	}
	logged := l.source.gtids.head.Set
	if !l.source.isMariaDB() {
		// The source refuses a set that lacks a purged GTID, or that has one of its own which it does not know.
		at.GTIDs = at.Have.Value.Intersect(logged)
	}
	// An offset may have passed over what is missing of another stream. A pipeline's may be of its former source.
	isOffsetDoubtful := l.repointed || l.divergence.staleOffsets || l.node.Kind == Pipeline || logged.Minus(at.Have.Value).Streams() > 1
	if l.AutoPosition && isOffsetDoubtful {
		at.File = position.File{}
	}
	return at
}

// ObserveExcerpt takes the answer to a request. Every replica that it dates gets it, since several often stop at one place.
func (t *Tracker) ObserveExcerpt(request ExcerptRequest, answer reading.Excerpt, now time.Time) {
	source := request.binlog.source
	for _, l := range source.followers {
		for i := range l.dated.excerpts {
			slot, at := &l.dated.excerpts[i], l.placeOf(thread(i))
			e := excerpt{from: request.ExcerptQuery, binlog: request.binlog, purged: answer.Purged, readAt: now, end: request.end}
			if l.source != source || !e.appliesTo(l, at) {
				continue
			}
			isAsker := slot.askedAt.After(slot.readAt)
			isCovered := slot.isWanted && slices.ContainsFunc(answer.Commits, at.Lacks)
			if isAsker || isCovered {
				e.commits = t.dateCommits(l, answer.Commits)
				slot.excerpt, slot.empty, slot.isWanted = e, emptyStretchOf(request, answer), false
			}
		}
	}
}
