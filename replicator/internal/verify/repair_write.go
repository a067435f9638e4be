package verify

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rowimage"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Rows are told apart by their hashes, so a repair leaves alone every row that is right. It writes row events through the pipeline's
// writer, with foreign key checks off. So it fires no trigger, and a removed row takes no child with it.

// rowHash is one row's hash, which is the same on any server, and that of its key.
type rowHash struct{ row, key uint64 }

// copies lists the rows that have one rowHash, each by the digest that its own server computes. Only a table without a key has a row twice.
type copies struct{ onSource, onTarget []uint64 }

// rowPlan names the rows to change, by their digests.
type rowPlan struct {
	// remove has rows of the target's. The other two have rows of the source's.
	remove, update, insert []uint64
}

// maxRewrittenRows bounds the rows that one transaction writes or removes in a range that cannot be cut.
const maxRewrittenRows = 10_000

var errTooLarge = fault.Stopf(fixRecopy, "it has too many rows that no key tells apart")

// findRows compares the ranges row by row.
func (w *rewrite) findRows(ctx context.Context) (plan rowPlan, err error) {
	rows := map[rowHash]copies{}
	err = w.eachRow(ctx, w.targetConn, w.to, func(h rowHash, digest uint64) {
		rows[h] = copies{rows[h].onSource, append(rows[h].onTarget, digest)}
	})
	for _, from := range w.from {
		if err != nil {
			break
		}
		err = w.eachRow(ctx, w.sourceConn, from, func(h rowHash, digest uint64) {
			rows[h] = copies{append(rows[h].onSource, digest), rows[h].onTarget}
		})
	}
	if err != nil {
		return plan, err
	}
	maps.DeleteFunc(rows, func(_ rowHash, c copies) bool { return len(c.onSource) == len(c.onTarget) })
	if w.othersRows != "" {
		plan = w.planInserts(rows)
	} else {
		plan = w.planAll(rows)
	}
	if max(len(plan.remove), len(plan.insert)) > maxRewrittenRows {
		return plan, errTooLarge
	}
	return plan, nil
}

// planAll makes the target's rows exactly the source's.
func (w *rewrite) planAll(differing map[rowHash]copies) (plan rowPlan) {
	// To remove a row and insert it again cannot collide with the old unique values. But it would lose the target's own columns.
	updates := w.hasOwnColumns() && w.keyColumns() != nil
	sourceKeys, targetKeys := map[uint64]bool{}, map[uint64]bool{}
	for h, c := range differing {
		sourceKeys[h.key] = sourceKeys[h.key] || len(c.onSource) > 0
		targetKeys[h.key] = targetKeys[h.key] || len(c.onTarget) > 0
	}
	for h, c := range differing {
		if updates && sourceKeys[h.key] && targetKeys[h.key] {
			plan.update = append(plan.update, c.onSource...)
		} else {
			plan.remove = append(plan.remove, c.onTarget...)
			plan.insert = append(plan.insert, c.onSource...)
		}
	}
	return plan
}

// planInserts only adds the rows that the target lacks, because each row that it has may be someone else's.
func (w *rewrite) planInserts(differing map[rowHash]copies) (plan rowPlan) {
	for _, c := range differing {
		switch {
		case len(c.onTarget) == 0:
			plan.insert = append(plan.insert, c.onSource...)
		case len(c.onTarget) < len(c.onSource):
			w.noteProblem("it has no key, and the target has too few copies of some rows; add those by hand")
		case !w.isSubset:
			w.noteProblem("the target has rows that the source lacks, and " + w.othersRows)
		}
	}
	return plan
}

func (w *rewrite) eachRow(ctx context.Context, conn *sql.Conn, from string, use func(h rowHash, digest uint64)) error {
	var key []string
	for _, column := range w.keyColumns() {
		key = append(key, bytesOf(column))
	}
	var keyHash, digest uint64
	count := 0
	rest := fmt.Sprintf(" FROM %s WHERE %s LIMIT %d", from, w.where, maxUncutRows+1)
	err := w.eachHashWith(ctx, conn, rest, map[*uint64]string{&keyHash: digestOf(key), &digest: w.digest}, func(hash uint64) {
		count++
		use(rowHash{hash, keyHash}, digest)
	})
	if count > maxUncutRows {
		return errTooLarge
	}
	return err
}

// keyColumns returns the source's columns for the target's key. It returns nil if there is none, or if a source lacks one of them.
func (w *rewrite) keyColumns() (columns []*schema.Column) {
	key := w.target.Key()
	if key == nil {
		return nil
	}
	for _, i := range key.Columns {
		name := w.target.Columns[i].Name
		if slices.ContainsFunc(w.sources, func(s sourceTable) bool { return !s.Has(name) }) {
			return nil
		}
		columns = append(columns, w.sources[0].Column(name))
	}
	return columns
}

func (w *rewrite) hasOwnColumns() bool { return len(w.target.Columns) > len(sharedColumns(w.sources)) }

