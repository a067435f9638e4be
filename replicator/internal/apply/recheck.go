package apply

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// A server applies a row event by the position of its columns, so it would take one for a table that someone has just altered.
// So each table is checked between its write and the commit. Only after the write does the transaction hold the lock
// that keeps an ALTER out.

// tableChecker is the part of the catalog that workers may use.
type tableChecker interface {
	Recheck(ctx context.Context, session server.Querier, tables []*schema.Definition) error
	UnchangedCondition(tables []*schema.Definition) string
}

// writeAndCheck sends runs, and then checks their tables in a round trip of its own.
func (w *worker) writeAndCheck(ctx context.Context, runs []rowsRun) error {
	if err := w.writeAndFlush(ctx, runs); err != nil {
		return err
	}
	return w.checkTables(ctx, tablesToCheck(runs))
}

// checkAtCommit has the tables of runs checked with the next COMMIT. That costs no round trip while the target sees no DDL.
func (w *worker) checkAtCommit(runs []rowsRun) {
	tables := tablesToCheck(runs)
	if len(tables) > 0 {
		w.conn.CheckAtCommit(target.CommitCheck{
			Shortcut: w.tables.UnchangedCondition(tables),
			Full:     func(ctx context.Context) error { return w.checkTables(ctx, tables) },
		})
	}
}

func (w *worker) checkTables(ctx context.Context, tables []*schema.Definition) error {
	if len(tables) == 0 {
		return nil
	}
	start := time.Now()
	err := w.tables.Recheck(ctx, w.conn, tables)
	w.noteRoundTrip(time.Since(start))
	return err
}

// tablesToCheck returns each table of runs once.
func tablesToCheck(runs []rowsRun) (tables []*schema.Definition) {
	seen := map[*schema.Definition]bool{}
	for i := range runs {
		table := runs[i].Table.Definition
		// A sequence's columns cannot change, and a write to one locks out even SHOW CREATE TABLE.
		if !seen[table] && table.Type != "SEQUENCE" {
			seen[table] = true
			tables = append(tables, table)
		}
	}
	return tables
}
