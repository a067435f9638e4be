package main

import (
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// replicaHints explains what a row of the table leaves a newcomer to guess. Each hint comes once.
func replicaHints(replicas []status.Replica) []string {
	var hints []string
	if slices.ContainsFunc(replicas, needsItsSource) {
		hints = append(hints, "To tell a replica's lag, list its source too: with another --server, or in the config.")
	}
	if slices.ContainsFunc(replicas, func(r status.Replica) bool { return r.Unsent.Value > 0 }) {
		hints = append(hints, "unsent: the replica lacks GTIDs that its source has and will never send. That is no lag, but rows may be missing.")
	}
	return hints
}

// needsItsSource is for a replica whose notes give a thread's fault, in place of the reason that its lag is unknown.
func needsItsSource(r status.Replica) bool {
	hasThreadFault := r.Cause == lag.CauseThreadStopped || r.Cause == lag.CauseApplyError || r.Cause == lag.CauseConnectionError
	return hasThreadFault && r.Source == "" && !r.Lag.Known && r.Kind != status.KindPipeline
}
