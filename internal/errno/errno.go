// Package errno names the error numbers of MySQL and MariaDB, and sorts them by what they mean.
// It does no I/O, so every layer can use it in place of a bare number.
package errno

// These errors concern logins and privileges.
const (
	TooManyConnections = 1040
	DatabaseDenied     = 1044
	LoginDenied        = 1045
	HostBlocked        = 1129
	HostDenied         = 1130
	TableDenied        = 1142
	ColumnDenied       = 1143
	UserConnections    = 1203 // The account has reached the server's max_user_connections.
	AccountLimit       = 1226 // The account has reached one of its own limits.
	NeedsPrivilege     = 1227
	AccountStatement   = 1396 // CREATE USER, DROP USER or the like has failed.
	PluginNotLoaded    = 1524
	NoPasswordLogin    = 1698
	MustChangePassword = 1820
	PasswordExpired    = 1862
	AccountLocked      = 3118
	TLSRequired        = 3159
)

// These errors concern rows and locks.
const (
	RowChanged            = 1020
	MissingRow            = 1032
	DuplicateKey          = 1062
	NoSuchThread          = 1094
	LockTimeout           = 1205
	Deadlock              = 1213
	HasChildren           = 1451
	NoParent              = 1452
	CascadeDuplicate      = 1761
	CascadeDuplicateOther = 1762 // This is CascadeDuplicate where the server cannot name the child table.
)

// These errors concern a value that does not fit its column.
const (
	NullNotAllowed    = 1048
	OutOfRange        = 1264
	Truncated         = 1265
	BadValueForType   = 1292
	BadValueForColumn = 1366
	ValueTooLong      = 1406
)

// These errors concern definitions and settings.
const (
	DatabaseExists     = 1007
	NoDatabaseToDrop   = 1008
	NoDatabase         = 1049
	TableExists        = 1050
	NoTableToDrop      = 1051
	NoColumn           = 1054
	DuplicateColumn    = 1060
	DuplicateIndex     = 1061
	Syntax             = 1064
	NoColumnOrIndex    = 1091
	NoTable            = 1146
	UnknownVariable    = 1193
	TableReferenced    = 1217
	BadSetting         = 1231
	UnknownTimeZone    = 1298
	DefinitionChanged  = 1412
	UnsafeFunction     = 1418
	UntrustedCreator   = 1419
	TableReferenced8   = 3730
	PrimaryKeyRequired = 3750
	UnknownCharset     = 1115
	UnknownCollation   = 1273
	UnknownType        = 4161 // Only MariaDB has this one.
	RoutineExists      = 1304
	TriggerExists      = 1359
	EventExists        = 1537
	InvalidView        = 1356
	NoDefiner          = 1449
)

// These errors concern the state of the server or of the connection.
const (
	DiskFull            = 1021
	OutOfResources      = 1041
	UnknownCommand      = 1047 // A Galera node that is not ready answers with this.
	ShuttingDown        = 1053
	Unspecified         = 1105
	TableFull           = 1114
	PacketTooLarge      = 1153
	NetReadFailed       = 1158
	NetReadTimeout      = 1159
	NetWriteFailed      = 1160
	NetWriteTimeout     = 1161
	CommitFailed        = 1180
	PreventedByOption   = 1290 // The option is most often read_only.
	QueryInterrupted    = 1317
	TooManyTransactions = 1637
	ReadOnlyMode        = 1836
	ConnectionKilled    = 1927
	HookFailed          = 3100 // A replication plugin has refused the transaction.
	RolledBackAtCommit  = 3101
	SessionKilled       = 3169
	IdleTimeout         = 4031
)

// These errors come from a replica's threads. MySQL 8 has a second number for some of them.
const (
	CannotSend         = 1236
	CannotSend8        = 13114
	SameServerID       = 1593
	ReceiverFatal8     = 13117
	RelayLogUnreadable = 1594
	ColumnType         = 1677
	ColumnType8        = 13146
	CannotConnect      = 2003
	UnknownHost        = 2005
	ServerGone         = 2006
	ConnectionLost     = 2013
	TLSFailed          = 2026
	SourceLoginError   = 2061
)

// These errors are TiDB's conflicts and timeouts.
const (
	tidbCommitRetryable   = 8022
	tidbSchemaChanged     = 8028
	tidbPDTimeout         = 9001
	tidbTiKVTimeout       = 9002
	tidbRegionUnavailable = 9005
	tidbWriteConflict     = 9007
)

// IsDenial reports whether an error means that the account lacks a grant.
func IsDenial(number uint16) bool {
	return number == DatabaseDenied || number == TableDenied || number == ColumnDenied || number == NeedsPrivilege
}

// IsMissingTable reports whether a table, or its database, does not exist.
func IsMissingTable(number uint16) bool { return number == NoTable || number == NoDatabase }

// IsConflict reports whether another session's locks caused an error. The connection is still usable.
func IsConflict(number uint16) bool { return number == LockTimeout || number == Deadlock }

// IsCannotSend reports whether a source cannot send the binlog that a replica has asked for.
func IsCannotSend(number uint16) bool { return number == CannotSend || number == CannotSend8 }

// IsTransient reports whether an error says nothing about the statement that got it, so that a retry may succeed.
func IsTransient(number uint16) bool { return IsConflict(number) || transient[number] }

var transient = map[uint16]bool{
	// The server is out of disk, memory or connections.
	DiskFull: true, OutOfResources: true, TooManyTransactions: true,
	TooManyConnections: true, UserConnections: true, AccountLimit: true,
	// The server shut down, or it ended the session.
	ShuttingDown: true, QueryInterrupted: true, ConnectionKilled: true, SessionKilled: true, IdleTimeout: true,
	// The network failed.
	NetReadFailed: true, NetReadTimeout: true, NetWriteFailed: true, NetWriteTimeout: true,
	// The server is read-only, or its cluster refused the commit.
	PreventedByOption: true, ReadOnlyMode: true,
	UnknownCommand: true, CommitFailed: true, HookFailed: true, RolledBackAtCommit: true,
	// The table or the row changed during the transaction.
	DefinitionChanged: true, RowChanged: true,
	// TiDB met a conflict or a timeout.
	tidbCommitRetryable: true, tidbSchemaChanged: true, tidbPDTimeout: true,
	tidbTiKVTimeout: true, tidbRegionUnavailable: true, tidbWriteConflict: true,
}
