// Package errno names the error numbers of MySQL and MariaDB, and sorts them by what they mean. It is pure.
package errno

// Errors about logins and rights.
const (
	TooManyConnections = 1040
	DatabaseDenied     = 1044
	LoginDenied        = 1045
	HostBlocked        = 1129
	HostDenied         = 1130
	TableDenied        = 1142
	ColumnDenied       = 1143
	UserConnections    = 1203 // the server's max_user_connections
	AccountLimit       = 1226 // any of the account's own limits
	NeedsPrivilege     = 1227
	PluginNotLoaded    = 1524
	NoPasswordLogin    = 1698
	MustChangePassword = 1820
	PasswordExpired    = 1862
	TLSRequired        = 3159
)

// Errors about rows and locks.
const (
	MissingRow            = 1032
	DuplicateKey          = 1062
	NoSuchThread          = 1094
	LockTimeout           = 1205
	Deadlock              = 1213
	HasChildren           = 1451
	NoParent              = 1452
	CascadeDuplicate      = 1761
	CascadeDuplicateOther = 1762 // the same, where the server cannot name the child table
)

// Errors about definitions and settings.
const (
	NoDatabase         = 1049
	TableExists        = 1050
	NoColumn           = 1054
	DuplicateColumn    = 1060
	Syntax             = 1064
	NoTable            = 1146
	UnknownVariable    = 1193
	TableReferenced    = 1217
	BadSetting         = 1231
	UnknownTimeZone    = 1298
	UnsafeFunction     = 1418
	UntrustedCreator   = 1419
	TableReferenced8   = 3730
	PrimaryKeyRequired = 3750
)

// Errors of a replica's threads. MySQL 8 has a second number for some.
const (
	CannotSend       = 1236
	CannotSend8      = 13114
	SameServerID     = 1593
	ColumnType       = 1677
	ColumnType8      = 13146
	CannotConnect    = 2003
	SourceLoginError = 2061
)

// IsDenial reports whether an error asks for a grant.
func IsDenial(number uint16) bool {
	return number == DatabaseDenied || number == TableDenied || number == ColumnDenied || number == NeedsPrivilege
}

// IsMissingTable reports whether a table, or its database, does not exist.
func IsMissingTable(number uint16) bool { return number == NoTable || number == NoDatabase }

// IsConflict reports whether an error came of another session's locks. The connection is still usable.
func IsConflict(number uint16) bool { return number == LockTimeout || number == Deadlock }

// IsCannotSend reports whether a source cannot send the binlog that a replica has asked for.
func IsCannotSend(number uint16) bool { return number == CannotSend || number == CannotSend8 }

// IsTransient reports whether an error says nothing about the statement that got it, so that it is worth another try.
func IsTransient(number uint16) bool { return IsConflict(number) || transient[number] }

var transient = map[uint16]bool{
	1021: true, TooManyConnections: true, 1041: true, UserConnections: true, AccountLimit: true, 1637: true, // out of disk, memory or connections
	1053: true, 1317: true, 1927: true, 3169: true, 4031: true, // shut down or killed
	1158: true, 1159: true, 1160: true, 1161: true, // the network
	1047: true, 1180: true, 1290: true, 1836: true, 3100: true, 3101: true, // read-only, or a cluster refused the commit
	1412: true, 1020: true, // the table or the row changed under the transaction
	8022: true, 8028: true, 9001: true, 9002: true, 9005: true, 9007: true, // TiDB's conflicts and time-outs
}
