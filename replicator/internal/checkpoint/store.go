// Package checkpoint is a pipeline's last stage. It keeps the pipeline's position in the target's database `truelag`,
// in the same transaction as the rows, which is what makes each transaction apply exactly once.
// A Lease and a fencing number make sure that only one instance moves the position.
package checkpoint

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Store reads and moves a checkpoint for its present owner. Only the batch that is next to commit may use it.
type Store struct {
	// KeepIntent stops Commit from clearing the intent.
	KeepIntent bool
	// Via, if set, returns the servers that the changes have passed through. Each write to the row carries them.
	Via func() string

	to       *target.Server
	pipeline string
	row
}

// Claim fences off every earlier owner, and returns the checkpoint as they left it. The caller must hold the Lease,
// and must have called Install or Create.
func Claim(ctx context.Context, to *target.Server, pipeline string) (*Store, error) {
	// The first eviction frees the row. The update waits for any commit whose reply was lost, and fences.
	// The second ends a session that called RegisterSession in between, and may be about to run DDL.
	if err := evict(ctx, to, pipeline); err != nil {
		return nil, err
	}
	result, err := to.DB.ExecContext(ctx, "UPDATE truelag.checkpoint SET owner = LAST_INSERT_ID(owner + 1)"+wherePipeline(pipeline))
	if err != nil {
		return nil, explain(to, err)
	}
	if err := evict(ctx, to, pipeline); err != nil {
		return nil, err
	}
	// The row is read only now, whatever the caller has read before: until the fence, the last owner could still move it.
	s := &Store{to: to, pipeline: pipeline}
	s.row, err = read(ctx, to, pipeline)
	if err != nil {
		return nil, err
	}
	mine, _ := result.LastInsertId()
	if uint64(mine) != s.owner {
		return nil, ErrFenced
	}
	return s, nil
}

// assignPosition returns the assignments that record a position. It takes the text of the GTIDs that belong in the row.
func assignPosition(p ResumePosition, gtidText string) string {
	gtids := "NULL"
	if p.ByGTID {
		gtids = "'" + gtidText + "'" // It holds only digits, letters and punctuation.
	}
	return fmt.Sprintf("gtids = %s, file = %s, file_offset = %d, %s", gtids, target.Literal(p.File.Name), p.File.Offset, assignFingerprint(p.Last))
}

func assignFingerprint(f Fingerprint) string {
	text, _ := f.MarshalText() // It cannot fail.
	return "fingerprint = " + target.Literal(string(text))
}

// writeSettled returns the statement that records the older part of a pipeline's GTIDs.
func writeSettled(pipeline, gtids string) string {
	return fmt.Sprintf("REPLACE INTO truelag.settled VALUES (%s, '%s')", target.Literal(pipeline), gtids)
}

// Position is the checkpoint as last committed.
func (s *Store) Position() ResumePosition { return s.place }

// Lineage is new whenever the checkpoint is made anew, as after the target has been reloaded.
func (s *Store) Lineage() string { return s.lineage }

// Commit moves the checkpoint in the connection's open transaction, calls write if it is not nil, and commits.
// The move comes first so that it is sent in the same round trip as the rows.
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
	s.place = to
	s.settled = settled
	s.commits++
	return nil
}

// maxGTIDText bounds the GTIDs in the row, which the target logs twice at each commit. A source can have hundreds of retired UUIDs.
const maxGTIDText = 512

// move queues the statements that record a position, and returns the part of it that is then in truelag.settled.
func (s *Store) move(conn *target.Conn, to ResumePosition) (settled position.Set) {
	assignments := "commits = commits + 1, "
	if !s.KeepIntent {
		assignments += "intent = NULL, "
	}
	recent := to.GTIDs.Minus(s.settled).String()
	// MariaDB's sets are never split: they are short, and their numbers can go back.
	if !to.ByGTID || to.Flavor == server.MariaDB || len(recent) <= maxGTIDText {
		s.update(conn, assignments+assignPosition(to, recent))
		return s.settled
	}
	s.update(conn, assignments+assignPosition(to, ""))
	conn.Queue(writeSettled(s.pipeline, to.GTIDs.String()))
	return to.GTIDs
}

// update queues a change to the row. It fails with ErrFenced if another owner has claimed or moved the checkpoint.
func (s *Store) update(conn *target.Conn, assignments string) {
	if s.Via != nil {
		assignments += ", via = " + target.Literal(s.Via())
	}
	conn.Expect(expectOwner)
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
