package copier

import (
	"maps"
	"slices"
	"sync"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Progress is what a copy has done, and what it has yet to do. It is safe for concurrent use.
type Progress struct {
	pipeline string
	// wanted are the rules of the config.
	wanted rules.Rules

	// mu guards the fields below it, and those of each table.
	mu    sync.Mutex
	order order
	// creates are the objects that have yet to be created, in order.
	creates []objects.Object
	// tables is by the source's names. A replicated table that is not in it has all its rows.
	tables map[ddl.Name]*table
	// byTarget lists the same tables by where they go, in lower case.
	byTarget map[ddl.Name][]*table
	// leftOut names stored tables that the rules no longer take in.
	leftOut []ddl.Name
}

// order is the part of the progress that is not about one table.
type order struct {
	Format int `json:"format"`
	// Fresh says that no table had rows when the copy began. So none holds a row that a filter has kept from before it.
	Fresh bool `json:"fresh,omitempty"`
	// Held matches the source's tables that the target has yet to be given. The stream leaves them out until it has caught up.
	// Only then can their present definitions be taken for those at the checkpoint.
	Held []rules.Pattern `json:"held,omitempty"`
	// Replicated lists what the pipeline had put on the target when Held last changed. Such a change starts the inventory anew.
	Replicated []ddl.Object `json:"replicated,omitempty"`
	// KnowsReplicated says that this list is complete.
	KnowsReplicated bool `json:"knows_replicated,omitempty"`
	// Drop lists what has yet to be dropped from the target.
	Drop []ddl.Object `json:"drop,omitempty"`
	// Empty lists tables that would be dropped too, if the copy could create them again. The operator has made them by hand.
	Empty []ddl.Name `json:"empty,omitempty"`
}

// table is one of the source's tables.
type table struct {
	name ddl.Name
	rules.Mapping
	// saving is held from reading the state until its successor is committed.
	saving sync.Mutex

	state tableState
	// estimate is the source's guess of its number of rows.
	estimate uint64
	// uncommitted counts the rows that loaders have sent in open transactions.
	uncommitted uint64
	loaders     int
	building    bool
	// rangeRows is the size of its next range, or 0 before the first.
	rangeRows int
}

// tableState is what is stored of a table.
type tableState struct {
	Key    copyplan.Key    `json:"key,omitempty"`
	Ranges copyplan.Ranges `json:"ranges"`
	Rows   uint64          `json:"rows"`
	// OneSnapshot says that the table has had a change that cannot be cut down to ranges.
	OneSnapshot bool `json:"one_snapshot,omitempty"`
	// Stale says that the target's table may hold rows although no range is copied. The next run empties it.
	Stale bool `json:"stale,omitempty"`
	// Indexes may be missing from the target's table, and are to be built.
	Indexes []objects.Index `json:"indexes,omitempty"`
}

func (s *tableState) isDone() bool { return s.Ranges.IsComplete() && len(s.Indexes) == 0 }

// forgetRows makes the state that of a table with no range copied.
func (s *tableState) forgetRows() {
	s.Key = nil
	s.Ranges = copyplan.Ranges{}
	s.Rows = 0
}

// New returns the Progress of a copy that has nothing to do yet. Wanted are the rules of the config.
func New(pipeline string, wanted rules.Rules) *Progress {
	return &Progress{pipeline: pipeline, wanted: wanted, order: order{Format: format}, tables: map[ddl.Name]*table{}, byTarget: map[ddl.Name][]*table{}}
}

// Rules returns the rules that the stream must run under. They leave out the tables that the target has yet to be given.
func (p *Progress) Rules() rules.Rules {
	r := p.wanted
	r.Exclude = slices.Concat(r.Exclude, p.currentOrder().Held)
	return r
}

func (p *Progress) currentOrder() order {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.order
}

// locked calls use while it holds the lock.
func (p *Progress) locked(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}

// lookUp returns a table and its state. The table is nil if it has all its rows and the copy does not know it.
func (p *Progress) lookUp(name ddl.Name) (*table, tableState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tables[name]
	if t == nil {
		return nil, tableState{Ranges: copyplan.AllCopied()}
	}
	return t, t.state
}

// put adds a table, in place of any other of its name.
func (p *Progress) put(name ddl.Name, state tableState) *table {
	p.remove(name)
	t := &table{name: name, Mapping: p.wanted.Map(name), state: state}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tables[name] = t
	p.byTarget[t.To.Folded()] = append(p.byTarget[t.To.Folded()], t)
	return t
}

func (p *Progress) remove(name ddl.Name) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.tables[name]; t != nil {
		delete(p.tables, name)
		p.byTarget[t.To.Folded()] = slices.DeleteFunc(p.byTarget[t.To.Folded()], func(other *table) bool { return other == t })
	}
}

// where returns the tables that meet a condition, which is tested under the lock.
func (p *Progress) where(test func(*table) bool) []*table {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(p.tables)), func(t *table) bool { return !test(t) })
}

// lacksRows reports whether one of the target's tables is not complete.
func (p *Progress) lacksRows(to ddl.Name) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lacksRowsLocked(to)
}

func (p *Progress) lacksRowsLocked(to ddl.Name) bool {
	return slices.ContainsFunc(p.byTarget[to.Folded()], func(t *table) bool { return !t.state.Ranges.IsComplete() })
}

// Status returns the figures to show.
func (p *Progress) Status() reading.Copy {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := reading.Copy{Step: reading.BuildingIndexes, Tables: len(p.tables)}
	for _, t := range p.tables {
		rows := t.state.Rows + t.uncommitted
		s.Rows += rows
		s.EstimatedRows += rows
		if !t.state.Ranges.IsComplete() {
			s.Step = reading.CopyingRows
			s.EstimatedRows += max(t.estimate, rows) - rows
		}
		if t.state.isDone() {
			s.TablesDone++
		}
		if t.building {
			s.IndexBuilds++
		}
		if t.loaders > 0 || t.building {
			s.Active = append(s.Active, t.name.String())
		}
	}
	slices.Sort(s.Active)
	if len(p.order.Held)+len(p.order.Drop)+len(p.creates) > 0 {
		s.Step = reading.CreatingTables
	}
	return s
}
