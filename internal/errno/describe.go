package errno

import "fmt"

// Describe returns a text for a server's error that is safe to log.
// The server's own message is kept only for errors that are known to quote
// nothing but names: no rule could find the end of a quoted value, which may itself hold quotes.
func Describe(number uint16, message string) string {
	switch {
	case quotesOnlyNames[number] && message != "":
		return fmt.Sprintf("error %d: %.300s", number, message)
	case meanings[number] != "":
		return fmt.Sprintf("error %d: %s", number, meanings[number])
	}
	return fmt.Sprintf("error %d (its text may hold data; `perror %[1]d` explains the number)", number)
}

// quotesOnlyNames lists the errors whose messages never hold a row value or SQL text.
var quotesOnlyNames = map[uint16]bool{
	DatabaseExists:     true,
	NoDatabaseToDrop:   true,
	TooManyConnections: true,
	DatabaseDenied:     true,
	LoginDenied:        true,
	NoDatabase:         true,
	TableExists:        true,
	NoTableToDrop:      true,
	ShuttingDown:       true,
	NoColumn:           true,
	DuplicateColumn:    true,
	DuplicateIndex:     true,
	NoColumnOrIndex:    true,
	TableFull:          true,
	HostBlocked:        true,
	HostDenied:         true,
	TableDenied:        true,
	ColumnDenied:       true,
	NoTable:            true,
	PacketTooLarge:     true,
	UserConnections:    true,
	LockTimeout:        true,
	Deadlock:           true,
	AccountLimit:       true,
	NeedsPrivilege:     true,
	CannotSend:         true,
	PreventedByOption:  true,
	QueryInterrupted:   true,
	NoPasswordLogin:    true,
	MustChangePassword: true,
	PasswordExpired:    true,
	AccountLocked:      true,
	TLSRequired:        true,
	NoDefiner:          true,
	InvalidView:        true,
	UnknownCharset:     true,
	UnknownCollation:   true,
}

// meanings gives the words that stand in for a server's own message.
var meanings = map[uint16]string{
	DatabaseExists:     "the database exists",
	NoDatabaseToDrop:   "no such database",
	MissingRow:         "the row to change is missing",
	LoginDenied:        "access denied",
	NullNotAllowed:     "a column cannot be NULL",
	NoDatabase:         "no such database",
	TableExists:        "the table exists",
	NoTableToDrop:      "no such table",
	NoColumn:           "no such column",
	DuplicateColumn:    "the column exists",
	DuplicateIndex:     "the index exists",
	DuplicateKey:       "duplicate key",
	Syntax:             "syntax error",
	NoColumnOrIndex:    "no such column or index",
	Unspecified:        "unspecified server error",
	TableFull:          "the table is full",
	NoTable:            "no such table",
	PacketTooLarge:     "a packet is larger than max_allowed_packet",
	LockTimeout:        "lock wait timeout",
	Deadlock:           "deadlock",
	CannotSend:         "the source cannot send the binlog that was asked for",
	OutOfRange:         "a value is out of range",
	Truncated:          "a value was truncated",
	BadValueForType:    "a value is not valid for its type",
	BadValueForColumn:  "a value is not valid for its column",
	AccountStatement:   "an account statement failed",
	ValueTooLong:       "a value is too long",
	HasChildren:        "a foreign key still refers to the row",
	NoParent:           "a foreign key's parent row is missing",
	RelayLogUnreadable: "the relay log cannot be read",
	ColumnType:         "a column's type differs",
	ColumnType8:        "a column's type differs",
	CannotSend8:        "the source cannot send the binlog that was asked for",
	ReceiverFatal8:     "the receiver met a fatal error",
	CannotConnect:      "cannot connect to the source",
	UnknownHost:        "the source's host name is unknown",
	ServerGone:         "the source has gone away",
	ConnectionLost:     "lost the connection to the source",
	TLSFailed:          "TLS with the source failed",
	SourceLoginError:   "cannot log in to the source",
}
