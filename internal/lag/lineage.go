package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// lineage is how a replica's history relates to its source's, lag aside.
type lineage struct {
	diverged bool
	resets   int // of the source's timelines, when they were last compared

	// A replica gets a transaction before its source reports it, so being ahead is only suspect until the source
	// has been read again, well afterwards.
	suspect   position.Position
	suspectAt time.Time

	excused position.Set // older than the offset at which the link was started

	origins []*node
	had     position.Set // what it had applied when origins was set
	orphans position.Set // what former origins had logged beyond that
}

// benefitOfDoubt is how long a replica may be ahead of its source.
const benefitOfDoubt = 2 * time.Second

// restart forgets what was concluded from comparing l with its former source.
func (l *link) restart() {
	l.lineage, l.node.errant = lineage{origins: l.origins, had: l.had, orphans: l.orphans, excused: l.excused}, errant{}
	if l.source != nil {
		l.resets = l.source.resets()
	}
}

func (n *node) resets() int { return n.gtids.resets + n.files.resets }

func (m moment) checkHistory(l *link) {
	if l.source == nil || l.detached || !m.up(l.node) {
		return
	}
	l.noteReset()
	l.excuseOldGTIDs()
	l.noteFailover()
	if m.up(l.source) && l.source.Asked.Sub(l.suspectAt) >= benefitOfDoubt {
		l.diverged = l.diverged || (!l.suspectAt.IsZero() && l.aheadOfSource(l.suspect, l.suspectAt))
		l.suspect, l.suspectAt = l.Applied, l.node.Answered
	}
}

// noteReset marks l if it has applied something that its source has just dropped from its history.
func (l *link) noteReset() {
	source := l.source
	if l.resets == source.resets() {
		return
	}
	l.resets = source.resets()
	if l.comparesGTIDs(source) {
		l.diverged = l.diverged || !source.gtids.head.Contains(l.Applied.GTIDs.Intersect(source.gtids.former))
	} else {
		l.diverged = l.diverged || !source.files.head.Contains(offset(l.Applied.File))
	}
}

// aheadOfSource reports whether a position, as it was at some time, held writes of the source's own that it lacks.
func (l *link) aheadOfSource(had position.Position, at time.Time) bool {
	source := l.source
	if !l.comparesGTIDs(source) {
		return source.files.read.Asked.After(at) && !had.File.IsZero() && !source.files.head.Contains(offset(had.File))
	}
	for _, last := range had.GTIDs.Minus(source.gtids.head).Ranges() {
		if source.wrote(last) {
			return true
		}
	}
	return false
}

func (n *node) wrote(g position.GTID) bool {
	if g.MariaDB {
		return g.Server == n.ServerID
	}
	return g.Origin() == n.UUID
}

// noteRepair ends a divergence when the replica has been set back, or follows the new history.
func (l *link) noteRepair(before Channel) {
	setBack := !l.Applied.GTIDs.Contains(before.Applied.GTIDs) || (!l.AutoPosition && l.Applied.File.Compare(before.Applied.File) < 0)
	if setBack {
		l.diverged, l.suspectAt, l.node.errant.since = false, time.Time{}, time.Time{}
	}
	if l.diverged && l.source != nil && l.Receiver.State == ThreadRunning {
		advanced := !before.Applied.GTIDs.Contains(l.Applied.GTIDs) || (!l.HasGTIDs && l.Applied.File != before.Applied.File)
		l.diverged = !advanced || l.aheadOfSource(before.Applied, time.Time{})
	}
}

// excuseOldGTIDs uses file offsets to tell when a link that was started by offset has all that it will ever get of
// what its source had logged when sampling began.
func (l *link) excuseOldGTIDs() {
	source := l.source
	if l.AutoPosition || !l.comparesGTIDs(source) || len(source.gtids.marks) == 0 || l.byGTID(source) || l.Applied.File.IsZero() {
		return
	}
	first, s := source.gtids.marks[0], source.files.lookup(offset(l.Applied.File))
	reached := s.asOf
	if s.missing {
		reached = s.logged.earliest
	}
	if reached.After(first.logged.latest) {
		l.excused = l.excused.Union(first.upTo.Minus(l.Applied.GTIDs))
	}
}

// noteFailover keeps what a former origin had logged, to count what never arrives.
func (l *link) noteFailover() {
	a := l.upstream
	for i, former := range l.origins {
		unchanged := i < len(a.origins) && a.origins[i] == former
		if !unchanged && !slices.Contains(a.nodes, former) && former != l.node {
			l.orphans = l.orphans.Union(former.gtids.head.Minus(l.covered(l.had, former)))
		}
	}
	l.origins, l.had = a.origins, l.Applied.GTIDs
}

func (l *link) lost() Maybe[uint64] {
	if l.source == nil || !l.comparesGTIDs(l.source) {
		return Maybe[uint64]{}
	}
	lost := l.orphans
	for _, n := range l.upstream.nodes {
		lost = lost.Minus(n.Replayed)
	}
	if !lost.IsMariaDB() { // where the new origin's own writes reuse the lost numbers
		lost = lost.Minus(l.Applied.GTIDs)
	}
	return Some(lost.Count())
}
