package checkpoint

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// CopyAgain is the way out that needs no dump.
const CopyAgain = "run `truelag pipeline recopy` to copy everything again"

// StartOver is the way out when a target cannot go on from its checkpoint.
const StartOver = CopyAgain + ", or load the target from a new dump, point `start:` at that dump, and run `truelag pipeline reset`"

// History is the part of a checkpoint that seldom changes. It has a row of its own, so that no commit has to log it,
// and so that a checkpoint which was deleted can be told from one that never was.
type History struct {
	// Start is what the pipeline began from, and Rules are those in force. Both are JSON.
	Start, Rules []byte
}

// Begun reports whether the pipeline has had a checkpoint since it was last reset.
func (h History) Begun() bool { return h.Start != nil }

// WasReset reports whether an operator has asked for the pipeline to begin again.
func (h History) WasReset() bool { return !h.Begun() && h.Rules != nil }

// Histories returns the History of each pipeline that has begun on a target, by its name.
func Histories(ctx context.Context, to *target.Server) (map[string]History, error) {
	rows, err := server.Query(ctx, to.DB, "SELECT pipeline, began_from, rules FROM truelag.history WHERE began_from IS NOT NULL")
	if isAbsent(err) {
		return nil, nil
	}
	all := map[string]History{}
	for _, row := range rows {
		all[row.Text("pipeline")] = History{Start: []byte(row.Text("began_from")), Rules: []byte(row.Text("rules"))}
	}
	return all, explain(to, err)
}

// ReadHistoryOn returns the start and the rules of a pipeline whose target is any server. They are empty if it has not begun there.
func ReadHistoryOn(ctx context.Context, q server.Querier, pipeline string) (History, error) {
	rows, err := server.Query(ctx, q, "SELECT began_from, rules FROM truelag.history"+wherePipeline(pipeline))
	if len(rows) == 0 {
		return History{}, err
	}
	return History{Start: []byte(rows[0].Text("began_from")), Rules: []byte(rows[0].Text("rules"))}, err
}

// Stored is all that a target holds of a pipeline.
type Stored struct {
	// Found says that there is a checkpoint.
	Found    bool
	Position ResumePosition
	// History is zero beside a checkpoint of an older format.
	History History
	// Copying says that a copy is not whole, so that the target lacks rows from before the position.
	Copying bool
}

// Load reads what a target holds of a pipeline.
func Load(ctx context.Context, to *target.Server, pipeline string) (Stored, error) {
	var h History
	err := to.DB.QueryRowContext(ctx, "SELECT began_from, rules FROM truelag.history"+wherePipeline(pipeline)).Scan(&h.Start, &h.Rules)
	if err != nil && !errors.Is(err, sql.ErrNoRows) && !isAbsent(err) {
		return Stored{}, explain(to, err)
	}
	r, found, err := find(ctx, to, pipeline)
	if found && r.format >= historyFormat && !h.Begun() {
		err = fault.Stopf(fixRow, "the checkpoint, of format %d, has lost its row in truelag.history", r.format)
	}
	return Stored{Found: found, Position: r.place, History: h, Copying: r.format == copyingFormat}, err
}

// write returns the statement that records h.
func (h History) write(pipeline string) string {
	return upsertHistory(pipeline, fmt.Sprintf("began_from = %s, rules = %s", target.Literal(string(h.Start)), target.Literal(string(h.Rules))))
}

func upsertHistory(pipeline, assignments string) string {
	return fmt.Sprintf("INSERT INTO truelag.history SET pipeline = %s, %s ON DUPLICATE KEY UPDATE %[2]s", target.Literal(pipeline), assignments)
}

// Create makes a pipeline's first checkpoint.
func Create(ctx context.Context, to *target.Server, pipeline string, at ResumePosition, h History) error {
	if err := Install(ctx, to); err != nil {
		return err
	}
	return transact(ctx, to, creation(pipeline, historyFormat, at, h)...)
}

// creation returns the statements that make a checkpoint.
func creation(pipeline string, format int, at ResumePosition, h History) []string {
	insert := fmt.Sprintf("INSERT INTO truelag.checkpoint SET pipeline = %s, format = %d, lineage = '%s', owner = 0, commits = 0, flavor = %s, server = %s, %s",
		target.Literal(pipeline), format, rand.Text(), target.Literal(string(at.Flavor)), target.Literal(at.Server), assignPosition(at, at.GTIDs.String()))
	return []string{insert, writeSettled(pipeline, ""), h.write(pipeline)}
}

// Amend records a new History, and the fingerprint of the present position. It brings an older format up to date.
func (s *Store) Amend(ctx context.Context, h History, last Fingerprint) error {
	conn, err := s.to.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Queue("BEGIN")
	s.update(conn, fmt.Sprintf("format = GREATEST(format, %d), %s", historyFormat, assignFingerprint(last)))
	conn.Queue(writeSettled(s.pipeline, s.settled.String()))
	conn.Queue(h.write(s.pipeline))
	if err := conn.Flush(ctx); err != nil {
		return explain(s.to, err)
	}
	s.place.Last = last
	return conn.Exec(ctx, "COMMIT")
}

// RestoreHistory writes a History back to a target that has lost it, so that the loss is known after a restart too.
func RestoreHistory(ctx context.Context, to *target.Server, pipeline string, h History) error {
	if err := Install(ctx, to); err != nil {
		return err
	}
	return transact(ctx, to, h.write(pipeline))
}

// Paused reports whether an operator has paused the pipeline.
func Paused(ctx context.Context, to *target.Server, pipeline string) (paused bool, err error) {
	err = to.DB.QueryRowContext(ctx, "SELECT paused FROM truelag.history"+wherePipeline(pipeline)).Scan(&paused)
	if errors.Is(err, sql.ErrNoRows) || isAbsent(err) {
		return false, nil
	}
	return paused, explain(to, err)
}

// SetPaused records a pause, or its end. It writes nothing if that is no change.
func SetPaused(ctx context.Context, to *target.Server, pipeline string, paused bool) error {
	was, err := Paused(ctx, to, pipeline)
	if err != nil || was == paused {
		return err
	}
	if err := Install(ctx, to); err != nil {
		return err
	}
	_, err = to.DB.ExecContext(ctx, upsertHistory(pipeline, fmt.Sprint("paused = ", paused)))
	return explain(to, err)
}

// Forget removes a pipeline's checkpoint and its History, and leaves any pause. The caller must hold the Lease.
func Forget(ctx context.Context, to *target.Server, pipeline string) error {
	if err := Install(ctx, to); err != nil {
		return err
	}
	if err := evict(ctx, to, pipeline); err != nil {
		return err
	}
	wasReset := upsertHistory(pipeline, "began_from = NULL, rules = '{}'") // See WasReset.
	return transact(ctx, to, append(removal(pipeline), wasReset)...)
}

// removal returns the statements that remove a checkpoint.
func removal(pipeline string) []string {
	return []string{
		"DELETE FROM truelag.checkpoint" + wherePipeline(pipeline),
		"DELETE FROM truelag.settled" + wherePipeline(pipeline),
		"DELETE FROM truelag.prepared" + wherePipeline(pipeline),
	}
}
