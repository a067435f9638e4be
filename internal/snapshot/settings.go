package snapshot

import "github.com/truelag/truelag/internal/lag"

// Settings are the server variables that advice and the throttle rest on.
type Settings struct {
	MaxConnections     lag.Maybe[uint64] `json:"max_connections"`
	ApplierWorkers     lag.Maybe[uint64] `json:"applier_workers"` // 0 or 1 is serial
	Checkpoint         lag.Seconds       `json:"-"`               // how often the parallel applier records its offset; 0 if it is always current
	BinlogFormat       string            `json:"binlog_format"`
	DependencyTracking string            `json:"dependency_tracking"` // COMMIT_ORDER, WRITESET...; empty on MariaDB
	GroupCommitDelay   lag.Maybe[uint64] `json:"group_commit_delay_microseconds"`

	// RetentionSetting names the setting by which the server purges its binlog. It is empty if the server purges nothing.
	RetentionSetting string `json:"binlog_retention_setting"`
	// Variables holds the other variables that advice may name, by their names in MySQL 8.4.
	Variables map[string]string `json:"variables,omitempty"`
}

// RDSRetention is the RetentionSetting of Amazon RDS and Aurora.
const RDSRetention = "binlog retention hours"

// Configured says which of truelag's own options are on, so that advice does not ask for them again.
type Configured struct {
	Inspect           bool `json:"inspect"`
	Heartbeat         bool `json:"heartbeat"`
	HeartbeatWrite    bool `json:"heartbeat_write"`
	MaxThreadsRunning bool `json:"max_threads_running"`
}

// Problem is something that hinders truelag on a server that does answer.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	What string      `json:"what"`
	Fix  string      `json:"fix,omitempty"`
}

// ProblemKind sorts problems by their effect.
type ProblemKind string

// The kinds of problem.
const (
	QueryFails       ProblemKind = "query_fails"       // a figure is missing, or the heartbeat is not written
	FewConnections   ProblemKind = "few_connections"   // the account's limit makes queries share connections
	RetentionUnknown ProblemKind = "retention_unknown" // the replicas' binlog headroom is missing
)

func (p Problem) String() string {
	if p.Fix == "" {
		return p.What
	}
	return p.What + "; " + p.Fix
}
