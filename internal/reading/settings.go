package reading

// Settings are the server variables that the doctor's advice and the throttle depend on.
type Settings struct {
	MaxConnections     Maybe[uint64] `json:"max_connections"`
	ApplierWorkers     Maybe[uint64] `json:"applier_workers"` // With 0 or 1, the applier is serial.
	Checkpoint         Seconds       `json:"-"`               // The parallel applier records its offset this often. 0 means that it is always current.
	BinlogFormat       string        `json:"binlog_format"`
	DependencyTracking string        `json:"dependency_tracking"` // This is COMMIT_ORDER, WRITESET or the like, and is empty on MariaDB.
	GroupCommitDelay   Maybe[uint64] `json:"group_commit_delay_microseconds"`

	// RetentionSetting names the setting by which the server purges its binlog. It is empty if the server purges nothing.
	RetentionSetting string `json:"binlog_retention_setting"`
	// SemiSyncPlugin names the source's side of semi-sync. It is empty if that cannot be on.
	SemiSyncPlugin string `json:"-"`
	// Variables holds the other variables that advice may name, by their names in MySQL 8.4.
	Variables map[string]string `json:"variables,omitempty"`
}

// RDSRetention is the RetentionSetting of Amazon RDS and Aurora.
const RDSRetention = "binlog retention hours"

// GroupChannel is the channel of a Group Replication member.
const GroupChannel = "group_replication_applier"
