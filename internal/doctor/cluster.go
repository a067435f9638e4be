package doctor

import (
	"fmt"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

const slowNodeAdvice = "Look in its processlist for a lock or a big transaction, and check its disk and that every table has a primary key. " +
	"More wsrep_slave_threads apply faster."

// explainMember is explainCause for a Galera node or an Aurora instance, measured against its cluster.
func (c replicaContext) explainMember() []Finding {
	evidence := []string{c.Reason, c.lagEvidence()}
	switch c.Cause {
	case lag.CauseFlowControl:
		return oneFinding(c.blockedSeverity(), "flow_control", "it cannot keep up, so it pauses the writes of the whole cluster",
			slowNodeAdvice+" SET GLOBAL wsrep_desync = ON there frees the others, and lets it fall further behind.", c.lagEvidence())
	case lag.CauseDesynced:
		return oneFinding(Warning, "desynced", "it is behind, and the cluster does not wait for it",
			"Keep reads away from it until the state transfer or the backup ends. If there is none, run SET GLOBAL wsrep_desync = OFF.", evidence...)
	case lag.CauseNonPrimary:
		return oneFinding(Critical, "non_primary", "it is outside the primary component, so it gets no transactions",
			"Check its network to the other nodes. Only if no node is primary anywhere, set pc.bootstrap on the one with the highest wsrep_last_committed.",
			c.lagEvidence())
	case lag.CauseDiverged:
		return oneFinding(Critical, "diverged", "its cluster has split, and each part takes writes",
			"Stop the writes. Choose the part that has the right data, and rebuild the other nodes from it.", evidence...)
	case lag.CauseDetached:
		return oneFinding(Critical, "detached", "it is apart from the servers that take the writes, so its data may be going stale",
			"Take it out of the read pool, and make it rejoin. If it has left for good, remove it from the config.", evidence...)
	case lag.CauseUpstream:
		return oneFinding(Note, "upstream", "it is behind only because its whole cluster is", "Work on the channel that feeds the cluster.", evidence...)
	case lag.CauseSlowApply:
		advice := slowNodeAdvice
		if c.Cluster == lag.AuroraCluster {
			advice = "Check its load, and give it an instance class that is no smaller than the writer's."
		}
		return oneFinding(c.blockedSeverity(), "slow_apply", "it applies slower than its cluster commits", advice, evidence...)
	case lag.CauseUnknown:
		return oneFinding(Warning, "lag_unknown", "its lag cannot be measured", c.unknownLagAdvice(), evidence...)
	}
	return nil
}

func semiSyncFallbacks(t *status.Topology) (found []Finding) {
	for _, s := range t.Servers {
		if !s.HasFallenBack() {
			continue
		}
		state := s.SemiSync.Value
		f := newFinding(Warning, "semi_sync_fallback", "semi-sync has fallen back to asynchronous, so a failover may lose commits",
			"Get a replica that has semi-sync on connected and up to date. The source then waits for it again by itself.",
			fmt.Sprintf("replicas that acknowledge: %d; commits that none acknowledged: %s", state.Replicas, formatCount(state.Unacknowledged)))
		f.Server = s.Name
		found = append(found, f)
	}
	return found
}
