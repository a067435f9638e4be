package reading

// Settings are the server variables that advice and the throttle rest on.
type Settings struct {
	MaxConnections     Maybe[uint64] `json:"max_connections"`
	ApplierWorkers     Maybe[uint64] `json:"applier_workers"` // 0 or 1 is serial
	Checkpoint         Seconds       `json:"-"`               // how often the parallel applier records its offset; 0 if it is always current
	BinlogFormat       string        `json:"binlog_format"`
	DependencyTracking string        `json:"dependency_tracking"` // COMMIT_ORDER, WRITESET...; empty on MariaDB
	GroupCommitDelay   Maybe[uint64] `json:"group_commit_delay_microseconds"`

	// RetentionSetting names the setting by which the server purges its binlog. It is empty if the server purges nothing.
	RetentionSetting string `json:"binlog_retention_setting"`
	// Variables holds the other variables that advice may name, by their names in MySQL 8.4.
	Variables map[string]string `json:"variables,omitempty"`
}

// RDSRetention is the RetentionSetting of Amazon RDS and Aurora.
const RDSRetention = "binlog retention hours"

// GroupChannel is the channel of a Group Replication member.
const GroupChannel = "group_replication_applier"
