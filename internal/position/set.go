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
	streams []streamSet // The entries are sorted by stream, and none is empty.
}

// streamSet is the part of a Set that belongs to one stream.
type streamSet struct {
	stream    Stream
	intervals intervals
	server    uint32 // On MariaDB, this is the server_id that wrote the highest number.
}

func (s Set) find(stream Stream) (int, bool) {
	return slices.BinarySearchFunc(s.streams, stream, func(r streamSet, t Stream) int { return r.stream.compare(t) })
}

// IsEmpty reports whether s holds no transaction.
func (s Set) IsEmpty() bool { return len(s.streams) == 0 }

// IsMariaDB reports whether s is a MariaDB position. An empty set is of neither flavour.
func (s Set) IsMariaDB() bool { return len(s.streams) > 0 && s.streams[0].stream.MariaDB }

// Has reports whether s holds g.
func (s Set) Has(g GTID) bool {
	have, _ := s.seek(g.Stream)
	return have.covers(interval{g.Seq, g.Seq})
}

// seek returns the intervals of a stream, and the part of s that sorts after that stream. Sets that are compared
// mostly have the same streams, so a walk through both seldom has to search.
func (s Set) seek(stream Stream) (intervals, Set) {
	if len(s.streams) > 0 && s.streams[0].stream == stream {
		return s.streams[0].intervals, Set{s.streams[1:]}
	}
	i, found := s.find(stream)
	if !found {
		return nil, Set{s.streams[i:]}
	}
	return s.streams[i].intervals, Set{s.streams[i+1:]}
}

// Contains reports whether s holds all of o.
func (s Set) Contains(o Set) bool {
	for i := range o.streams {
		var have intervals
		have, s = s.seek(o.streams[i].stream)
		if !have.contains(o.streams[i].intervals) {
			return false
		}
	}
	return true
}

// Equal reports whether s and o hold the same transactions.
func (s Set) Equal(o Set) bool {
	return slices.EqualFunc(s.streams, o.streams, func(a, b streamSet) bool {
		return a.stream == b.stream && slices.Equal(a.intervals, b.intervals)
	})
}

// Minus returns what s holds and o lacks.
func (s Set) Minus(o Set) Set {
	if o.IsEmpty() {
		return s
	}
	var out Set
	for _, r := range s.streams {
		var theirs intervals
		theirs, o = o.seek(r.stream)
		r.intervals = r.intervals.minus(theirs)
		if len(r.intervals) > 0 {
			out.streams = append(out.streams, r)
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
	return newSet(slices.Concat(s.streams, o.streams))
}

// newSet sorts the entries and joins those of one stream. It does not write to their intervals, which other sets may share.
func newSet(streams []streamSet) Set {
	slices.SortStableFunc(streams, func(a, b streamSet) int { return a.stream.compare(b.stream) })
	out := streams[:0]
	for len(streams) > 0 {
		count := 1
		for count < len(streams) && streams[count].stream == streams[0].stream {
			count++
		}
		out = append(out, join(streams[:count]))
		streams = streams[count:]
	}
	return Set{out}
}

// join returns the union of entries that belong to the same stream.
func join(entries []streamSet) streamSet {
	if len(entries) == 1 {
		return entries[0]
	}
	joined := streamSet{stream: entries[0].stream}
	var highest uint64
	for _, entry := range entries {
		joined.intervals = append(joined.intervals, entry.intervals...)
		if entry.intervals.last() > highest {
			highest = entry.intervals.last()
			joined.server = entry.server
		}
	}
	joined.intervals = merged(joined.intervals)
	return joined
}

// Only returns the part of s in the streams that keep accepts.
func (s Set) Only(keep func(Stream) bool) Set {
	unwanted := func(r streamSet) bool { return !keep(r.stream) }
	switch {
	case !slices.ContainsFunc(s.streams, unwanted):
		return s
	case len(s.streams) == 1:
		return Set{}
	}
	return Set{slices.DeleteFunc(slices.Clone(s.streams), unwanted)}
}

// Count returns the number of transactions in s. On MariaDB, where numbers can be skipped, it is an upper bound.
func (s Set) Count() uint64 {
	var n uint64
	for _, r := range s.streams {
		for _, in := range r.intervals {
			n += in.last - in.first + 1
		}
	}
	return n
}

// Streams returns the number of UUIDs and tags, or of domains, in s.
func (s Set) Streams() int { return len(s.streams) }

// Ranges yields the first and last transaction of each unbroken range, in order.
func (s Set) Ranges() iter.Seq2[GTID, GTID] {
	return func(yield func(first, last GTID) bool) {
		for _, r := range s.streams {
			for _, in := range r.intervals {
				if !yield(GTID{r.stream, in.first, r.server}, GTID{r.stream, in.last, r.server}) {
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
	return GTID{stream, s.streams[i].intervals.last(), s.streams[i].server}
}

// String formats s as its server does. MariaDB's format has only the highest number of each domain.
func (s Set) String() string {
	var b []byte
	for i, r := range s.streams {
		sameUUID := i > 0 && !r.stream.MariaDB && s.streams[i-1].stream.UUID == r.stream.UUID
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
			b = append(b, ':')
			b = append(b, r.stream.Tag...)
		}
		for _, in := range r.intervals {
			b = append(b, ':')
			b = strconv.AppendUint(b, in.first, 10)
			if in.last > in.first {
				b = append(b, '-')
				b = strconv.AppendUint(b, in.last, 10)
			}
		}
	}
	return string(b)
}
