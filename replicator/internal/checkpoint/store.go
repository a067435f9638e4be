// Package checkpoint keeps a pipeline's position in its target, in the same transaction as the rows,
// and makes sure that only one instance moves it.
package checkpoint

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Store is one owner's hold on a checkpoint. Only the batch whose turn it is may use it.
type Store struct {
	// KeepIntent stops Commit from clearing the intent.
	KeepIntent bool
	// Via, if set, returns the servers that the changes have passed through. Each write to the row carries them.
	Via func() string

	to       *target.Server
	pipeline string
	row
}

// Claim fences off every earlier owner, and returns the checkpoint as they left it. The caller must hold the Tenure,
// and must have called Install or Create.
func Claim(ctx context.Context, to *target.Server, pipeline string) (*Store, error) {
	// The first eviction frees the row. The update waits for any commit whose reply was lost, and fences.
	// The second ends a session that enlisted in between, and may be about to run DDL.
	if err := evict(ctx, to, pipeline); err != nil {
		return nil, err
	}
	result, err := to.DB.ExecContext(ctx, "UPDATE truelag.checkpoint SET owner = LAST_INSERT_ID(owner + 1)"+of(pipeline))
	if err != nil {
		return nil, explain(to, err)
	}
	if err := evict(ctx, to, pipeline); err != nil {
		return nil, err
	}
	s := &Store{to: to, pipeline: pipeline}
	if s.row, err = read(ctx, to, pipeline); err != nil {
		return nil, err
	}
	if mine, _ := result.LastInsertId(); uint64(mine) != s.owner {
		return nil, ErrFenced
	}
	return s, nil
}

// assign returns the assignments that record a place.
func assign(p ResumePosition) string {
	gtids := "NULL"
	if p.ByGTID {
		gtids = "'" + p.GTIDs.String() + "'" // it holds only digits, letters and punctuation
	}
	return fmt.Sprintf("gtids = %s, file = %s, file_offset = %d, %s", gtids, target.Literal(p.File.Name), p.File.Offset, assignFingerprint(p.Last))
}

func assignFingerprint(f Fingerprint) string {
	text, _ := f.MarshalText() // it cannot fail
	return "fingerprint = " + target.Literal(string(text))
}

// settle returns the statement that records the older part of a pipeline's GTIDs.
func settle(pipeline, gtids string) string {
	return fmt.Sprintf("REPLACE INTO truelag.settled VALUES (%s, '%s')", target.Literal(pipeline), gtids)
}

// Place is the checkpoint as last committed.
func (s *Store) Place() ResumePosition { return s.place }

// Lineage is new whenever the checkpoint is made anew, as after the target has been reloaded.
func (s *Store) Lineage() string { return s.lineage }

// Commit moves the checkpoint in the connection's open transaction, calls write if it is not nil, and commits.
// The move comes first so that it can travel with the rows.
func (s *Store) Commit(ctx context.Context, conn *target.Conn, to ResumePosition, write func() error) error {
	settled := s.move(conn, to)
	if write != nil {
		if err := write(); err != nil {
			return err
		}
	}
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	if err := conn.Commit(ctx); err != nil {
		return err
	}
	s.place, s.settled, s.commits = to, settled, s.commits+1
	return nil
}

// mostGTIDText bounds the GTIDs in the row, which the target logs twice at each commit. A source can have hundreds of retired UUIDs.
const mostGTIDText = 512

// move queues the statements that record a place, and returns the part of it that is then in truelag.settled.
func (s *Store) move(conn *target.Conn, to ResumePosition) (settled position.Set) {
	assignments, recent := "commits = commits + 1, ", to
	if !s.KeepIntent {
		assignments += "intent = NULL, "
	}
	// MariaDB's sets are short, and can go back.
	if recent.GTIDs = to.GTIDs.Minus(s.settled); !to.ByGTID || to.Flavor == server.MariaDB || len(recent.GTIDs.String()) <= mostGTIDText {
		s.update(conn, assignments+assign(recent))
		return s.settled
	}
	recent.GTIDs = position.Set{}
	s.update(conn, assignments+assign(recent))
	conn.Queue(settle(s.pipeline, to.GTIDs.String()))
	return to.GTIDs
}

// update queues a change to the row, if it is still this owner's, and where this owner left it.
func (s *Store) update(conn *target.Conn, assignments string) {
	if s.Via != nil {
		assignments += ", via = " + target.Literal(s.Via())
	}
	conn.Expect(func(rows int64) error {
		if rows != 1 {
			return ErrFenced
		}
		return nil
	})
	conn.Queue(fmt.Sprintf("UPDATE truelag.checkpoint SET %s WHERE pipeline = %s AND owner = %d AND commits = %d",
		assignments, target.Literal(s.pipeline), s.owner, s.commits))
}

// Intent is what SetIntent had recorded when the checkpoint was claimed, or nil.
func (s *Store) Intent() []byte { return s.intent }

// SetIntent records, at once, DDL that is about to run. Nil says that none is, and so does the next Commit.
func (s *Store) SetIntent(ctx context.Context, conn *target.Conn, intent []byte) error {
	value := "NULL"
	if intent != nil {
		value = target.Literal(string(intent))
	}
	s.update(conn, "intent = "+value)
	return conn.Flush(ctx)
}
