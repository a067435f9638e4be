package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file turns the commit times that servers have recorded into lags. Each is on the clock of some server, so it is first
// moved to truelag's clock, by the offset that the readings of that server show.

const (
	// A server takes a transaction's time before it writes the transaction to its binlog, and commits it after that.
	// commitDelay and slowestBinlogWrite, in bytes a second, bound how long that takes.
	commitDelay        = 50 * time.Millisecond
	slowestBinlogWrite = 20 << 20
	// concurrentWriters is how many transactions in a row may all have begun before an earlier one committed.
	concurrentWriters = 100
	// nearFor is how long the end of an excerpt stays near the position of a replica that has moved past it.
	nearFor = 2 * excerptSpacing
	// ceilingMargin keeps a ceiling true for the moment in which a status is served after it was made.
	ceilingMargin = 100 * time.Millisecond
)

// date is what is known of the moment of one commit. A zero time is not known.
type date struct{ earliest, likely, latest time.Time }

// datedCommit is a transaction with its dates on truelag's clock.
type datedCommit struct {
	reading.Commit
	logged, origin date
	// isFromTop says that it did not start on an intermediate server. So all that came from above before it is older.
	isFromTop bool
}

// dateCommits dates a stretch of the binlog of l's source.
func (t *Tracker) dateCommits(l *link, commits []reading.Commit) []datedCommit {
	dated := make([]datedCommit, len(commits))
	for i := range commits {
		dated[i] = t.dateCommit(l, commits, i)
	}
	return dated
}

func (t *Tracker) dateCommit(l *link, commits []reading.Commit, i int) datedCommit {
	c := datedCommit{Commit: commits[i]}
	writer := t.writerOf(l, c.Commit)
	c.isFromTop = !slices.Contains(l.upstream.nodes, writer) || len(writer.feeds()) == 0
	// If the writer is not listed, the nearest clock that truelag can read has to stand in for its clock.
	clock := l.upstream.topmost(l.source).clock
	if writer != nil {
		clock = writer.clock
	}
	switch {
	case !c.Logged.IsZero() && writer == l.source && (c.ServerID != 0 || len(writer.feeds()) == 0):
		// A session can set the original time, as the output of mysqlbinlog does. It cannot set this one.
		// An intermediate can give its UUID to what it relays, so there it takes a server_id to tell.
		c.origin = exactDate(clock, c.Logged, c.Size)
	case !c.Original.IsZero():
		c.origin = exactDate(clock, c.Original, c.Size)
	case !c.Second.IsZero():
		c.origin = wholeSecondDate(clock, commits, i)
	}
	switch {
	case !c.Logged.IsZero():
		c.logged = exactDate(l.source.clock, c.Logged, c.Size)
	case writer == l.source:
		c.logged = c.origin
	case writer != nil:
		c.logged.earliest = c.origin.earliest
	}
	if writer == nil {
		c.origin.latest = c.logged.latest // A floor must not rest on a clock that nobody has read.
	}
	if l.upstream.cyclic {
		c.origin = c.logged // See link.originCommitOf.
	}
	return c
}

// writerOf returns the server on which a transaction started, or nil if that has not been read.
func (t *Tracker) writerOf(l *link, c reading.Commit) *node {
	if !c.Logged.IsZero() && c.Logged.Equal(c.Original) {
		return l.source
	}
	// A replayed transaction can keep the server_id that it had elsewhere.
	if !c.Logged.IsZero() && !c.GTID.IsZero() && c.GTID.UUID == l.source.writer && len(l.source.feeds()) == 0 {
		return l.source
	}
	isWriter := func(n *node) bool {
		if c.ServerID != 0 {
			return n.ServerID == c.ServerID && !n.clock.wall.IsZero()
		}
		return !c.GTID.IsZero() && n.writer == c.GTID.UUID && !n.clock.wall.IsZero()
	}
	for _, candidates := range [...][]*node{l.upstream.nodes, t.nodes} {
		if i := slices.IndexFunc(candidates, isWriter); i >= 0 {
			return candidates[i]
		}
	}
	return nil
}

