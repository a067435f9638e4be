package position

import (
	"cmp"
	"slices"
	"sort"
)

// span is an inclusive range of sequence numbers.
type span struct{ first, last uint64 }

// spans are sorted, and neither overlap nor touch.
type spans []span

// merged brings ranges in any order into that form, in place.
func merged(s spans) spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	out := s[:0]
	for _, r := range s {
		if n := len(out); n > 0 && r.first-1 <= out[n-1].last {
			out[n-1].last = max(out[n-1].last, r.last)
		} else {
			out = append(out, r)
		}
	}
	return out
}

func (s spans) last() uint64 { return s[len(s)-1].last }

func (s spans) covers(r span) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].last >= r.last })
	return i < len(s) && s[i].first <= r.first
}

func (s spans) contains(o spans) bool {
	return slices.Equal(s, o) || !slices.ContainsFunc(o, func(r span) bool { return !s.covers(r) })
}

func (s spans) minus(o spans) spans {
	if len(o) == 0 {
		return s
	}
	var out spans
next:
	for _, r := range s {
		for ; len(o) > 0 && o[0].first <= r.last; o = o[1:] {
			if o[0].last < r.first {
				continue
			}
			if o[0].first > r.first {
				out = append(out, span{r.first, o[0].first - 1})
			}
			if o[0].last >= r.last {
				continue next
			}
			r.first = o[0].last + 1
		}
		out = append(out, r)
	}
	return out
}
