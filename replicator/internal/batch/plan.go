package batch

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
)

// Plan is how to write a batch. Early, then Late, gives the source's result.
// Early gives the same result whether it is written before or after the earlier batches that are still open.
//
// Keys are compared as bytes, so two values that only a collation makes equal can both go early.
// That cannot change a result: the second write fails or waits, and its worker does it again in turn.
type Plan[T Table] struct {
	Early, Late []Run[T]
	// Compacted is the number of row changes that need no write.
	Compacted int
}

// Planner plans batches in their order, and remembers what each touches.
type Planner[T Table] struct {
	batch, oldest uint64 // the number of the present batch, and of the oldest open one

	// lastBatch holds, for each key's hash, the low bits of the last batch that touched it.
	// Keys that share a slot, and a very old number that looks recent, only make a row wait needlessly.
	lastBatch []uint16
	groups    []group[T]

	touched   []int // groups with items, in order of appearance
	keys      []uint64
	compactor compactor
}

// group is what is known of one Layout.Group of tables.
type group[T Table] struct {
	items []Item[T]
	// The last batch that used it in each way: before the present one, and with it.
	earlier, latest usage
}

// usage holds batch numbers.
type usage struct {
	any     uint64 // in any way
	mutated uint64 // updated or deleted rows
	unkeyed uint64 // without recording its keys in lastBatch
}

const keySlots = 1 << 21

// Begin starts the next batch, while so many earlier ones are open.
func (p *Planner[T]) Begin(open int) {
	p.batch++
	p.oldest = p.batch - uint64(open)
}

func (p *Planner[T]) isOpen(batch uint64) bool { return batch >= p.oldest }

// Whole plans a batch that is all in hand.
func (p *Planner[T]) Whole(items []Item[T]) Plan[T] { return p.plan(items, true) }

// Part plans the next part of a batch too large to hold. Once one part has had Late rows, all the rest is late.
func (p *Planner[T]) Part(items []Item[T]) Plan[T] { return p.plan(items, false) }

func (p *Planner[T]) plan(items []Item[T], isWhole bool) (plan Plan[T]) {
	if p.lastBatch == nil {
		p.lastBatch = make([]uint16, keySlots)
	}
	for _, item := range items {
		number := item.To.RowLayout().Group
		missing := number + 1 - len(p.groups)
		if missing > 0 {
			p.groups = append(p.groups, make([]group[T], missing)...)
		}
		g := &p.groups[number]
		if len(g.items) == 0 {
			p.touched = append(p.touched, number)
		}
		g.items = append(g.items, item)
	}
	for _, i := range p.touched {
		g := &p.groups[i]
		p.planGroup(&plan, g, isWhole)
		clear(g.items)
		g.items = g.items[:0]
	}
	p.touched = p.touched[:0]
	return plan
}

// planGroup adds one group's items to the plan. Only a whole batch has its keys recorded, since a large one would fill every slot.
func (p *Planner[T]) planGroup(plan *Plan[T], g *group[T], isWhole bool) {
	if g.latest.any != p.batch {
		g.earlier = g.latest
		g.latest.any = p.batch
	}
	table := g.items[0].To
	layout := table.RowLayout()
	mutates := slices.ContainsFunc(g.items, func(item Item[T]) bool { return item.Op != binlog.Insert })
	if mutates {
		g.latest.mutated = p.batch
	}
	// Inserts commute with inserts, or else one fails.
	onlyInserts := !mutates && !p.isOpen(g.earlier.mutated) && !layout.Linked && !insertsInOrder(table)
	independent := !p.isOpen(g.earlier.any) || onlyInserts
	earlyItems := len(g.items)
	if !independent {
		earlyItems = independentPrefix(g.items)
	}
	preventsCompaction := func(item Item[T]) bool { return item.To != table || !item.Full() }
	if !layout.Reorderable || slices.ContainsFunc(g.items, preventsCompaction) || !compact(&p.compactor, g.items) {
		g.latest.unkeyed = p.batch
		plan.Early = append(plan.Early, InOrder(g.items[:earlyItems])...)
		plan.Late = append(plan.Late, InOrder(g.items[earlyItems:])...)
		return
	}
	if !isWhole {
		g.latest.unkeyed = p.batch
	}
	where := allLate
	if !independent && isWhole && !p.isOpen(g.earlier.unkeyed) {
		where = byKey
	} else if earlyItems == len(g.items) {
		where = allEarly
	}
	p.addCompacted(plan, g.items, where)
	if isWhole {
		p.recordKeys(p.keys)
	}
}

