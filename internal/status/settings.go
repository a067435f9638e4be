package status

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
	BinlogUnreadable ProblemKind = "binlog_unreadable" // a replica's lag is unknown, and this server's binlog would tell it
)

func (p Problem) String() string {
	if p.Fix == "" {
		return p.What
	}
	return p.What + "; " + p.Fix
}
