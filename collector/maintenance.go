package collector

import "github.com/truelag/truelag/internal/status"

var (
	inMaintenance       = perServer.gauge("maintenance", "1 while the server or pipeline is in maintenance, which includes its time to catch up.")
	upstreamMaintenance = perReplica.gauge("upstream_maintenance", "1 while the replica is behind because of the maintenance of a server above it.")
)

// collectMaintenance also sends the zeros. The alert rules bridge gaps in a series, so only a 0 tells them that it is over.
func collectMaintenance(out emitter, t *status.Topology) {
	for i := range t.Servers {
		s := &t.Servers[i]
		out.withLabels(s.Name).withUserLabels(s.Labels).sendBool(inMaintenance, s.Maintenance != nil)
	}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		forServer := out.withLabels(r.Server).withUserLabels(r.Labels)
		forServer.withLabels(r.Channel).sendBool(upstreamMaintenance, r.UpstreamMaintenance != "")
		if r.Kind == status.KindPipeline {
			forServer.sendBool(inMaintenance, r.Maintenance != nil)
		}
	}
}
