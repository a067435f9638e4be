package collector

import (
	"strconv"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

var (
	perReplica = scope{"topology", "server", "channel"}

	lagSeconds  = perReplica.gauge("lag_seconds", "Age of the oldest transaction that the origin committed and the replica has not applied.")
	uncertainty = perReplica.gauge("lag_uncertainty_seconds", "Error bound of truelag_lag_seconds.")
	peak        = perReplica.gauge("lag_peak_seconds", "Highest lag in the last minute.")
	excess      = perReplica.gauge("excess_lag_seconds", "Lag less the configured delay, here and upstream.")
	floor       = perReplica.gauge("lag_floor_seconds", "The least that lag can be, also when it is unknown.")
	ceiling     = perReplica.gauge("lag_ceiling_seconds", "The most that lag can be, also when it is unknown. Absent if nothing limits it.")
	byMethod    = perReplica.gauge("lag_by_method_seconds", "Lag by position, by heartbeat, and as Seconds_Behind reports it (mysql).", "method")

	hopLag     = perReplica.gauge("hop_lag_seconds", "Lag against the direct source.")
	receiveLag = perReplica.gauge("receive_lag_seconds", "The part of hop lag that has not arrived yet.")
	applyLag   = perReplica.gauge("apply_lag_seconds", "The part of hop lag that has arrived and is not applied yet.")

	clockDiff          = perReplica.gauge("clock_diff_seconds", "Replica clock minus source clock.")
	clockDiffAtConnect = perReplica.gauge("clock_diff_at_connect_seconds", "Replica clock minus source clock, as Seconds_Behind still assumes it.")
	configuredDelay    = perReplica.gauge("configured_delay_seconds", "The channel's SOURCE_DELAY.")

	behind  = perReplica.gauge("transactions_behind", "Transactions that the replica lacks.")
	fileGap = perReplica.gauge("binlog_file_gap", "Binlog files between the source's newest and the one being applied.")
	errant  = perReplica.gauge("errant_transactions", "Transactions on the replica that no server upstream has.")
	lost    = perReplica.gauge("lost_transactions", "Transactions of a former origin that never arrived.")
	unsent  = perReplica.gauge("unsent_transactions", "GTIDs that a server upstream lists and is never going to send.")

	lastErrno = perReplica.gauge("last_errno", "The thread's error number; 0 if there is none.", "thread")
	headroom  = perReplica.gauge("binlog_headroom_seconds", "Time until the source may purge binlog that the replica still needs.")
	catchUp   = perReplica.gauge("catch_up_seconds", "Time to catch up at the current net rate; +Inf while lag is not falling.")

	watched   = perReplica.counter("watched_seconds_total", "Time for which the replica has been watched, whether or not its lag was known.")
	lagWithin = perReplica.counter("lag_within_seconds_total", "The part of that time in which excess lag was known to be within the limit, in seconds.", "limit")

	replicaState = perReplica.gauge("replica_state", "1 for the state that the replica is in, 0 for the others.", "state")
	lagCause     = perReplica.gauge("lag_cause", "Why the replica is behind or cannot be judged. One series, always 1.", "cause")
	anomaly      = perReplica.gauge("anomaly", "1 if Seconds_Behind has misled in this way in the last minute.", "anomaly")
	anomalies    = perReplica.counter("anomalies_total", "Episodes of each anomaly.", "anomaly")
	replicaInfo  = perReplica.gauge("replica_info", "Whom the replica follows, what applies, and what dated its lag. Always 1.", "source", "kind", "method")
)

func collectReplica(out emitter, r *status.Replica) {
	sendIfKnown(out, lagSeconds, r.Lag)
	sendIfKnown(out, uncertainty, r.Uncertainty)
	sendIfKnown(out, peak, r.Peak)
	sendIfKnown(out, excess, r.Excess)
	sendIfKnown(out, floor, r.Floor)
	sendIfKnown(out, ceiling, r.Ceiling)
	sendIfKnown(out, byMethod, r.ByPosition, lag.Position.String())
	sendIfKnown(out, byMethod, r.ByHeartbeat, lag.Heartbeat.String())
	sendIfKnown(out, byMethod, r.ByMySQL, lag.MySQL.String())
	sendIfKnown(out, hopLag, r.Hop)
	sendIfKnown(out, receiveLag, r.Receive)
	sendIfKnown(out, applyLag, r.Apply)
	sendIfKnown(out, clockDiff, r.ClockDiff)
	sendIfKnown(out, clockDiffAtConnect, r.ClockDiffAtConnect)
	sendIfKnown(out, configuredDelay, r.Delay)
	sendIfKnown(out, behind, r.Behind)
	sendIfKnown(out, fileGap, r.FileGap)
	sendIfKnown(out, errant, r.Errant)
	sendIfKnown(out, lost, r.Lost)
	sendIfKnown(out, unsent, r.Unsent)
	sendIfKnown(out, lastErrno, r.ReceiverErrno, "receiver")
	sendIfKnown(out, lastErrno, r.ApplierErrno, "applier")
	sendIfKnown(out, headroom, r.Headroom)
	sendIfKnown(out, catchUp, r.CatchUp)
	out.send(watched, float64(r.Watched))
	for i, limit := range lag.LagLimits {
		out.send(lagWithin, float64(r.Within[i].Time), strconv.FormatFloat(float64(limit), 'f', -1, 64))
	}
	for _, state := range lag.AllStates {
		out.sendBool(replicaState, r.State == state, state.String())
	}
	out.send(lagCause, 1, r.Cause.String())
	for _, a := range lag.AllAnomalies {
		out.sendBool(anomaly, r.Anomalies[a].Raised, a.String())
		out.send(anomalies, float64(r.Anomalies[a].Episodes), a.String())
	}
	out.send(replicaInfo, 1, r.Source, string(r.Kind), r.Method.String())
}
