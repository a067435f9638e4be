package batch

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Plan is how to write a batch. Early, then Late, gives the source's result.
// Early gives the same result whether it is written before or after the earlier batches that are still open.
//
// Keys are compared as bytes, so two values that only a collation makes equal can both go early.
// That cannot change a result: the second write fails or waits, and its worker does it again in turn.
type Plan struct {
	Early, Late []Run
	// Compacted is the number of row changes that need no write.
	Compacted int
}

// Planner plans batches in their order, and remembers what each touches.
type Planner struct {
	batch, oldest uint64 // the number of the present batch, and of the oldest open one

	// stamps holds, for each key's hash, the low bits of the last batch that touched it.
	// Keys that share a slot, and a very old stamp that looks recent, only make a row wait needlessly.
	stamps []uint16
	groups []group

	touched   []int // groups with items, in order of appearance
	keys      []uint64
	compactor compactor
}

// group is what is known of one schema group.
type group struct {
	items []Item
	// The last batch that used it in each way: before the present one, and with it.
	earlier, latest usage
}

type usage struct {
	any     uint64
	mutated uint64 // updated or deleted rows
	unkeyed uint64 // without leaving stamps
}

const stampSlots = 1 << 21

// Begin starts the next batch, while so many earlier ones are open.
func (p *Planner) Begin(open int) {
	p.batch++
	p.oldest = p.batch - uint64(open)
}

func (p *Planner) isOpen(batch uint64) bool { return batch >= p.oldest }

// Whole plans a batch that is all in hand.
func (p *Planner) Whole(items []Item) Plan { return p.plan(items, true) }

// Part plans the next part of a batch too large to hold. Once one part has had Late rows, all the rest is late.
func (p *Planner) Part(items []Item) Plan { return p.plan(items, false) }

func (p *Planner) plan(items []Item, stamped bool) (plan Plan) {
	if p.stamps == nil {
		p.stamps = make([]uint16, stampSlots)
	}
	for _, item := range items {
		if missing := item.To.Group + 1 - len(p.groups); missing > 0 {
			p.groups = append(p.groups, make([]group, missing)...)
		}
		g := &p.groups[item.To.Group]
		if len(g.items) == 0 {
			p.touched = append(p.touched, item.To.Group)
		}
		g.items = append(g.items, item)
	}
	for _, i := range p.touched {
		g := &p.groups[i]
		p.planGroup(&plan, g, stamped)
		clear(g.items)
		g.items = g.items[:0]
	}
	p.touched = p.touched[:0]
	return plan
}

func (p *Planner) planGroup(plan *Plan, g *group, stamped bool) {
	if g.latest.any != p.batch {
		g.earlier, g.latest.any = g.latest, p.batch
	}
	table := g.items[0].To
	mutates := slices.ContainsFunc(g.items, func(item Item) bool { return item.Op != binlog.Insert })
	if mutates {
		g.latest.mutated = p.batch
	}
	// Inserts commute with inserts, or else one fails.
	independent := !p.isOpen(g.earlier.any) || !mutates && !p.isOpen(g.earlier.mutated) && !table.Linked && !insertsInOrder(table)
	free := len(g.items)
	if !independent {
		free = freePrefix(g.items)
	}
	reorderable := table.Reorderable && !slices.ContainsFunc(g.items, func(item Item) bool { return item.To != table || !item.Full() })
	if !reorderable || !p.compactor.compact(g.items) {
		g.latest.unkeyed = p.batch
		plan.Early, plan.Late = append(plan.Early, InOrder(g.items[:free])...), append(plan.Late, InOrder(g.items[free:])...)
		return
	}
	if !stamped {
		g.latest.unkeyed = p.batch
	}
	way := allLate
	if !independent && stamped && !p.isOpen(g.earlier.unkeyed) {
		way = byKey
	} else if free == len(g.items) {
		way = allEarly
	}
	p.addCompacted(plan, g.items, way, stamped)
}

// freePrefix counts the leading items that the source's clock lets go early.
// A search for a row without a key would lock every row that it passes, so that never does.
func freePrefix(items []Item) int {
	for i, item := range items {
		if !item.Free || item.Op != binlog.Insert && !item.To.HasKey(item.Before) || insertsInOrder(item.To) {
			return i
		}
	}
	return len(items)
}

// insertsInOrder reports whether even a table's inserts must wait for earlier batches. A sequence has one row, which each overwrites.
// Rows without a key are read back by counting their twins, and no other batch may add one meanwhile.
func insertsInOrder(t *schema.Table) bool {
	return t.Type == "SEQUENCE" || t.KeyColumns == nil && t.NeedsProof()
}

type placing uint8

const (
	allEarly placing = iota
	allLate
	byKey
)

// addCompacted adds the compactor's writes to the plan.
func (p *Planner) addCompacted(plan *Plan, items []Item, way placing, stamped bool) {
	run, changes := Run{Table: items[0].To, Compacted: true}, 0
	for _, item := range items {
		run.Flags |= item.Flags & binlog.NoCheckConstraints // the other flags are about foreign keys
		changes += item.Count
	}
	early, late := make([]binlog.Row, 0, len(p.compactor.entries)), []binlog.Row(nil)
	p.keys = p.keys[:0]
	freesLate := false
	for phase := range phases {
		earlyFrom, lateFrom := len(early), len(late)
		// A delete that waits may free a value for an insert in a way that bytes do not show.
		follows := freesLate && phase != updates && run.Table.LooseUnique
		p.compactor.writes(phase, func(w write) {
			from := len(p.keys)
			p.keys = p.compactor.appendKeys(p.keys, w)
			if way == allLate || follows || way == byKey && p.mustWait(p.keys[from:]) {
				late = append(late, w.Row)
			} else {
				early = append(early, w.Row)
			}
		})
		run.Op, freesLate = phaseOps[phase], freesLate || phase != updates && len(late) > lateFrom
		if run.Rows = early[earlyFrom:]; len(run.Rows) > 0 {
			plan.Early = append(plan.Early, run)
		}
		if run.Rows = late[lateFrom:]; len(run.Rows) > 0 {
			plan.Late = append(plan.Late, run)
		}
	}
	plan.Compacted += max(changes-len(early)-len(late), 0)
	if stamped {
		p.stamp(p.keys)
	}
}

// mustWait reports whether an open batch touches any of a write's keys. If so, the later writes
// of this batch that share a key with this one have to wait too.
func (p *Planner) mustWait(keys []uint64) bool {
	for _, key := range keys {
		if age := uint16(p.batch) - p.stamps[key%stampSlots]; uint64(age) <= p.batch-p.oldest {
			p.stamp(keys)
			return true
		}
	}
	return false
}

func (p *Planner) stamp(keys []uint64) {
	for _, key := range keys {
		p.stamps[key%stampSlots] = uint16(p.batch)
	}
}
