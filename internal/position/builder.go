package position

import "slices"

// Builder collects transactions one at a time. Adding the next number of a stream does not allocate.
type Builder struct{ set Set }

// NewBuilder returns a Builder that starts with the transactions of s.
func NewBuilder(s Set) *Builder { return &Builder{s.clone()} }

// Add records g. On MariaDB that covers every earlier number of its domain too.
func (b *Builder) Add(g GTID) {
	if g.IsZero() {
		return
	}
	added := span{g.Seq, g.Seq}
	if g.MariaDB {
		added.first = 1
	}
	i, ok := b.set.find(g.Stream)
	if !ok {
		b.set.runs = slices.Insert(b.set.runs, i, run{g.Stream, spans{added}, g.Server})
		return
	}
	r := &b.set.runs[i]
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
