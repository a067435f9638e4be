package collector

import "github.com/truelag/truelag/internal/status"

var (
	discoveredServers = perTopology.gauge("discovered_servers", "Servers that are watched because discovery has found them.", "mechanism")
	discoveryFailing  = perTopology.gauge("discovery_failing", "1 if the latest refresh had an error, so that the last good list is in use.", "mechanism")
	discoveryFailures = perTopology.counter("discovery_failures_total", "Refreshes that had an error.", "mechanism")
	unwatchedServers  = perTopology.gauge("unwatched_servers", "Servers that truelag has heard of, and does not read.", "reason")
)

func collectDiscovery(out emitter, d *status.Discovery) {
	for _, m := range d.Mechanisms {
		out.send(discoveredServers, float64(m.Servers), string(m.Mechanism))
		out.sendBool(discoveryFailing, len(m.Errors) > 0, string(m.Mechanism))
		out.send(discoveryFailures, float64(m.Failures), string(m.Mechanism))
	}
	if d.Refreshes == 0 {
		return
	}
	counts := map[status.UnwatchedReason]int{}
	for _, u := range d.Unwatched {
		counts[u.Reason]++
	}
	for _, reason := range status.AllUnwatchedReasons {
		out.send(unwatchedServers, float64(counts[reason]), string(reason))
	}
}
