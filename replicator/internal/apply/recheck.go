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
	if err := w.session.Write(ctx, runs); err != nil {
		return err
	}
	if err := w.conn.Flush(ctx); err != nil {
		return err
	}
	return w.checkTables(ctx, tablesToCheck(runs, nil))
}

// writeBeforeCommit writes the last runs of a transaction, and has their tables checked with the COMMIT.
// It leaves out the tables of checked, which writeAndCheck has written in the same transaction.
func (w *worker) writeBeforeCommit(ctx context.Context, runs, checked []rowsRun) error {
	tables := tablesToCheck(runs, checked)
	if len(tables) > 0 {
		w.conn.CheckAtCommit(target.CommitCheck{
			Shortcut: w.tables.UnchangedCondition(tables),
			Full:     func(ctx context.Context) error { return w.checkTables(ctx, tables) },
		})
	}
	return w.session.Write(ctx, runs)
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

// tablesToCheck returns the tables that are in runs, and not in checked.
func tablesToCheck(runs, checked []rowsRun) (tables []*schema.Definition) {
	seen := map[*schema.Definition]bool{}
	for i := range checked {
		seen[checked[i].Table.Definition] = true
	}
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
