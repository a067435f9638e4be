package position

import "slices"

// Builder collects transactions one at a time. Adding the next number of a stream does not allocate.
type Builder struct {
	set Set
	run int // the last that was added to, and most often the next
}

// NewBuilder returns a Builder that starts with the transactions of s.
func NewBuilder(s Set) *Builder { return &Builder{set: s.clone()} }

// Add records g. On MariaDB that covers every earlier number of its domain too.
func (b *Builder) Add(g GTID) {
	if g.IsZero() {
		return
	}
	added := span{g.Seq, g.Seq}
	if g.MariaDB {
		added.first = 1
	}
	if b.run >= len(b.set.runs) || b.set.runs[b.run].stream != g.Stream {
		var found bool
		if b.run, found = b.set.find(g.Stream); !found {
			b.set.runs = slices.Insert(b.set.runs, b.run, run{g.Stream, spans{added}, g.Server})
			return
		}
	}
	r := &b.set.runs[b.run]
	last := r.spans.last()
	if g.Seq >= last {
		r.server = g.Server
	}
	if g.Seq == last+1 {
		r.spans[len(r.spans)-1].last++
	} else {
		r.spans = merged(append(r.spans, added))
	}
}

// Has reports whether g has been added.
func (b *Builder) Has(g GTID) bool { return b.set.Has(g) }

// Set returns a copy of what has been added so far.
func (b *Builder) Set() Set { return b.set.clone() }

func (s Set) clone() Set {
	runs := slices.Clone(s.runs)
	for i := range runs {
		runs[i].spans = slices.Clone(runs[i].spans)
	}
	return Set{runs}
}
