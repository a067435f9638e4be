package position

import (
	"cmp"
	"slices"
	"sort"
)

// interval is an inclusive range of sequence numbers.
type interval struct{ first, last uint64 }

// intervals are sorted, and neither overlap nor touch.
type intervals []interval

// merged sorts intervals and joins those that overlap or touch. It works in place.
func merged(s intervals) intervals {
	slices.SortFunc(s, func(a, b interval) int { return cmp.Compare(a.first, b.first) })
	out := s[:0]
	for _, r := range s {
		n := len(out)
		if n > 0 && r.first-1 <= out[n-1].last {
			out[n-1].last = max(out[n-1].last, r.last)
		} else {
			out = append(out, r)
		}
	}
	return out
}

func (s intervals) last() uint64 { return s[len(s)-1].last }

// covers reports whether s holds every number of r.
func (s intervals) covers(r interval) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].last >= r.last })
	return i < len(s) && s[i].first <= r.first
}

func (s intervals) contains(o intervals) bool {
	if slices.Equal(s, o) {
		return true
	}
	for _, r := range o {
		if !s.covers(r) {
			return false
		}
	}
	return true
}

// minus returns the numbers of s that o lacks.
func (s intervals) minus(o intervals) intervals {
	if len(o) == 0 {
		return s
	}
	var out intervals
next:
	for _, r := range s {
		for ; len(o) > 0 && o[0].first <= r.last; o = o[1:] {
			if o[0].last < r.first {
				continue
			}
			if o[0].first > r.first {
				out = append(out, interval{r.first, o[0].first - 1})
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