// topmost returns the furthest server upstream whose clock has been read.
func (a ancestry) topmost(source *node) *node {
	for _, n := range slices.Backward(a.nodes) {
		if !n.clock.wall.IsZero() {
			return n
		}
	}
	return source
}

func writeTime(size uint64) time.Duration {
	return commitDelay + time.Duration(float64(size)/slowestBinlogWrite*float64(time.Second))
}

func exactDate(clock clockSample, wall time.Time, size uint64) date {
	at := clock.toLocal(wall)
	return date{at.Add(-clock.error), at, at.Add(clock.error + writeTime(size))}
}

// wholeSecondDate dates a transaction by its neighbours as well as by its own stamp, which may be that of a long statement's
// start. It was committed after all before it had begun. It had most likely been committed when a later second's had begun.
func wholeSecondDate(clock clockSample, commits []reading.Commit, i int) date {
	c := commits[i]
	second := c.Second
	for _, before := range commits[:i] {
		if before.ServerID == c.ServerID {
			second = later(second, before.Second)
		}
	}
	start := clock.toLocal(second)
	d := date{earliest: start.Add(-clock.error), likely: start.Add(time.Second / 2)}
	followers := 0
	for _, after := range commits[i+1:] {
		if after.ServerID != c.ServerID {
			continue
		}
		followers++
		if after.Second.After(second) || (followers >= concurrentWriters && after.Second.Equal(second)) {
			d.latest = clock.toLocal(after.Second).Add(time.Second + clock.error + writeTime(c.Size))
			break
		}
	}
	return d
}

// byExcerpt dates the first transaction that l lacks at a position: when its source logged it, and when its origin did.
func (ev evaluation) byExcerpt(l *link, s shortfall, at reading.ExcerptQuery) (logged, origin estimate) {
	for i := range l.dated.excerpts {
		e := &l.dated.excerpts[i].excerpt
		if len(e.commits) == 0 || !e.appliesTo(l, at) {
			continue
		}
		loggedOn, originOn := e.dates(l, at)
		isNear := !e.purged && ev.now.Sub(e.readAt) <= nearFor
		logged = logged.or(ev.ageOf(l, s, s.logged, loggedOn).fromBinlog(isNear))
		origin = origin.or(ev.ageOf(l, s, l.originCommitOf(s), originOn).fromBinlog(isNear))
	}
	return logged, origin
}

func (e estimate) fromBinlog(isNear bool) estimate {
	e.isFromBinlog = e.Known
	e.isNearCeiling = isNear && !e.Known && e.ceiling.Known
	return e
}

// dates returns what the excerpt tells of the oldest transaction that a position lacks.
func (e *excerpt) dates(l *link, at reading.ExcerptQuery) (logged, origin date) {
	first := e.firstLacked(at)
	if first < 0 && e.purged {
		return date{}, date{}
	}
	if first < 0 {
		// The replica has moved past the excerpt. What it lacks now was logged later.
		last := e.commits[len(e.commits)-1]
		return date{earliest: last.logged.earliest}, date{earliest: l.originsAfter(last)}
	}
	lacked := slices.DeleteFunc(slices.Clone(e.commits[first:]), func(c datedCommit) bool { return !at.Lacks(c.Commit) })
	logged, origin = lacked[0].logged, oldestOrigin(lacked)
	if e.purged {
		return date{latest: logged.latest}, date{latest: origin.latest}
	}
	if !l.holdsOldest(lacked, at) {
		origin = date{latest: origin.latest}
	}
	return logged, origin
}