// independentPrefix counts the leading items that the source's clock lets go early.
// A search for a row without a key would lock every row that it passes, so that never does.
func independentPrefix[T Table](items []Item[T]) int {
	for i, item := range items {
		if !item.Independent || item.Op != binlog.Insert && !item.To.RowLayout().HasKey(item.Before) || insertsInOrder(item.To) {
			return i
		}
	}
	return len(items)
}

// insertsInOrder reports whether even a table's inserts must wait for earlier batches. A sequence has one row, which each overwrites.
// Rows without a key are read back by counting their twins, and no other batch may add one meanwhile.
func insertsInOrder[T Table](t T) bool {
	layout := t.RowLayout()
	return layout.IsSequence || layout.KeyColumns == nil && t.NeedsProof()
}

// placement says which of a table's compacted writes may go early.
type placement uint8

const (
	allEarly placement = iota
	allLate
	byKey // those whose keys no open batch touches
)

// addCompacted adds the compactor's writes to the plan, and leaves their keys in p.keys.
func (p *Planner[T]) addCompacted(plan *Plan[T], items []Item[T], where placement) {
	run := Run[T]{Table: items[0].To, Compacted: true}
	changes := 0
	for _, item := range items {
		run.Flags |= item.Flags & binlog.NoCheckConstraints // The other flags are about foreign keys.
		changes += item.Count
	}
	early := make([]binlog.Row, 0, len(p.compactor.entries))
	var late []binlog.Row
	p.keys = p.keys[:0]
	// A late delete may free a unique value for an insert in a way that the bytes do not show.
	mayFreeValueLate := false
	for phase := range phases {
		earlyFrom := len(early)
		lateFrom := len(late)
		allWait := where == allLate || mayFreeValueLate && phase != updates && p.compactor.table.LooseUnique
		p.compactor.writes(phase, func(w write) {
			from := len(p.keys)
			p.keys = p.compactor.appendKeys(p.keys, w)
			if allWait || where == byKey && p.mustWait(p.keys[from:]) {
				late = append(late, w.Row)
			} else {
				early = append(early, w.Row)
			}
		})
		if phase != updates && len(late) > lateFrom {
			mayFreeValueLate = true
		}
		run.Op = phaseOps[phase]
		plan.Early = appendRun(plan.Early, run, early[earlyFrom:])
		plan.Late = appendRun(plan.Late, run, late[lateFrom:])
	}
	plan.Compacted += max(changes-len(early)-len(late), 0)
}

// appendRun appends a copy of run with the given rows, unless there are none.
func appendRun[T Table](runs []Run[T], run Run[T], rows []binlog.Row) []Run[T] {
	if len(rows) == 0 {
		return runs
	}
	run.Rows = rows
	return append(runs, run)
}

// mustWait reports whether an open batch touches any of a write's keys. If so, the later writes
// of this batch that share a key with this one have to wait too.
func (p *Planner[T]) mustWait(keys []uint64) bool {
	for _, key := range keys {
		age := uint16(p.batch) - p.lastBatch[key%keySlots]
		if uint64(age) <= p.batch-p.oldest {
			p.recordKeys(keys)
			return true
		}
	}
	return false
}

func (p *Planner[T]) recordKeys(keys []uint64) {
	for _, key := range keys {
		p.lastBatch[key%keySlots] = uint16(p.batch)
	}
}
