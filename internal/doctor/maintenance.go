package doctor

import (
	"slices"

	"github.com/truelag/truelag/internal/status"
)

// dataAtRisk lists the findings that keep their severity in a maintenance, because they will not end with it.
var dataAtRisk = []string{"binlog_headroom", "diverged", "errant_transactions", "lost_transactions", "unsent_transactions"}

// noteMaintenance turns the findings that a maintenance explains into notes. Otherwise the doctor would urge an operator
// to start a replica in the middle of its backup.
func noteMaintenance(t *status.Topology, found []Finding) {
	type subject struct{ server, channel string }
	notes := map[subject]string{}
	for i := range t.Servers {
		s := &t.Servers[i]
		if s.Maintenance != nil {
			notes[subject{server: s.Name}] = s.Maintenance.String()
		}
	}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		if r.AffectedByMaintenance() {
			notes[subject{r.Server, r.Channel}] = r.MaintenanceNote()
		}
	}
	for i := range found {
		f := &found[i]
		note, ok := notes[subject{f.Server, f.Channel}]
		if !ok || slices.Contains(dataAtRisk, f.Code) {
			continue
		}
		f.Severity = Note
		f.Evidence = append([]string{"It is " + note + "."}, f.Evidence...)
		f.Advice = "Wait for the maintenance to end. If this remains: " + f.Advice
	}
}
