package copyplan

import (
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/snapshot"
)

// Trail is the changes that the stream has applied since some position. It tells which of them a snapshot may lack.
type Trail struct {
	start checkpoint.ResumePosition
	// lastXA is when the last XA commit before start was applied.
	lastXA time.Time
	// startIsVisible says that an earlier snapshot had all that came before the entries.
	startIsVisible bool
	entries        []entry
	size           int
}

// Passage is some of a transaction's changes on their way to the target.
type Passage struct {
	// First is the transaction's first part. For the rows of an XA transaction, it is the commit.
	First *binlog.Transaction
	// Changes are as the source logged them. Items are what the rules have left of them.
	Changes []binlog.Change
	Items   []Item
	// Undoes says that the transaction rolls back some of its earlier changes here.
	Undoes bool
}

type entry struct {
	Passage
	applied time.Time
}

const (
	// maxTrailSize bounds the bytes of rows that a Trail holds.
	maxTrailSize = 4 << 20
	// xaMargin is how long an XA commit is not trusted to be visible. Some servers report it just before their engine commits it.
	xaMargin = 200 * time.Millisecond
)

// NewTrail returns a Trail that begins at the checkpoint. LastXA is when the stream last applied an XA commit.
func NewTrail(at checkpoint.ResumePosition, lastXA time.Time) *Trail {
	return &Trail{start: at, lastXA: lastXA}
}

// Add appends a passage, unless the Trail IsFull.
func (t *Trail) Add(p Passage, now time.Time) {
	if !t.IsFull() {
		e := entry{p, now}
		t.entries = append(t.entries, e)
		t.size += e.size()
	}
}

func (e entry) size() (size int) {
	const overhead = 100
	for i := range e.Changes {
		size += overhead + len(e.Changes[i].Data)
	}
	return size
}

// IsFull reports whether the Trail has grown too long. It is then of no more use.
func (t *Trail) IsFull() bool { return t.size > maxTrailSize }

// Recent returns the changes that some snapshots may or may not have, and forgets those before them.
// The stream must have reached the end of every snapshot's window. Taken is when the first of them was begun.
// It reports false if a snapshot may lack more than the Trail holds.
func (t *Trail) Recent(snapshots []snapshot.Snapshot, taken time.Time) (Recent, bool) {
	if t.IsFull() || taken.Sub(t.lastXA) < xaMargin {
		return Recent{}, false
	}
	visible := len(t.entries)
	for _, s := range snapshots {
		n, ok := t.visibleIn(s, taken)
		if !ok {
			return Recent{}, false
		}
		visible = min(visible, n)
	}
	for _, e := range t.entries[:visible] {
		t.size -= e.size()
	}
	t.entries = t.entries[visible:]
	t.startIsVisible = true
	return newRecent(t.entries), true
}

// visibleIn counts the leading entries that a snapshot is sure to have. It reports false if it may lack a transaction before them.
func (t *Trail) visibleIn(s snapshot.Snapshot, taken time.Time) (n int, ok bool) {
	for n < len(t.entries) && s.SurelyHas(t.entries[n].First) {
		n++
	}
	uncommitted := s.Uncommitted
	for ; n > 0 && uncommitted > 0; n-- {
		isFirstOfTransaction := n == 1 || t.entries[n-2].First != t.entries[n-1].First
		if isFirstOfTransaction {
			uncommitted--
		}
	}
	for i, e := range t.entries[:n] {
		if e.First.Outcome == binlog.XACommitted && taken.Sub(e.applied) < xaMargin {
			n = i
			break
		}
	}
	return n, t.startIsVisible || uncommitted == 0 && t.startIsBefore(s)
}

// startIsBefore reports whether a snapshot's window begins at or after the Trail's start.
// A source sends a transaction just before it becomes visible there, so the stream can be ahead.
func (t *Trail) startIsBefore(s snapshot.Snapshot) bool {
	last := t.start.Last
	if s.ByGTID {
		return s.First.GTIDs.Contains(t.start.GTIDs)
	}
	return !last.IsTransaction() || last.LoggedBy != s.ServerID || last.Start.Compare(s.First.File) < 0
}

// Recent is the changes that the checkpoint has, and that a snapshot may lack.
type Recent struct {
	entries []entry
	// changes has the rows events of each source table.
	changes map[ddl.Name][]*binlog.Change
	undoes  bool
}

func newRecent(entries []entry) Recent {
	r := Recent{entries: entries, changes: map[ddl.Name][]*binlog.Change{}}
	for _, e := range entries {
		r.undoes = r.undoes || e.Undoes
		for i := range e.Changes {
			c := &e.Changes[i]
			if c.Op.IsRows() {
				name := ddl.Name{Schema: c.Table.Schema, Table: c.Table.Name}
				r.changes[name] = append(r.changes[name], c)
			}
		}
	}
	return r
}

// ChangesOf returns the changes of a source table. It reports false if some of them may have been rolled back.
func (r Recent) ChangesOf(table ddl.Name) ([]*binlog.Change, bool) {
	return r.changes[table], !r.undoes || len(r.changes[table]) == 0
}

// CascadeOrigins returns the target's tables, in lower case, from which the changes may have set off a cascade.
func (r Recent) CascadeOrigins(cascades Cascades) map[ddl.Name]bool {
	origins := map[ddl.Name]bool{}
	for _, e := range r.entries {
		for _, item := range e.Items {
			if cascades.MayFire(item) {
				origins[item.To.Folded()] = true
			}
		}
	}
	return origins
}
