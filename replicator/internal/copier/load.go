package copier

import (
	"context"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// loader owns one session on the target, and writes one range or one task at a time.
type loader struct {
	*Copier
	slot    int
	conn    *target.Conn
	session writer.Session

	// These count what the open transaction holds.
	rows  map[*table]uint64
	bytes int
}

func (l *loader) connect(ctx context.Context) (err error) {
	if l.conn != nil {
		return nil
	}
	l.rows = map[*table]uint64{}
	if l.conn, err = l.openSession(ctx, l.slot); err != nil {
		return err
	}
	l.conn.LongTrips = l.tripSize
	l.session, err = l.Writer.Attach(ctx, l.conn)
	return err
}

func (c *Copier) closeLoaders() {
	for _, l := range c.loaders {
		if l.conn != nil {
			l.conn.Close()
			l.forgetUncommitted()
		}
	}
}

// load copies one range of a task, or all of it. It reports whether the round can do more of the task.
func (l *loader) load(ctx context.Context, r *round, from *reader, t *task) (hasMore bool, err error) {
	l.countAsLoader(t, 1)
	defer l.countAsLoader(t, -1)
	isUnchanged, err := l.openTables(ctx, r, from, t)
	switch {
	case !isUnchanged:
		return false, err
	case t.inRanges():
		return l.loadRange(ctx, from, t.jobs[0])
	}
	return false, l.loadWhole(ctx, from, t)
}

func (l *loader) countAsLoader(t *task, n int) {
	l.Progress.locked(func() {
		for _, j := range t.jobs {
			j.loaders += n
		}
	})
}

// loadRange copies a table's next range, in one transaction. It reports whether any may be left.
func (l *loader) loadRange(ctx context.Context, from *reader, j *job) (bool, error) {
	part, found, err := l.takeRange(ctx, from, j)
	if !found {
		return false, err
	}
	began := time.Now()
	l.conn.Queue("BEGIN")
	if err := l.copyRows(ctx, from, j, part, nil); err != nil {
		return false, err
	}
	patch, err := j.items(j.patch.Changes...)
	if err != nil {
		return false, err
	}
	patchInRange, err := l.restrict(ctx, patch, j.key, []chunk.Range{part.Range})
	if err == nil {
		err = l.write(ctx, j, slices.Concat(patchInRange...))
	}
	if err != nil {
		return false, err
	}
	l.Progress.locked(func() { j.rangeRows = l.nextRangeRows(part.rows, l.bytes, time.Since(began)) })
	return part.Last != nil, l.commit(ctx, []*job{j}, func(s *tableState) {
		s.Key = j.key
		s.Ranges = s.Ranges.Finish(part.Range)
	})
}

// loadWhole copies tables under one snapshot. It commits now and then, and the tables are stale until it has ended.
func (l *loader) loadWhole(ctx context.Context, from *reader, t *task) error {
	commitIfFull := func() error {
		if l.bytes < rangeBytes {
			return nil
		}
		if err := l.commit(ctx, t.jobs, func(s *tableState) { s.Stale = true }); err != nil {
			return err
		}
		l.conn.Queue("BEGIN")
		return l.awaitTurn(ctx)
	}
	l.conn.Queue("BEGIN")
	for _, j := range t.jobs {
		whole := part{}
		if err := l.measure(ctx, from, j, &whole); err != nil {
			return err
		}
		if err := l.copyRows(ctx, from, j, whole, commitIfFull); err != nil {
			return err
		}
		patch, err := j.items(j.patch.Changes...)
		if err == nil {
			err = l.write(ctx, j, patch)
		}
		if err != nil {
			return err
		}
	}
	return l.commit(ctx, t.jobs, func(s *tableState) {
		s.Ranges = copyplan.AllCopied()
		s.Stale = false
	})
}

// copyRows writes the snapshot's rows in a part of a table, but for those that the patch replaces. It calls afterWrite unless that is nil.
func (l *loader) copyRows(ctx context.Context, from *reader, j *job, p part, afterWrite func() error) error {
	if p.hasLargeRow {
		select {
		case l.largeRows <- struct{}{}:
			defer func() { <-l.largeRows }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var writeErr error
	readErr := j.rows.Read(ctx, from.conn, j.key.Chunk().Condition(p.Range), func(event *binlog.Change) error {
		j.patch.RemoveReplaced(event)
		var items []copyplan.Item
		if items, writeErr = j.items(event); writeErr == nil {
			writeErr = l.write(ctx, j, items)
		}
		if writeErr == nil && afterWrite != nil {
			writeErr = afterWrite()
		}
		return writeErr
	})
	if writeErr != nil {
		return writeErr
	}
	return l.explainReadError(readErr, j)
}

// items returns events of the source's table in the layout of the target's.
func (j *job) items(events ...*binlog.Change) (items []copyplan.Item, err error) {
	for _, event := range events {
		if event.Count == 0 {
			continue
		}
		reshaped, stop := j.binding.Reshape(event)
		if stop != nil {
			return nil, stop
		}
		items = append(items, copyplan.Item{Change: reshaped, To: j.binding.Table})
	}
	return items, nil
}

func (l *loader) write(ctx context.Context, j *job, items []copyplan.Item) error {
	if len(items) == 0 {
		return nil
	}
	if err := l.session.Write(ctx, batch.InOrder(items)); err != nil {
		return explainWriteError(err, j)
	}
	var rows uint64
	for _, item := range items {
		l.bytes += len(item.Data)
		if item.Op == binlog.Insert {
			rows += uint64(item.Count)
		}
	}
	l.rows[j.table] += rows
	l.Progress.locked(func() { j.uncommitted += rows })
	return nil
}

func explainWriteError(err error, j *job) error {
	if server.Errno(err) == errno.DuplicateKey {
		fix := "if the target compares text otherwise than the source, make the values distinct on the source; if someone has written to the table on the target, "
		if j.Merged {
			fix = "if the keys of the shards collide, make them distinct; otherwise "
		}
		err = fault.Stopf(fix+"run `truelag pipeline recopy` for it", "the target refused a row of the copy: %w", err)
	}
	return stopIfRefused(err, "write its rows", j.To)
}

// commit commits the open transaction, together with a change to the states of the tables that it has written to.
func (l *loader) commit(ctx context.Context, jobs []*job, change func(*tableState)) error {
	var tables []*table
	var written []*schema.Definition
	for _, j := range jobs {
		tables = append(tables, j.table)
		// See apply/recheck.go for why tables are checked, and sequences are not.
		if l.rows[j.table] > 0 && j.binding.Table.Type != "SEQUENCE" {
			written = append(written, j.binding.Table.Definition)
		}
	}
	if len(written) > 0 {
		l.conn.CheckAtCommit(target.CommitCheck{
			Shortcut: l.Catalog.UnchangedCondition(written),
			Full:     func(ctx context.Context) error { return l.Catalog.Recheck(ctx, l.conn, written) },
		})
	}
	withRows := func(t *table, s *tableState) {
		s.Rows += l.rows[t]
		change(s)
	}
	err := l.Progress.update(tables, withRows, func(statements ...string) error {
		for _, statement := range statements {
			l.conn.Queue(statement)
		}
		if err := l.conn.Flush(ctx); err != nil {
			return err
		}
		return l.conn.Commit(ctx)
	})
	if err != nil {
		return err
	}
	for _, rows := range l.rows {
		l.Gauges.Rows.Add(rows)
	}
	l.forgetUncommitted()
	return nil
}

func (l *loader) forgetUncommitted() {
	l.Progress.locked(func() {
		for t, rows := range l.rows {
			t.uncommitted -= rows
		}
	})
	clear(l.rows)
	l.bytes = 0
}
