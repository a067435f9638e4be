package lag

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// commitTime holds the moment of a commit.
type commitTime struct {
	earliest, latest time.Time
	watched          bool // sampled throughout, so any width comes from thinning
}

func (d commitTime) width() time.Duration { return d.latest.Sub(d.earliest) }
func (d commitTime) middle() time.Time    { return d.earliest.Add(d.width() / 2) }

// usable reports whether d is narrow enough to report. A break in sampling stops mattering once it is 1% of the age.
func (d commitTime) usable(now time.Time) bool {
	return d.watched || (!d.earliest.IsZero() && d.width() <= now.Sub(d.latest)/100)
}

func (d commitTime) through(later commitTime) commitTime {
	return commitTime{d.earliest, later.latest, d.watched && later.watched}
}

// place is a position in either notation.
type place[P any] interface {
	Contains(P) bool
	Minus(P) P
}

// offset is a file position as a place.
type offset position.File

func (o offset) file() position.File    { return position.File(o) }
func (o offset) Contains(p offset) bool { return o.file().Compare(p.file()) >= 0 }
func (o offset) Minus(offset) offset    { return o }

// mark dates the transactions between the previous mark and this one.
type mark[P any] struct {
	upTo         P          // less the first mark's, so that servers long retired cost nothing
	logged       commitTime // by this server
	originCommit commitTime // the first of them, on its origin: the same, unless this server applied it late
}

// timeline records when each position of one history was first seen.
type timeline[P place[P]] struct {
	marks  []mark[P]       // oldest first; the first is all that came before sampling began
	head   P               // the latest position
	read   reading.Bracket // the reading that showed it
	thinAt int             // the length at which to thin next

	loggedEarly time.Duration // the latest nextCommit.early
	resets      int           // how often a position has not contained the one before it
}

// observe records a reading. upcoming is as Tracker.nextCommitOf returns it.
func (t *timeline[P]) observe(at P, read reading.Bracket, upcoming *nextCommit, limits limits) {
	if len(t.marks) > 0 && !at.Contains(t.head) {
		*t = timeline[P]{resets: t.resets + 1}
	}
	switch {
	case len(t.marks) == 0:
		unseen := commitTime{latest: read.Answered}
		t.marks = []mark[P]{{at, unseen, unseen}}
	case !t.head.Contains(at):
		logged := commitTime{t.read.Asked, read.Answered, read.Answered.Sub(t.read.Asked) <= limits.expiry}
		committed := logged
		if upcoming != nil {
			t.loggedEarly = upcoming.early
			committed = commitTime{
				earliest: upcoming.earliest,
				latest:   cmp.Or(upcoming.latest, logged.latest),
				watched:  upcoming.watched && (logged.watched || !upcoming.latest.IsZero()),
			}
		}
		t.marks = append(t.marks, mark[P]{at.Minus(t.marks[0].upTo), logged, committed})
		t.keepOriginCommitsInOrder()
	}
	t.head, t.read = at, read
	if len(t.marks) > t.thinAt {
		t.thin(read.Answered, limits.grain)
	}
}

// keepOriginCommitsInOrder keeps the origin commit times in order. A server can log an old transaction after a new one of its own,
// and a replica that lacks the new one then lacks the old one too.
func (t *timeline[P]) keepOriginCommitsInOrder() {
	newest := t.marks[len(t.marks)-1].originCommit
	for i := len(t.marks) - 2; i > 0; i-- {
		committed := &t.marks[i].originCommit
		if !newest.earliest.Before(committed.earliest) && !newest.latest.Before(committed.latest) {
			return
		}
		*committed = committed.orOlder(newest)
	}
}

// forgetLatestOriginCommit is for a server whose sources turn out to have changed just before the latest reading.
func (t *timeline[P]) forgetLatestOriginCommit() {
	if last := len(t.marks) - 1; last > 0 && t.marks[last].logged.latest.Equal(t.read.Answered) {
		t.marks[last].originCommit = commitTime{latest: t.read.Answered}
	}
}

