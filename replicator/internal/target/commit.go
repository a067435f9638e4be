package target

import (
	"context"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
)

// CommitCheck is something that must hold before a transaction commits.
type CommitCheck struct {
	// Shortcut, if not empty, is an SQL condition that proves it when true. It is sent with the COMMIT, and so costs no round trip.
	Shortcut string
	// Full decides when there is no Shortcut, or that is not true. It runs in the open transaction.
	Full func(context.Context) error
}

// CheckAtCommit sets the check for the next Commit. Rollback drops it.
func (c *Conn) CheckAtCommit(check CommitCheck) { c.commitCheck = check }

// Commit commits the open transaction, unless its CommitCheck fails. Nothing may be queued.
func (c *Conn) Commit(ctx context.Context) error {
	check := c.commitCheck
	c.commitCheck = CommitCheck{}
	if check.Shortcut != "" {
		// The variable cannot be 2, and the server runs no statement after one that fails.
		err := c.Exec(ctx, "SET sql_safe_updates = IF("+check.Shortcut+", @@sql_safe_updates, 2); COMMIT")
		if server.Errno(err) != errno.BadSetting {
			return unsettled(err)
		}
	}
	if check.Full != nil {
		if err := check.Full(ctx); err != nil {
			return err
		}
	}
	return unsettled(c.Exec(ctx, "COMMIT"))
}

// unsettledError is a failed COMMIT. Only a new claim of the checkpoint can tell whether it took effect.
// It hides the cause's error number, so that nobody takes it for a refusal and writes the rows again.
type unsettledError struct{ cause error }

func (e *unsettledError) Error() string { return "COMMIT failed: " + server.Mask(e.cause) }

func unsettled(err error) error {
	if err == nil {
		return nil
	}
	return &unsettledError{err}
}
