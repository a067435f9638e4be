package doctor

import (
	"fmt"

	"github.com/truelag/truelag/internal/status"
)

// discoveryFindings reports why truelag may not be watching every server.
func discoveryFindings(d status.Discovery) (found []Finding) {
	if errors := d.Errors(); len(errors) > 0 {
		found = oneFinding(Warning, "discovery_failing", "discovery fails, so a new server may not be watched",
			"Remove the cause. Until then, truelag keeps the last good list.", firstFew(errors)...)
	} else if d.Incomplete != "" {
		found = oneFinding(Warning, "discovery_incomplete", "no server is watched",
			"Check `discover.files`, `discover.dns` and `discover.allow`.", d.Incomplete)
	}
	// Servers that have the same fix share a finding.
	var fixes []status.Unwatched
	evidence := map[status.Unwatched][]string{}
	for _, u := range d.Unwatched {
		fix := status.Unwatched{Reason: u.Reason, Fix: u.Fix}
		if evidence[fix] == nil {
			fixes = append(fixes, fix)
		}
		evidence[fix] = append(evidence[fix], u.What)
	}
	for _, fix := range fixes {
		found = append(found, unwatchedFinding(fix.Reason, "To mend it, "+fix.Fix, firstFew(evidence[fix])))
	}
	return found
}

// unwatchedFinding gives only a note if the server may have been left out on purpose.
func unwatchedFinding(reason status.UnwatchedReason, advice string, evidence []string) Finding {
	switch reason {
	case status.NotListed:
		return newFinding(Note, "replica_not_listed", "a replica is not in the config", advice, evidence...)
	case status.NotAllowed:
		return newFinding(Note, "server_not_allowed", "a server is outside `allow`, so truelag does not log in to it", advice, evidence...)
	}
	return newFinding(Warning, "server_not_watched", "discovery has heard of a server that it cannot watch", advice, evidence...)
}

// firstFew returns a copy of the first few lines, and says how many more there are.
func firstFew(lines []string) []string {
	const maxLines = 10
	few := append([]string{}, lines[:min(len(lines), maxLines)]...)
	if len(lines) > maxLines {
		few = append(few, fmt.Sprintf("and %d more; `truelag check` lists them all", len(lines)-maxLines))
	}
	return few
}
