package lag

import (
	"slices"
	"sort"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file makes the two flavours' GTIDs comparable in one way: as sets that only grow.
//
// MySQL's are such sets already. A MariaDB replica tells only the last GTID that it has of each domain, which stands
// for all that comes before it in its source's binlog. Numbers do not give that order, since they go back when two
// servers write in one domain. So the order is taken from the source's timeline, and the sets are kept by writer.

// gtidPlace is all that a server has logged at one time.
type gtidPlace struct {
	position.Set
	ends position.Set // MariaDB only: the GTID that it logged last in each domain
}

func (p gtidPlace) Contains(o gtidPlace) bool   { return p.Set.Contains(o.Set) }
func (p gtidPlace) Minus(o gtidPlace) gtidPlace { return gtidPlace{p.Set.Minus(o.Set), p.ends} }

// hasDomain reports whether a MariaDB server has logged anything in the domain of a stream.
func (p gtidPlace) hasDomain(s position.Stream) bool {
	return !p.ends.Last(position.Domain(s.Domain)).IsZero()
}

func loggedPlace(r reading.Reading) gtidPlace {
	logged := r.Logged.Value
	if !logged.IsMariaDB() {
		return gtidPlace{Set: logged}
	}
	return gtidPlace{position.ByWriter(append(logged.Lasts(), r.LastWrites...)...), logged}
}

// comparableSet returns a position as a set that can be compared with a gtidPlace.
func comparableSet(at position.Set) position.Set {
	if at.IsMariaDB() {
		return position.ByWriter(at.Lasts()...)
	}
	return at
}

// gtidProgress is how far a receiver or an applier has come.
type gtidProgress struct {
	set     position.Set // comparable; on MariaDB it holds only what the last writer in each domain wrote
	domains []domainEnd  // MariaDB only
}

// domainEnd is the last GTID that a MariaDB replica has of one domain.
type domainEnd struct {
	gtid   position.GTID
	seenAt time.Time // the first reading that showed it
	// arrived says that it came through this link, and so is in the source's binlog.
	arrived bool
}

// observe takes the next position. If anything in it is new, throughLink says that only this link can have brought it.
func (p *gtidProgress) observe(at position.Set, now time.Time, throughLink bool) {
	if !at.IsMariaDB() {
		*p = gtidProgress{set: at}
		return
	}
	lasts := at.Lasts()
	if slices.EqualFunc(p.domains, lasts, func(end domainEnd, g position.GTID) bool { return end.gtid == g }) {
		return
	}
	domains := make([]domainEnd, len(lasts))
	for i, g := range lasts {
		domains[i] = domainEnd{g, now, throughLink}
		if known := slices.IndexFunc(p.domains, func(end domainEnd) bool { return end.gtid == g }); known >= 0 {
			domains[i] = p.domains[known]
		}
	}
	*p = gtidProgress{position.ByWriter(lasts...), domains}
}

// noteOtherSource is for a position that came from a former source, and so says nothing of what the new one has logged.
func (p *gtidProgress) noteOtherSource() {
	for i := range p.domains {
		p.domains[i].seenAt, p.domains[i].arrived = time.Time{}, false
	}
}

// within returns what a replica at p has of all that a server has logged. It is false if p is no place in that
// server's binlog. relogged is what the replica has in its own binlog.
func (p gtidProgress) within(logged *timeline[gtidPlace], relogged position.Set) (position.Set, bool) {
	have := p.set
	for _, end := range p.domains {
		before, found := loggedBefore(logged, end, relogged)
		if !found {
			return position.Set{}, false
		}
		have = have.Union(before)
	}
	return have, true
}

// loggedBefore returns what a MariaDB server is known to have logged in a domain, up to one GTID.
func loggedBefore(logged *timeline[gtidPlace], end domainEnd, relogged position.Set) (position.Set, bool) {
	g, domain := end.gtid, end.gtid.Stream
	last := logged.head.ends.Last(domain)
	switch {
	case last.IsZero():
		return position.Set{}, true // another source writes this domain
	case last == g:
		return inDomain(logged.head.Set, domain), true
	case !logged.head.Has(g.ByWriter()):
		// The replica is ahead only if the server can have logged the GTID since it was last read.
		isAhead := !logged.read.Asked.After(end.seenAt) && (end.arrived || last.Server == g.Server)
		return inDomain(logged.head.Set, domain), isAhead
	case inDomain(logged.head.Set, domain).Streams() == 1:
		return position.Set{}, true // with one writer, the GTID itself stands for all before it
	}

	i := markOf(logged, g)
	upTo := func(i int) position.Set { return logged.marks[0].upTo.Union(logged.marks[i].upTo.Set) }
	if logged.marks[i].upTo.ends.Last(domain) == g {
		return inDomain(upTo(i), domain), true
	}
	// The order within one mark is not known. The replica's own binlog may tell what it has of the other writers.
	shown := upTo(i).Intersect(relogged.Minus(relogged.WrittenBy(position.MariaDBWriter(g.Server))))
	if i == 0 {
		return inDomain(shown.Union(numberedBefore(logged.marks[0].upTo, g)), domain), true
	}
	return inDomain(shown.Union(upTo(i-1)), domain), true
}

// markOf returns the index of the first mark that has a MariaDB GTID, or the number of marks.
func markOf(logged *timeline[gtidPlace], g position.GTID) int {
	return sort.Search(len(logged.marks), func(i int) bool {
		return logged.marks[0].upTo.Has(g.ByWriter()) || logged.marks[i].upTo.Has(g.ByWriter())
	})
}

// unordered returns what other writers added to the source's binlog between the same two readings as l's position.
// A MariaDB replica may have those transactions, or may lack them.
func (l *link) unordered() (others position.Set) {
	marks := l.source.gtids.marks
	for _, end := range l.applied.domains {
		i := markOf(&l.source.gtids, end.gtid)
		if i > 0 && i < len(marks) {
			logged := inDomain(marks[i].upTo.Set, end.gtid.Stream)
			others = others.Union(logged.Minus(logged.WrittenBy(position.MariaDBWriter(end.gtid.Server))))
		}
	}
	return others
}

// numberedBefore orders the writers of the time before sampling began. Of that time only the last GTID is known to be
// last, so the numbers have to order the others.
func numberedBefore(first gtidPlace, g position.GTID) position.Set {
	last := first.ends.Last(g.Stream)
	return first.Only(func(s position.Stream) bool {
		theirs := first.Last(s)
		return theirs.Server != last.Server && theirs.Seq < g.Seq
	})
}

func inDomain(set position.Set, domain position.Stream) position.Set {
	return set.Only(func(s position.Stream) bool { return s.Domain == domain.Domain })
}

// countMissing counts the transactions that a replica which has some others lacks.
func countMissing(missing, have position.Set) uint64 {
	if !missing.IsMariaDB() {
		return missing.Count()
	}
	var count uint64
	for first, last := range missing.Ranges() {
		// A writer's numbers go on from those of the writer before it.
		after := first.Seq - 1
		for _, other := range slices.Concat(have.Lasts(), missing.Lasts()) {
			if first.Seq == 1 && other.Domain == last.Domain && other.Seq < last.Seq {
				after = max(after, other.Seq)
			}
		}
		count += last.Seq - after
	}
	return count
}

// comparesGTIDs reports whether l and n both have GTIDs, and of one flavour.
func (l *link) comparesGTIDs(n *node) bool {
	if !n.Logged.Known || !l.HasGTIDs {
		return false
	}
	if l.node.Kind == Pipeline {
		return l.Applied.GTIDs.IsEmpty() || l.Applied.GTIDs.IsMariaDB() == n.isMariaDB()
	}
	return l.node.isMariaDB() == n.isMariaDB()
}

// accounted returns the part of a source's GTIDs that l has at some point of its progress, or is not going to get.
// It is false if GTIDs cannot tell.
func (l *link) accounted(at gtidProgress, source *node) (position.Set, bool) {
	if !l.comparesGTIDs(source) || l.sharedDomain {
		return position.Set{}, false
	}
	have, ok := at.within(&source.gtids, l.node.gtids.head.Set)
	if len(at.domains) > 0 {
		// Its position names only the last writer in each domain. Its own binlog shows the others.
		have = have.Union(l.node.gtids.head.Only(func(s position.Stream) bool { return at.set.Last(s).IsZero() }))
	}
	if l.dropsDomains() {
		have = have.Union(source.gtids.head.Only(l.ignores))
	}
	return have.Union(l.node.ownWrites.set).Union(l.unsent), ok
}

// checkSharedDomain keeps the note until l has applied all that it received while it shared a domain.
func (l *link) checkSharedDomain() {
	hasBacklog := l.Applied.File.Compare(l.Received.File) < 0
	l.sharedDomain = l.sharesDomain() || (l.sharedDomain && hasBacklog)
}

// sharesDomain reports whether another channel of l's MariaDB server gets a domain that l gets. The server keeps one
// position for both, which then says nothing of either.
func (l *link) sharesDomain() bool {
	if len(l.node.links) == 1 || l.source == nil {
		return false
	}
	return slices.ContainsFunc(l.node.links, func(other *link) bool {
		if other == l || other.endedByPromotion || other.placeholder {
			return false
		}
		if other.source == nil {
			return l.node.isMariaDB()
		}
		return slices.ContainsFunc(l.source.gtids.head.ends.Lasts(), func(g position.GTID) bool {
			isAboveOther := slices.ContainsFunc(other.upstream.nodes, func(n *node) bool { return n.gtids.head.hasDomain(g.Stream) })
			return isAboveOther && !l.ignores(g.Stream) && !other.ignores(g.Stream)
		})
	})
}

func (l *link) dropsDomains() bool { return len(l.OnlyDomains)+len(l.IgnoredDomains) > 0 }

func (l *link) ignores(s position.Stream) bool {
	return slices.Contains(l.IgnoredDomains, s.Domain) || (len(l.OnlyDomains) > 0 && !slices.Contains(l.OnlyDomains, s.Domain))
}

// appliedGTIDs is accounted for the applier, if l can be looked up in its source's GTID timeline. A link that was
// started by offset cannot, until it is known which old GTIDs it was never going to get.
func (l *link) appliedGTIDs() (position.Set, bool) {
	if l.source == nil {
		return position.Set{}, false
	}
	have, ok := l.accounted(l.applied, l.source)
	return have, ok && (l.AutoPosition || have.Contains(l.source.gtids.marks[0].upTo.Set))
}

// receivedGTIDs is accounted for the receiver.
func (l *link) receivedGTIDs() (position.Set, bool) {
	if l.source == nil || !l.AutoPosition {
		return position.Set{}, false
	}
	return l.accounted(l.received, l.source)
}

// byGTID reports whether l is measured against its source by GTIDs, and not by offsets.
func (l *link) byGTID() bool {
	_, ok := l.appliedGTIDs()
	return ok
}
