package collector

import "github.com/truelag/truelag/internal/status"

var (
	perServer = scope{"topology", "server"}

	serverUp       = perServer.gauge("server_up", "1 if the server's latest reading is still good.")
	serverInfo     = perServer.gauge("server_info", "What the server is, as last seen. Always 1.", "flavor", "version", "role")
	serverSamples  = perServer.counter("server_samples_total", "Status readings taken.")
	threadsRunning = perServer.gauge("server_threads_running", "The server's Threads_running.")

	perTopology = scope{"topology"}

	alertLag       = perTopology.gauge("alert_lag_seconds", "The topology's alert_lag. There is no series if it has none.")
	heartbeatStale = perTopology.gauge("heartbeat_stale", "1 if the heartbeat has stopped on the origin itself.")
	throttleChecks = perTopology.counter("throttle_checks_total", "Throttle checks, by answer.", "result")
)

func collectServer(out emitter, s *status.Server) {
	out.sendBool(serverUp, s.Up)
	out.send(serverSamples, float64(s.Samples))
	sendIfKnown(out, threadsRunning, s.ThreadsRunning)
	collectGalera(out, s)
	collectSemiSync(out, s)
	if s.Lost.Value > 0 {
		// A promoted server has no channel, so its series gets an empty channel label.
		sendIfKnown(out.withLabels(""), lost, s.Lost)
	}
	if s.Role != status.RoleUnknown {
		out.send(serverInfo, 1, s.Flavor, s.Version, string(s.Role))
	}
}

func collectTopology(out emitter, t status.Topology) {
	sendIfKnown(out, alertLag, t.AlertLag)
	if stale, ok := t.HeartbeatStale.Get(); ok {
		out.sendBool(heartbeatStale, stale)
	}
	for _, result := range status.AllThrottleResults {
		out.send(throttleChecks, float64(t.Throttle.Checks[result]), result.String())
	}
}
