package position

import (
	"iter"
	"slices"
	"strconv"
)

// Set is an immutable set of transactions. The zero value is empty.
//
// A MariaDB position, such as 0-1-100, is the set of all numbers up to 100 in domain 0.
type Set struct {
	runs []run // sorted by stream; none is empty
}

type run struct {
	stream Stream
	spans  spans
	server uint32 // MariaDB only: who wrote the highest number
}

func (s Set) find(stream Stream) (int, bool) {
	return slices.BinarySearchFunc(s.runs, stream, func(r run, t Stream) int { return r.stream.compare(t) })
}

// IsEmpty reports whether s holds no transaction.
func (s Set) IsEmpty() bool { return len(s.runs) == 0 }

// IsMariaDB reports whether s is a MariaDB position. An empty set is of neither flavour.
func (s Set) IsMariaDB() bool { return len(s.runs) > 0 && s.runs[0].stream.MariaDB }

// Has reports whether s holds g.
func (s Set) Has(g GTID) bool {
	have, _ := s.seek(g.Stream)
	return have.covers(span{g.Seq, g.Seq})
}

// seek drops the runs before a stream, and returns that stream's spans with the runs after it. Sets that are compared
// mostly have the same streams, so a walk through both seldom has to search.
func (s Set) seek(stream Stream) (spans, Set) {
	i, ok := 0, len(s.runs) > 0 && s.runs[0].stream == stream
	if !ok {
		if i, ok = s.find(stream); !ok {
			return nil, Set{s.runs[i:]}
		}
	}
	return s.runs[i].spans, Set{s.runs[i+1:]}
}

// Contains reports whether s holds all of o.
func (s Set) Contains(o Set) bool {
	for i := range o.runs {
		var have spans
		if have, s = s.seek(o.runs[i].stream); !have.contains(o.runs[i].spans) {
			return false
		}
	}
	return true
}

// Equal reports whether s and o hold the same transactions.
func (s Set) Equal(o Set) bool {
	return slices.EqualFunc(s.runs, o.runs, func(a, b run) bool {
		return a.stream == b.stream && slices.Equal(a.spans, b.spans)
	})
}

// Minus returns what s holds and o lacks.
func (s Set) Minus(o Set) Set {
	if o.IsEmpty() {
		return s
	}
	var out Set
	for _, r := range s.runs {
		var theirs spans
		theirs, o = o.seek(r.stream)
		if r.spans = r.spans.minus(theirs); len(r.spans) > 0 {
			out.runs = append(out.runs, r)
		}
	}
	return out
}

// Intersect returns what both s and o hold.
func (s Set) Intersect(o Set) Set { return s.Minus(s.Minus(o)) }

// Union returns what either s or o holds.
func (s Set) Union(o Set) Set {
	switch {
	case s.Contains(o):
		return s
	case o.Contains(s):
		return o
	}
	return fromRuns(slices.Concat(s.runs, o.runs))
}

// fromRuns sorts runs and joins those of one stream. It does not write to their spans.
func fromRuns(runs []run) Set {
	slices.SortStableFunc(runs, func(a, b run) int { return a.stream.compare(b.stream) })
	out := runs[:0]
	for len(runs) > 0 {
		if len(runs) == 1 || runs[0].stream != runs[1].stream {
			out, runs = append(out, runs[0]), runs[1:]
			continue
		}
		joined, top := run{stream: runs[0].stream}, uint64(0)
		for ; len(runs) > 0 && runs[0].stream == joined.stream; runs = runs[1:] {
			joined.spans = append(joined.spans, runs[0].spans...)
			if last := runs[0].spans.last(); last > top {
				top, joined.server = last, runs[0].server
			}
		}
		joined.spans = merged(joined.spans)
		out = append(out, joined)
	}
	return Set{out}
}

// Only returns the part of s in the streams that keep accepts.
func (s Set) Only(keep func(Stream) bool) Set {
	return Set{slices.DeleteFunc(slices.Clone(s.runs), func(r run) bool { return !keep(r.stream) })}
}

// Count is the number of transactions in s. On MariaDB, where numbers can be skipped, it is an upper bound.
func (s Set) Count() uint64 {
	var n uint64
	for _, r := range s.runs {
		for _, sp := range r.spans {
			n += sp.last - sp.first + 1
		}
	}
	return n
}

// Streams is the number of UUIDs and tags, or of domains, in s.
func (s Set) Streams() int { return len(s.runs) }

// Ranges yields the first and last transaction of each unbroken range, in order.
func (s Set) Ranges() iter.Seq2[GTID, GTID] {
	return func(yield func(first, last GTID) bool) {
		for _, r := range s.runs {
			for _, sp := range r.spans {
				if !yield(GTID{r.stream, sp.first, r.server}, GTID{r.stream, sp.last, r.server}) {
					return
				}
			}
		}
	}
}

// Last returns the highest transaction of a stream, or the zero GTID.
func (s Set) Last(stream Stream) GTID {
	i, ok := s.find(stream)
	if !ok {
		return GTID{}
	}
	return GTID{stream, s.runs[i].spans.last(), s.runs[i].server}
}

// String spells s as its server does. MariaDB's spelling has only the highest number of each domain.
func (s Set) String() string {
	var b []byte
	for i, r := range s.runs {
		sameUUID := i > 0 && !r.stream.MariaDB && s.runs[i-1].stream.UUID == r.stream.UUID
		if i > 0 && !sameUUID {
			b = append(b, ',')
		}
		if r.stream.MariaDB {
			b = s.Last(r.stream).append(b)
			continue
		}
		if !sameUUID {
			b = r.stream.appendUUID(b)
		}
		if r.stream.Tag != "" {
			b = append(append(b, ':'), r.stream.Tag...)
		}
		for _, sp := range r.spans {
			b = strconv.AppendUint(append(b, ':'), sp.first, 10)
			if sp.last > sp.first {
				b = strconv.AppendUint(append(b, '-'), sp.last, 10)
			}
		}
	}
	return string(b)
}
