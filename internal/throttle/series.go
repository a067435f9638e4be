package throttle

import (
	"sort"
	"time"
)

// point says that a server had written, or a replica had applied, this much of a binlog by a time.
type point struct {
	at           time.Time
	bytes        float64
	transactions float64 // This is 0 without MySQL's GTIDs.
	perSecond    float64 // This is the rate in bytes just before the point.
}

// series is the recent points of one count, oldest first. The count rises from each point to the next.
type series []point

// maxPoints is about how many points a series has at most, however long its span is.
const maxPoints = 300

// add appends a point. Of the points that are older than span, it keeps only the newest.
func (s *series) add(p point, span time.Duration) {
	points := *s
	if n := len(points); n > 2 && points[n-1].at.Sub(points[n-2].at) < span/maxPoints {
		points = points[:n-1]
	}
	points = append(points, p)
	*s = points[points.indexAt(p.at.Add(-span)):]
}

// indexAt finds the last point that is no later than a time, or else the first point.
func (s series) indexAt(t time.Time) int {
	firstAfter := sort.Search(len(s), func(i int) bool { return s[i].at.After(t) })
	return max(0, firstAfter-1)
}

func (s series) last() point { return s[len(s)-1] }

// rateUpTo returns the bytes a second up to a new point. It looks back at least as far as span, if the series is that long.
func (s series) rateUpTo(p point, span time.Duration) float64 {
	if len(s) == 0 {
		return 0
	}
	from := s[s.indexAt(p.at.Add(-span))]
	if !p.at.After(from.at) {
		return 0
	}
	return (p.bytes - from.bytes) / p.at.Sub(from.at).Seconds()
}
