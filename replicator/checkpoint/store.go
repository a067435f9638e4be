// Package checkpoint keeps a pipeline's position in its target, in the same transaction as the rows,
// and makes sure that only one instance moves it.
package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/target"
)

// Store is one owner's hold on a checkpoint. Only the batch whose turn it is may use it.
type Store struct {
	// KeepIntent stops Commit from clearing the intent.
	KeepIntent bool

	to       *target.Server
	pipeline string
	row
}

// Claim fences off every earlier owner, and returns the checkpoint as they left it.
// If there is none, it makes one at the place that start returns. Mark is that of the caller's Tenure.
func Claim(ctx context.Context, to *target.Server, pipeline, mark string, start func(context.Context) (Place, error)) (*Store, error) {
	var owns bool
	if err := to.DB.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", mark).Scan(&owns); err != nil || !owns {
		return nil, cmp.Or(err, ErrFenced)
	}
	s := &Store{to: to, pipeline: pipeline}
	_, found, err := Read(ctx, to, pipeline)
	if err == nil && !found {
		err = s.create(ctx, start)
	} else if err == nil {
		err = install(ctx, to)
	}
	if err != nil {
		return nil, err
	}
	// The first eviction frees the row. The update waits for any commit whose reply was lost, and fences.
	// The second ends a session that enlisted in between, and may be about to run DDL.
	if err := s.evict(ctx); err != nil {
		return nil, err
	}
	result, err := to.DB.ExecContext(ctx, "UPDATE truelag.checkpoint SET owner = LAST_INSERT_ID(owner + 1) WHERE pipeline = "+target.Literal(pipeline))
	if err != nil {
		return nil, explain(to, err)
	}
	if err := s.evict(ctx); err != nil {
		return nil, err
	}
	if s.row, err = read(ctx, to, pipeline); err != nil {
		return nil, err
	}
	if mine, _ := result.LastInsertId(); uint64(mine) != s.owner {
		return nil, ErrFenced
	}
	return s, nil
}

func (s *Store) create(ctx context.Context, start func(context.Context) (Place, error)) error {
	place, err := start(ctx) // first, so that a pipeline which cannot start writes nothing
	if err == nil {
		err = install(ctx, s.to)
	}
	if err != nil {
		return err
	}
	_, err = s.to.DB.ExecContext(ctx, fmt.Sprintf("INSERT INTO truelag.checkpoint SET pipeline = %s, format = %d, lineage = '%s', owner = 0, commits = 0, flavor = %s, server = %s, %s",
		target.Literal(s.pipeline), wholeFormat, rand.Text(), target.Literal(string(place.Flavor)), target.Literal(place.Server), assign(place)))
	return explain(s.to, err)
}

func assign(p Place) string {
	gtids := "NULL"
	if p.ByGTID {
		gtids = "'" + p.GTIDs.String() + "'" // it holds only digits, letters and punctuation
	}
	return fmt.Sprintf("gtids = %s, file = %s, file_offset = %d", gtids, target.Literal(p.File.Name), p.File.Offset)
}

// Place is the checkpoint as last committed.
func (s *Store) Place() Place { return s.place }

// Lineage is new whenever the checkpoint is made anew, as after the target has been reloaded.
func (s *Store) Lineage() string { return s.lineage }

// Commit moves the checkpoint in the connection's open transaction, calls write if it is not nil, and commits.
// The move comes first so that it can travel with the rows.
func (s *Store) Commit(ctx context.Context, conn *target.Conn, to Place, write func() error) error {
	settled := s.move(conn, to)
	if write != nil {
		if err := write(); err != nil {
			return err
		}
	}
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	if err := conn.Exec(ctx, "COMMIT"); err != nil {
		return &UnsettledError{err}
	}
	s.place, s.settled, s.commits = to, settled, s.commits+1
	return nil
}

// mostGTIDText bounds the GTIDs in the row, which the target logs twice at each commit. A source can have hundreds of retired UUIDs.
const mostGTIDText = 512

// move queues the statements that record a place, and returns the part of it that is then in truelag.settled.
func (s *Store) move(conn *target.Conn, to Place) (settled position.Set) {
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
	s.update(conn, assignments+assign(recent)+fmt.Sprint(", format = ", splitFormat))
	conn.Queue(fmt.Sprintf("REPLACE INTO truelag.settled VALUES (%s, '%s')", target.Literal(s.pipeline), to.GTIDs))
	return to.GTIDs
}

// UnsettledError is a failed COMMIT. Only a new Claim can tell whether it took effect.
type UnsettledError struct{ cause error }

func (e *UnsettledError) Error() string { return "COMMIT failed: " + server.Mask(e.cause) }

// update queues a change to the row, if it is still this owner's, and where this owner left it.
func (s *Store) update(conn *target.Conn, assignments string) {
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
