package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Ownership rests on the target's user locks, which cost no writes and end with their connection.
// The owner holds one on a session that the server closes when it has been silent for LeaseTime.
// Each session that writes holds another, by which a new owner finds it and ends it.
const (
	LeaseTime = 10 * time.Second
	// MaxWorkers is the number of locks for workers.
	MaxWorkers = 64
	// DDLSlot is the lock of the session that runs DDL.
	DDLSlot = MaxWorkers
	// CopySlots is the number of locks for the sessions of a copy. They come after DDLSlot.
	CopySlots = 36
)

func lockName(pipeline, role string) string {
	return fmt.Sprintf("'truelag.%016x.%s'", xxhash.Sum64String(pipeline), role)
}

func getLock(ctx context.Context, conn *target.Conn, name string, seconds int) (bool, error) {
	var got sql.NullBool
	err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT GET_LOCK(%s, %d)", name, seconds)).Scan(&got)
	return got.Bool, err
}

// Lease is the right to run a pipeline.
type Lease struct{ conn *target.Conn }

// Acquire waits until no other instance owns the pipeline. It calls standby whenever one still does.
// The lease also holds a lock called mark, by which other connections can tell that they have reached this server.
func Acquire(ctx context.Context, to *target.Server, pipeline, mark string, standby func(context.Context)) (*Lease, error) {
	conn, err := to.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn.Queue(fmt.Sprintf("SET wait_timeout = %d", int(LeaseTime.Seconds())))
	err = conn.Flush(ctx)
	// The first attempt does not wait, so that standby is reported at once.
	waitSeconds := 0
	owned := false
	for err == nil && !owned {
		attempt, cancel := context.WithTimeout(ctx, LeaseTime)
		owned, err = getLock(attempt, conn, lockName(pipeline, "owner"), waitSeconds)
		switch {
		case err != nil:
		case owned:
			_, err = getLock(attempt, conn, "'"+mark+"'", 1)
		default:
			standby(attempt)
		}
		cancel()
		waitSeconds = 1
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Lease{conn}, nil
}

// ErrNotOwner says that a connection has reached a server on which this instance holds no Lease.
var ErrNotOwner = errors.New("this instance does not own the pipeline on the server that the address now leads to")

// CheckLease returns ErrNotOwner unless the Lease with a mark is held on this server.
func CheckLease(ctx context.Context, to *target.Server, mark string) error {
	var held bool
	err := to.DB.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", mark).Scan(&held)
	if err == nil && !held {
		return ErrNotOwner
	}
	return err
}

// IsOwned reports whether any instance holds a pipeline's Lease on a server.
func IsOwned(ctx context.Context, q server.Querier, pipeline string) (owned bool, err error) {
	err = q.QueryRowContext(ctx, "SELECT IS_USED_LOCK("+lockName(pipeline, "owner")+") IS NOT NULL").Scan(&owned)
	return owned, err
}

// Release gives the lease up.
func (l *Lease) Release() { l.conn.Close() }

// Keep renews the lease until that fails or ctx ends, and then gives it up. It reports each round trip's time.
func (l *Lease) Keep(ctx context.Context, pinged func(time.Duration)) error {
	defer l.Release()
	tick := time.Tick(time.Second)
	for {
		start := time.Now()
		attempt, cancel := context.WithTimeout(ctx, LeaseTime)
		err := l.conn.Exec(attempt, "DO 1")
		cancel()
		if err != nil {
			return fmt.Errorf("lost the owner's connection: %w", err)
		}
		pinged(time.Since(start))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
	}
}

// RegisterSession marks a session as one that writes for the pipeline.
func (s *Store) RegisterSession(ctx context.Context, conn *target.Conn, slot int) error {
	got, err := getLock(ctx, conn, lockName(s.pipeline, strconv.Itoa(slot)), 5) // The last DDL's session may still be closing.
	if err == nil && !got {
		err = ErrFenced
	}
	return err
}

// ErrFenced says that another instance has taken the pipeline over.
var ErrFenced = errors.New("the checkpoint has been taken over or changed by someone else")

// evict ends the sessions of earlier owners, and returns once the server has finished with them.
func evict(ctx context.Context, to *target.Server, pipeline string) error {
	holders := make([]string, DDLSlot+1+CopySlots)
	for slot := range holders {
		holders[slot] = fmt.Sprintf("IS_USED_LOCK(%s)", lockName(pipeline, strconv.Itoa(slot)))
	}
	for {
		var ids string
		err := to.DB.QueryRowContext(ctx, "SELECT CONCAT_WS(' ', "+strings.Join(holders, ",")+")").Scan(&ids)
		if err != nil || ids == "" {
			return err
		}
		for id := range strings.FieldsSeq(ids) {
			_, err := to.DB.ExecContext(ctx, "KILL "+id)
			if err != nil && server.Errno(err) != errno.NoSuchThread {
				return fmt.Errorf("ending the previous owner's session %s: %w", id, err)
			}
		}
		if err := fault.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
