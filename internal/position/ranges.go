package position

// Range is an unbroken run of transactions: those of Last's stream from the number First up to Last.
type Range struct {
	First uint64
	Last  GTID
}

// SetOf is the inverse of Set.Ranges. Unlike a set's text, ranges keep all that a MariaDB set holds. Empty ranges are left out.
func SetOf(ranges []Range) Set {
	var streams []streamSet
	for _, r := range ranges {
		if r.First > 0 && r.First <= r.Last.Seq {
			streams = append(streams, streamSet{r.Last.Stream, intervals{{r.First, r.Last.Seq}}, r.Last.Server})
		}
	}
	return newSet(streams)
}