// write carries out a plan in one transaction.
func (w *rewrite) write(ctx context.Context, plan rowPlan) error {
	if len(plan.remove)+len(plan.update)+len(plan.insert) == 0 {
		return nil
	}
	sources, err := w.bindSources(ctx)
	if err != nil {
		return err
	}
	conn, err := w.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := w.Repair.Writer.Attach(ctx, conn)
	if err != nil {
		return err
	}
	var removed, written int
	err = w.stepper.Commit(ctx, conn, []*schema.Definition{sources[0].Table.Definition}, func() (err error) {
		removed, err = w.removeRows(ctx, session, plan.remove)
		if err != nil {
			return err
		}
		updated, err := w.copyRows(ctx, session, sources, binlog.Update, plan.update)
		if err != nil {
			return err
		}
		inserted, err := w.copyRows(ctx, session, sources, binlog.Insert, plan.insert)
		written = updated + inserted
		return err
	})
	if err == nil {
		w.removed += removed
		w.written += written
	}
	return err
}

// boundSource reads one of the source's tables, and says where its rows go.
type boundSource struct {
	*schema.Binding
	reader *rowimage.Reader
}

// bindSources has the pipeline prove that the target's table takes the rows of each source, as it does for rows from the binlog.
func (w *rewrite) bindSources(ctx context.Context) ([]boundSource, error) {
	sources := make([]boundSource, len(w.sources))
	logs := make([]*binlog.Table, len(w.sources))
	for i, s := range w.sources {
		reader, err := rowimage.NewReader(s.Definition)
		if err != nil {
			return nil, fault.NewStop(err, "repair it by hand")
		}
		sources[i].reader, logs[i] = reader, reader.Log
	}
	bindings, err := w.stepper.Bind(ctx, logs)
	for i, b := range bindings {
		if b.Table == nil {
			return nil, cmp.Or(b.Stop, fault.Stopf("repair it by hand", "the pipeline leaves out %s", logs[i]))
		}
		sources[i].Binding = b
	}
	return sources, err
}

// withDigests returns the condition for those rows of the ranges that have one of the digests.
func (w *rewrite) withDigests(digests []uint64) string {
	list := make([]string, len(digests))
	for i, digest := range digests {
		list[i] = strconv.FormatUint(digest, 10)
	}
	return w.where + " AND " + w.digest + " IN (" + strings.Join(list, ",") + ")"
}

// removeRows reads rows from the target, and sends them back as delete events.
func (w *rewrite) removeRows(ctx context.Context, session writer.Session, digests []uint64) (count int, err error) {
	if len(digests) == 0 {
		return 0, nil
	}
	reader, err := rowimage.NewReader(w.target)
	if err != nil {
		return 0, fault.NewStop(err, "repair it by hand")
	}
	columns := make([]int, len(w.target.Columns))
	for i := range columns {
		columns[i] = i
	}
	const mayHaveForeignKeys = true
	table := schema.NewTable(w.target, reader.Log, columns, 0, mayHaveForeignKeys)
	err = reader.Read(ctx, w.targetConn, w.withDigests(digests), func(rows *binlog.Change) error {
		count += rows.Count
		remove := *rows
		remove.Op, remove.Before, remove.After = binlog.Delete, rows.After, binlog.AllColumns
		return session.Write(ctx, batch.InOrder([]batch.Item[*schema.Table]{{Change: &remove, To: table}}))
	})
	return count, err
}

// copyRows reads rows from the sources, and sends them as inserts or as updates.
func (w *rewrite) copyRows(ctx context.Context, session writer.Session, sources []boundSource, op binlog.Op, digests []uint64) (count int, err error) {
	if len(digests) == 0 {
		return 0, nil
	}
	for _, source := range sources {
		err := source.reader.Read(ctx, w.sourceConn, w.withDigests(digests), func(rows *binlog.Change) error {
			count += rows.Count
			if op == binlog.Update {
				rows = asUpdates(rows, w.keyColumns())
			}
			rows, stop := source.Reshape(rows)
			if stop != nil {
				return stop
			}
			return session.Write(ctx, batch.InOrder([]batch.Item[*schema.Table]{{Change: rows, To: source.Table}}))
		})
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

// asUpdates turns inserts into updates that find each row by its key, and set all its columns.
func asUpdates(inserts *binlog.Change, key []*schema.Column) *binlog.Change {
	log := inserts.Table
	var keyColumns []int
	for _, column := range key {
		keyColumns = append(keyColumns, slices.IndexFunc(log.Columns, func(c binlog.Column) bool { return strings.EqualFold(c.Name, column.Name) }))
	}
	updates := *inserts
	updates.Op, updates.Before, updates.Data = binlog.Update, binlog.NewColumns(len(log.Columns), keyColumns...), nil
	fields := make([]binlog.Field, len(log.Columns))
	for row := range inserts.Rows() {
		log.Split(fields, row.After, inserts.After)
		updates.Data = append(log.AppendImage(updates.Data, fields, updates.Before), row.After...)
	}
	return &updates
}
