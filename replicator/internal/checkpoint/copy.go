package checkpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/replicator/internal/target"
)

// Package copier keeps a copy's progress beside the checkpoint. The checkpoint's format says whether that progress counts.

// CreateCopying makes a checkpoint in place of any other, together with the statements that record a new copy. The caller must hold the Lease.
func CreateCopying(ctx context.Context, to *target.Server, pipeline string, at ResumePosition, h History, progress []string) error {
	if err := evict(ctx, to, pipeline); err != nil {
		return err
	}
	conn, err := to.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Queue("BEGIN")
	return explain(to, commitAll(ctx, conn, slices.Concat(removal(pipeline), creation(pipeline, copyingFormat, at, h), progress)))
}

// WasCopying reports whether a copy was not whole when the checkpoint was claimed.
func (s *Store) WasCopying() bool { return s.format == copyingFormat }

// SaveCopy commits statements that record the progress of a copy, unless another owner has claimed the checkpoint. Any goroutine may call it.
func (s *Store) SaveCopy(ctx context.Context, progress ...string) error {
	return s.setFormat(ctx, copyingFormat, progress)
}

// EndCopy is like SaveCopy, and also records that the copy is whole.
func (s *Store) EndCopy(ctx context.Context, progress ...string) error {
	return s.setFormat(ctx, historyFormat, progress)
}

func (s *Store) setFormat(ctx context.Context, format int, statements []string) error {
	conn, err := s.to.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Queue("BEGIN")
	conn.Expect(expectOwner)
	conn.Queue(fmt.Sprintf("UPDATE truelag.checkpoint SET format = %d%s", format, s.whereOwned()))
	return explain(s.to, commitAll(ctx, conn, statements))
}

// commitAll runs statements in the connection's open transaction, and commits.
func commitAll(ctx context.Context, conn *target.Conn, statements []string) error {
	for _, statement := range statements {
		if err := conn.Append(ctx, len(statement), func(script []byte) []byte { return append(script, statement...) }); err != nil {
			return err
		}
	}
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	return conn.Commit(ctx)
}

// RegisterCopySession marks a session as one that writes for a copy, in one of the CopySlots. Any goroutine may call it.
//
// Such a session commits without moving the checkpoint, so nothing fences its commits. It need only be the owner's now:
// whoever claims the checkpoint later ends the session before reading the progress.
func (s *Store) RegisterCopySession(ctx context.Context, conn *target.Conn, slot int) error {
	if err := s.RegisterSession(ctx, conn, DDLSlot+1+slot); err != nil {
		return err
	}
	// The lock waits for a claim that is being committed.
	query := "SELECT COUNT(*) FROM truelag.checkpoint" + s.whereOwned() + " LOCK IN SHARE MODE"
	var rows int64
	if err := conn.QueryRowContext(ctx, query).Scan(&rows); err != nil {
		return err
	}
	return expectOwner(rows)
}

func (s *Store) whereOwned() string {
	return fmt.Sprintf("%s AND owner = %d AND lineage = %s", wherePipeline(s.pipeline), s.owner, target.Literal(s.lineage))
}

// expectOwner takes the number of rows that a statement on this owner's checkpoint has found.
func expectOwner(rows int64) error {
	if rows != 1 {
		return ErrFenced
	}
	return nil
}
