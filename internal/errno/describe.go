package errno

import "fmt"

// Describe words a server's error. The server's own message is kept only for errors that are known to quote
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

var quotesOnlyNames = map[uint16]bool{
	1007: true, 1008: true, 1040: true, 1044: true, 1045: true, 1049: true, 1050: true, 1051: true, 1053: true,
	1054: true, 1060: true, 1061: true, 1091: true, 1114: true, 1129: true, 1130: true, 1142: true, 1143: true,
	1146: true, 1153: true, 1203: true, 1205: true, 1213: true, 1226: true, 1227: true, 1236: true, 1290: true,
	1317: true, 1698: true, 1820: true, 1862: true, 3118: true, 3159: true,
}

var meanings = map[uint16]string{
	1007: "the database exists", 1008: "no such database", 1032: "the row to change is missing",
	1045: "access denied", 1048: "a column cannot be NULL", 1049: "no such database", 1050: "the table exists",
	1051: "no such table", 1054: "no such column", 1060: "the column exists", 1061: "the index exists",
	1062: "duplicate key", 1064: "syntax error", 1091: "no such column or index", 1105: "unspecified server error",
	1114: "the table is full", 1146: "no such table", 1153: "a packet is larger than max_allowed_packet",
	1205: "lock wait timeout", 1213: "deadlock", 1236: "the source cannot send the binlog that was asked for",
	1264: "a value is out of range", 1265: "a value was truncated", 1292: "a value is not valid for its type",
	1366: "a value is not valid for its column", 1396: "an account statement failed", 1406: "a value is too long",
	1451: "a foreign key still refers to the row", 1452: "a foreign key's parent row is missing",
	1594: "the relay log cannot be read", 1677: "a column's type differs", 13146: "a column's type differs",
	13114: "the source cannot send the binlog that was asked for", 13117: "the receiver met a fatal error",
	2003: "cannot connect to the source", 2005: "the source's host name is unknown", 2006: "the source has gone away",
	2013: "lost the connection to the source", 2026: "TLS with the source failed", 2061: "cannot log in to the source",
}