// oldestOrigin dates the oldest of some transactions. An intermediate server can log an old one after a new one of its own.
func oldestOrigin(commits []datedCommit) date {
	oldest := commits[0].origin
	for _, c := range commits[1:] {
		if c.ServerID == commits[0].ServerID || c.origin.likely.IsZero() {
			continue
		}
		bounds := commitTime{earliest: oldest.earliest, latest: oldest.latest}.orOlder(commitTime{earliest: c.origin.earliest, latest: c.origin.latest})
		oldest.earliest, oldest.latest = bounds.earliest, bounds.latest
		if c.origin.likely.Before(oldest.likely) {
			oldest.likely = c.origin.likely
		}
	}
	return oldest
}

// isChain reports whether each server above l has at most one source.
func (l *link) isChain() bool {
	return !slices.ContainsFunc(l.upstream.nodes, func(n *node) bool { return len(n.feeds()) > 1 })
}

// originsAfter returns the earliest that anything after c in the source's binlog can have been committed on its origin.
// It is zero if older transactions may follow.
func (l *link) originsAfter(c datedCommit) time.Time {
	if l.upstream.cyclic || (l.isChain() && c.isFromTop) {
		return c.origin.earliest
	}
	return time.Time{}
}

// unwatchedBacklogStart is for an intermediate that works off transactions which no timeline dates. It returns the earliest that
// the origin can have committed what n has logged since its binlog was last read, or zero if that is not known.
// What n still lacks is left out, because that counts as the lag of n's own links.
func (n *node) unwatchedBacklogStart() time.Time {
	if len(n.feeds()) == 0 {
		return time.Time{}
	}
	read := n.files.read.Asked
	start := read
	for _, feed := range n.feeds() {
		switch {
		case feed.source == nil || feed.removed:
			return time.Time{}
		case feed.appliedAt.Before(read) && feed.sourceSince.Before(read):
			continue
		}
		e := &feed.dated.excerpts[applier].excerpt
		if len(e.commits) == 0 || e.purged || e.readAt.After(read) || !e.appliesTo(feed, feed.appliedPlace()) {
			return time.Time{}
		}
		if first := feed.originsAfter(e.commits[0]); first.Before(start) {
			start = first
		}
	}
	return start
}

// holdsOldest reports whether the oldest transaction that l lacks is among these, which are the first that it lacks.
func (l *link) holdsOldest(lacked []datedCommit, at reading.ExcerptQuery) bool {
	if slices.ContainsFunc(lacked, func(c datedCommit) bool { return !l.originsAfter(c).IsZero() }) {
		return true
	}
	if !at.Have.Known {
		return false
	}
	// Each writer's transactions are in order, so it is enough to have seen the first of each.
	unseen := l.source.gtids.head.Set.Minus(at.Have.Value).Only(func(s position.Stream) bool {
		return !slices.ContainsFunc(lacked, func(c datedCommit) bool { return comparableStream(c.GTID) == s })
	})
	return unseen.IsEmpty()
}

func comparableStream(g position.GTID) position.Stream {
	if g.MariaDB {
		return g.ByWriter().Stream
	}
	return g.Stream
}

// ageOf is age for a transaction of which the timeline knows seen, and a server has recorded d.
func (ev evaluation) ageOf(l *link, s shortfall, seen commitTime, d date) estimate {
	both := commitTime{earliest: later(seen.earliest, d.earliest), latest: seen.latest, watched: !d.likely.IsZero()}
	if !d.latest.IsZero() && d.latest.Before(seen.latest) {
		both.latest = d.latest
	}
	likely := later(d.likely, both.earliest)
	switch {
	case d == date{}, both.latest.Before(both.earliest):
		return estimate{} // If the two disagree, the server's clock has been set since.
	case d.likely.IsZero():
		likely = both.middle()
	case d.likely.After(both.latest):
		likely = both.latest
	}
	lag := ev.ageAround(l, s, both, likely)
	if lag.Known && s.missing && !both.earliest.IsZero() {
		// The likely date can lie at one end of the bounds, and then the uncertainty reaches far past that end.
		lag.ceiling = reading.Some(reading.InSeconds(ev.now.Sub(both.earliest) + ceilingMargin))
	}
	return lag
}
