// Package fault tells the errors that a pipeline retries from those that need an operator. Every stage uses it.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/remedy"
	"github.com/truelag/truelag/internal/server"
)

// Stop is an error that trying again cannot cure. Every other error is retried.
type Stop struct {
	Transaction string // its GTID, or file:offset; empty if no one transaction is to blame
	Table       string
	// OfStream says that the binlog cannot be read any further, so that leaving out a table would not help.
	OfStream bool
	remedy.Problem
}

// NewStop returns a Stop with its cause and its way out.
func NewStop(cause error, fix string) *Stop {
	return &Stop{Problem: remedy.Problem{Cause: cause, Fix: fix}}
}

// Stopf returns a Stop whose cause is formatted as by fmt.Errorf.
func Stopf(fix, format string, args ...any) *Stop {
	return NewStop(fmt.Errorf(format, args...), fix)
}

func (s *Stop) Error() string {
	var b strings.Builder
	if s.Transaction != "" {
		fmt.Fprintf(&b, "transaction %s: ", s.Transaction)
	}
	if s.Table != "" {
		fmt.Fprintf(&b, "table %s: ", s.Table)
	}
	return b.String() + s.Problem.Error()
}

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
	stop := AsStop(err)
	if stop != nil && stop.Transaction == "" {
		stop.Transaction = transaction
	}
	return err
}

// IsRefusal reports whether err says that the work itself is wrong, so that the same work would fail again.
func IsRefusal(err error) bool {
	number := server.Errno(err)
	return AsStop(err) != nil || (number != 0 && !errno.IsTransient(number))
}

// IsConflict reports whether err was caused by another session's locks. The connection is still usable.
func IsConflict(err error) bool { return errno.IsConflict(server.Errno(err)) }

// IsDenial reports whether err says that the account lacks a privilege.
func IsDenial(err error) bool { return errno.IsDenial(server.Errno(err)) }
