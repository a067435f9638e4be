package doctor

import (
	"cmp"

	"github.com/truelag/truelag/internal/status"
)

// serverProblems reports what hinders truelag's own queries on servers that are up.
func serverProblems(t *status.Topology) (found []Finding) {
	for _, s := range t.Servers {
		for _, problem := range s.Problems {
			f := problemFinding(problem)
			f.Server = s.Name
			found = append(found, f)
		}
	}
	return found
}

func problemFinding(p status.Problem) Finding {
	advice := "To mend it, " + cmp.Or(p.Fix, "start with `truelag check`, which tests each of truelag's queries")
	switch p.Kind {
	case status.FewConnections:
		return newFinding(Note, "few_connections", "truelag's account has a low limit on connections", advice, p.What)
	case status.RetentionUnknown:
		return newFinding(Note, "retention_unknown", "truelag cannot tell how long it keeps its binlog", advice, p.What)
	case status.BinlogUnreadable:
		return newFinding(Note, "binlog_unreadable", "truelag cannot read its binlog, to date what a replica lacks", advice, p.What)
	}
	return newFinding(Warning, "query_fails", "one of truelag's queries fails on it", advice, p.What)
}

func heartbeatAdvice(t *status.Topology) string {
	if t.Configured.HeartbeatWrite {
		return "truelag itself is to write it. Check that `truelag run` is running, and that the origin is writable. " +
			"`truelag check` tests the grants and the account's limits."
	}
	return "Restart pt-heartbeat on the origin, or set `heartbeat: {write: true}`."
}
