package collector

import "github.com/truelag/truelag/internal/status"

var (
	galeraPrimary = perServer.gauge("galera_primary", "1 if the Galera node is in the primary component.")
	galeraSize    = perServer.gauge("galera_cluster_size", "Nodes in the Galera node's component.")
	galeraQueue   = perServer.gauge("galera_receive_queue", "Transactions that wait for the Galera node's appliers.")
	galeraSent    = perServer.counter("galera_flow_control_sent_total", "Times that the Galera node has paused its cluster.")
	galeraPaused  = perServer.counter("galera_flow_control_paused_seconds_total", "Time for which writes on the Galera node were paused, by any node.")

	semiSyncActive = perServer.gauge("semi_sync_active",
		"1 if commits wait for a replica, and 0 after a fallback to asynchronous. There is no series if semi-sync is switched off.")
	semiSyncReplicas       = perServer.gauge("semi_sync_replicas", "Connected replicas that acknowledge commits.")
	semiSyncFallbacks      = perServer.counter("semi_sync_fallbacks_total", "Times that semi-sync has fallen back to asynchronous.")
	semiSyncUnacknowledged = perServer.counter("semi_sync_unacknowledged_transactions_total", "Commits that no replica acknowledged.")
)

func collectGalera(out emitter, s *status.Server) {
	if g := s.Galera; g != nil {
		out.sendBool(galeraPrimary, g.Primary)
		out.send(galeraSize, float64(g.Size))
		out.send(galeraQueue, float64(g.ReceiveQueue))
		out.send(galeraSent, float64(g.PausesSent))
		out.send(galeraPaused, float64(g.Paused))
	}
}

func collectSemiSync(out emitter, s *status.Server) {
	if state, ok := s.SemiSync.Get(); ok {
		out.sendBool(semiSyncActive, state.Active)
		out.send(semiSyncReplicas, float64(state.Replicas))
		out.send(semiSyncFallbacks, float64(state.Fallbacks))
		out.send(semiSyncUnacknowledged, float64(state.Unacknowledged))
	}
}