// thin joins neighbours whose span is a small part of their age, so the length grows with the logarithm of time.
func (t *timeline[P]) thin(now time.Time, grain float64) {
	kept := t.marks[:1]
	for _, m := range t.marks[1:] {
		last := &kept[len(kept)-1]
		joined := mark[P]{m.upTo, last.logged.through(m.logged), last.originCommit.through(m.originCommit)}
		narrow := func(d commitTime) bool { return float64(d.width()) <= grain*float64(now.Sub(d.latest)) }
		if len(kept) > 1 && narrow(joined.logged) && (narrow(joined.originCommit) || joined.originCommit.earliest.IsZero()) {
			*last = joined
		} else {
			kept = append(kept, m)
		}
	}
	t.thinAt = len(kept) + len(kept)/8 + 32
	t.marks = append(slices.Grow([]mark[P](nil), t.thinAt+1), kept...)
}

// shortfall is how a replica stands against a timeline.
type shortfall struct {
	missing              bool
	mark                 int        // the first that it lacks something of
	logged, originCommit commitTime // of the oldest transaction that it lacks
	asOf                 time.Time  // nothing logged before this is unaccounted for; zero if there is no timeline
	// lean is where in logged that transaction is likely to lie, as a share of its width: from -0.5 to 0.5 around the middle.
	lean float64
}

// likely is the best guess at when the oldest missing transaction was logged.
// A thinned mark is wide, and its commits may have come in bursts. So the guess stays within half an interval of its middle.
func (s shortfall) likely(interval time.Duration) time.Time {
	shift := time.Duration(s.lean * float64(s.logged.width()))
	return s.logged.middle().Add(min(max(shift, -interval/2), interval/2))
}

func (t *timeline[P]) lookup(have P) shortfall {
	if len(t.marks) == 0 {
		return shortfall{}
	}
	i := 0
	if have.Contains(t.marks[0].upTo) {
		i = 1 + sort.Search(len(t.marks)-1, func(i int) bool { return !have.Contains(t.marks[i+1].upTo) })
	}
	if i == len(t.marks) {
		return shortfall{asOf: t.read.Asked}
	}
	s := shortfall{missing: true, mark: i, logged: t.marks[i].logged, originCommit: t.originCommitIn(i, have), asOf: t.read.Asked}
	if i > 0 {
		s.lean = lean(t.marks[i-1].upTo, have, t.marks[i].upTo)
	}
	return s
}

// lean places the first transaction that a replica lacks among those of one mark, which are taken to be evenly spread.
func lean(before, have, after any) float64 {
	switch after := after.(type) {
	case gtidPlace:
		all := after.Set.Minus(before.(gtidPlace).Set)
		count := float64(all.Count())
		lacked := float64(all.Minus(have.(gtidPlace).Set).Count())
		return 0.5 - (lacked-0.5)/max(count, 1)
	case offset:
		first, at := before.(offset), have.(offset)
		// Offsets do not tell how many transactions a mark has. If the replica has none of it, there may be only one.
		if first.Name != after.Name || at.Name != after.Name || at == first {
			return 0
		}
		const halfTransaction = 0.1
		share := float64(at.Offset-first.Offset) / float64(after.Offset-first.Offset)
		return min(share+halfTransaction, 1) - 0.5
	}
	return 0
}

// originCommitIn dates the first transaction of mark i that a replica lacks. A server that catches up fast logs those of a long
// time in one mark, so of any but the mark's first it is known only that they precede a later mark.
func (t *timeline[P]) originCommitIn(i int, have P) commitTime {
	committed, logged := t.marks[i].originCommit, t.marks[i].logged
	if i == 0 || committed == logged {
		return committed
	}
	have = have.Minus(t.marks[0].upTo)
	lacksItsFirst := t.marks[i-1].upTo.Contains(have)
	if lacksItsFirst && t.loggedEarly == 0 {
		return committed
	}
	committed.latest = logged.latest
	if !t.marks[i].upTo.Contains(have) {
		return committed // it has later ones from elsewhere, so they date nothing
	}
	next := i + 1
	for t.loggedEarly > 0 && next < len(t.marks) && t.marks[next].logged.earliest.Sub(logged.latest) < t.loggedEarly {
		next++
	}
	if next < len(t.marks) && t.marks[next].originCommit.latest.Before(committed.latest) {
		committed.latest = later(t.marks[next].originCommit.latest, t.marks[i].originCommit.latest)
	}
	return committed
}
