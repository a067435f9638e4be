package position

import "slices"

// Builder collects transactions one at a time. Adding the next number of a stream does not allocate.
type Builder struct {
	set    Set
	recent int // This indexes the stream that was last added to, which is most often the next one too.
}

// NewBuilder returns a Builder that starts with the transactions of s.
func NewBuilder(s Set) *Builder { return &Builder{set: s.clone()} }

// Add records g. On MariaDB that covers every earlier number of its domain too.
func (b *Builder) Add(g GTID) {
	if g.IsZero() {
		return
	}
	added := interval{g.Seq, g.Seq}
	if g.MariaDB {
		added.first = 1
	}
	if b.recent >= len(b.set.streams) || b.set.streams[b.recent].stream != g.Stream {
		index, found := b.set.find(g.Stream)
		b.recent = index
		if !found {
			b.set.streams = slices.Insert(b.set.streams, index, streamSet{g.Stream, intervals{added}, g.Server})
			return
		}
	}
	r := &b.set.streams[b.recent]
	last := r.intervals.last()
	if g.Seq >= last {
		r.server = g.Server
	}
	if g.Seq == last+1 {
		r.intervals[len(r.intervals)-1].last++
	} else {
		r.intervals = merged(append(r.intervals, added))
	}
}

// Pass moves a reader's position past g. It differs from Add only on MariaDB. Without gtid_strict_mode, the numbers
// of a domain can go back, and reading resumes after the last transaction, which need not be the highest.
func (b *Builder) Pass(g GTID) {
	if g.MariaDB && b.Has(g) {
		index, _ := b.set.find(g.Stream)
		b.set.streams = slices.Delete(b.set.streams, index, index+1)
	}
	b.Add(g)
}

// Has reports whether g has been added.
func (b *Builder) Has(g GTID) bool { return b.set.Has(g) }

// Set returns a copy of what has been added so far.
func (b *Builder) Set() Set { return b.set.clone() }

func (s Set) clone() Set {
	streams := slices.Clone(s.streams)
	for i := range streams {
		streams[i].intervals = slices.Clone(streams[i].intervals)
	}
	return Set{streams}
}
