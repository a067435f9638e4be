// Package fault tells the errors that a pipeline retries from those that need an operator.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// Stop is an error that trying again cannot cure. Every other error is retried.
type Stop struct {
	Transaction string // its GTID, or file:offset; empty if no one transaction is to blame
	Table       string
	Cause       error
	Fix         string
}

// Stopf returns a Stop whose cause is formatted as by fmt.Errorf.
func Stopf(fix, format string, args ...any) *Stop {
	return &Stop{Cause: fmt.Errorf(format, args...), Fix: fix}
}

func (s *Stop) Error() string {
	var b strings.Builder
	if s.Transaction != "" {
		fmt.Fprintf(&b, "transaction %s: ", s.Transaction)
	}
	if s.Table != "" {
		fmt.Fprintf(&b, "table %s: ", s.Table)
	}
	fmt.Fprintf(&b, "%v; %s", s.Cause, s.Fix)
	return b.String()
}

func (s *Stop) Unwrap() error { return s.Cause }

// On names the table, unless one is named already.
func (s *Stop) On(table fmt.Stringer) *Stop {
	if s.Table == "" {
		s.Table = table.String()
	}
	return s
}

// AsStop returns the Stop inside err, or nil.
func AsStop(err error) *Stop {
	stop, _ := errors.AsType[*Stop](err)
	return stop
}

// Blame names the transaction if err is a Stop, and returns err.
func Blame(err error, transaction string) error {
	if stop := AsStop(err); stop != nil && stop.Transaction == "" {
		stop.Transaction = transaction
	}
	return err
}

// Errors of a server that this package and its users tell apart.
const (
	DatabaseDenied = 1044
	LoginDenied    = 1045
	NoDatabase     = 1049
	MissingRow     = 1032
	DuplicateKey   = 1062
	NoSuchThread   = 1094
	TableDenied    = 1142
	NoTable        = 1146
	LockTimeout    = 1205
	Deadlock       = 1213
	NeedsPrivilege = 1227
	CannotSend     = 1236
	HasChildren    = 1451
	NoParent       = 1452
)

// passing lists the errors that say nothing about the statement that got them.
var passing = map[uint16]bool{
	LockTimeout: true, Deadlock: true,
	1021: true, 1040: true, 1041: true, 1203: true, 1226: true, 1637: true, // out of disk, memory or connections
	1053: true, 1317: true, 1927: true, 3169: true, 4031: true, // shut down or killed
	1158: true, 1159: true, 1160: true, 1161: true, // the network
	1047: true, 1180: true, 1290: true, 1836: true, 3100: true, 3101: true, // read-only, or a cluster refused the commit
	1412: true, 1020: true, // the table or the row changed under the transaction
	8022: true, 8028: true, 9001: true, 9002: true, 9005: true, 9007: true, // TiDB's conflicts and time-outs
}

// IsRefusal reports whether err says that the work itself is wrong, so that the same work would fail again.
func IsRefusal(err error) bool {
	errno := server.Errno(err)
	return AsStop(err) != nil || errno != 0 && !passing[errno]
}

// IsConflict reports whether err came of another session's locks. The connection is still usable.
func IsConflict(err error) bool {
	errno := server.Errno(err)
	return errno == LockTimeout || errno == Deadlock
}

// IsDenial reports whether err asks for a grant.
func IsDenial(err error) bool {
	errno := server.Errno(err)
	return errno == DatabaseDenied || errno == TableDenied || errno == NeedsPrivilege
}
