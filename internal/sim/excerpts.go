package sim

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// maxExcerpt is the most transactions in an excerpt. It is small, so that replicas often move past its end.
const maxExcerpt = 4

// readExcerpts answers the tracker's requests for excerpts of binlogs, as remote.ReadExcerpt does.
func (w *world) readExcerpts() {
	if !w.mayReadBinlogs {
		return
	}
	for _, s := range w.servers {
		if !s.listed || !s.alive || s.hidden {
			continue
		}
		request, isDue := w.tracker.NextExcerpt(s.name, w.now)
		if isDue {
			w.tracker.ObserveExcerpt(request, s.excerpt(request.ExcerptQuery, 1+w.random.IntN(maxExcerpt)), w.now)
		}
	}
}

func (s *server) excerpt(q reading.ExcerptQuery, length int) (answer reading.Excerpt) {
	switch {
	case !q.Have.Known:
		answer.Purged = !slices.ContainsFunc(s.binlog, func(e entry) bool { return e.end == q.File })
	case !s.mariadb:
		answer.Purged = !q.GTIDs.Contains(s.purged)
	}
	for _, e := range s.binlog {
		if e.transaction == nil || len(answer.Commits) == length {
			continue
		}
		c := reading.Commit{GTID: e.loggedAs, End: e.end, ServerID: e.writer.id, Second: e.loggedAt.Truncate(time.Second)}
		if !s.mariadb && s.hasGTIDs {
			c.Logged, c.Original = e.at, e.loggedAt
		}
		if len(answer.Commits) > 0 || q.Lacks(c) {
			answer.Commits = append(answer.Commits, c)
		}
	}
	if len(answer.Commits) == 0 && !q.Have.Known {
		answer.EmptyUpTo = s.binlogEnd()
	}
	return answer
}
