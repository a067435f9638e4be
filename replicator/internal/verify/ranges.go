package verify

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/chunk"
)

const (
	chunkRows = 10_000
	// A chunk that differs is cut into narrowBy parts, and so are those parts, until a table has maxNarrowed differences.
	narrowBy    = 10
	maxNarrowed = 100
	// The rest of a table is not compared once it has maxDifferences.
	maxDifferences = 1000
)

// margins has an entry for each set of snapshots in which a chunk must differ before that is reported. See snapshot.Take.
var margins = []time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond}

// compareChunks compares a table's rows, a chunk at a time.
func (c *comparison) compareChunks(ctx context.Context, t *table) error {
	var rest chunk.Range
	for {
		if len(c.differences) >= maxDifferences {
			c.skipped = append(c.skipped, "it has too many differences, so not the rows where "+t.key.Describe(rest))
			return nil
		}
		if err := c.refreshSnapshots(ctx, margins[0]); err != nil {
			return err
		}
		next, isLast, err := t.firstRange(ctx, c.snapshots.source, rest, chunkRows)
		if err != nil {
			return err
		}
		err = c.compareChunk(ctx, t, next)
		if err != nil || isLast {
			return err
		}
		rest.After = next.Last
	}
}

// compareChunk compares one chunk, and records where it differs. A table's first difference is confirmed in new snapshots.
func (c *comparison) compareChunk(ctx context.Context, t *table, r chunk.Range) error {
	d, differs, err := c.compareRange(ctx, t, r)
	for _, margin := range margins[1:] {
		if err != nil || !differs || len(c.differences) > 0 {
			break
		}
		c.closeSnapshots()
		if err := c.refreshSnapshots(ctx, margin); err != nil {
			return err
		}
		d, differs, err = c.compareRange(ctx, t, r)
	}
	if err != nil {
		return err
	}
	if !t.isSecondPass {
		c.progress.Rows += d.SourceRows
	}
	c.report(c.progress)
	if !differs {
		return nil
	}
	return c.narrow(ctx, t, d, chunkRows/narrowBy)
}

// compareRange reports whether a range matches none of the target's snapshots.
func (c *comparison) compareRange(ctx context.Context, t *table, r chunk.Range) (d Difference, differs bool, err error) {
	// The source computes its checksum while the target computes its own.
	var want *checksum
	var source errgroup.Group
	source.Go(func() (err error) {
		want, err = t.sourceChecksum(ctx, c.snapshots.source, r)
		return err
	})
	awaitSource := func() (*checksum, error) {
		err := source.Wait()
		return want, err
	}
	targets := c.snapshots.targets
	for i, conn := range targets {
		rows, equal, err := t.matches(ctx, conn, r, awaitSource)
		if err != nil {
			return d, false, err
		}
		d = Difference{keys: r, SourceRows: want.rows, TargetRows: rows}
		if equal {
			// This snapshot is the most likely to match the next range too.
			targets[0], targets[i] = targets[i], targets[0]
			return d, false, nil
		}
	}
	if len(t.json) > 0 && !t.readsJSON {
		t.readsJSON = true
		return c.compareRange(ctx, t, r)
	}
	return d, true, nil
}

// narrow cuts a difference into ranges of the given number of rows, and records those that differ.
// If it is not worth cutting, or none of the parts differs, the difference is recorded whole.
func (c *comparison) narrow(ctx context.Context, t *table, d Difference, rows int) error {
	if rows == 0 || len(t.key) == 0 || c.narrowed >= maxNarrowed || d.TargetRows == 0 {
		c.record(t, d)
		return nil
	}
	found := false
	rest := d.keys
	for {
		part, isLast, err := t.firstRange(ctx, c.snapshots.source, rest, rows)
		if err != nil {
			return err
		}
		inner, differs, err := c.compareRange(ctx, t, part)
		if err != nil {
			return err
		}
		if differs {
			found = true
			if err := c.narrow(ctx, t, inner, rows/narrowBy); err != nil {
				return err
			}
		}
		if isLast {
			break
		}
		rest.After = part.Last
	}
	if !found {
		c.record(t, d)
	}
	return nil
}

// record adds a difference. It joins it to the one before if their ranges touch.
func (c *comparison) record(t *table, d Difference) {
	last := len(c.differences) - 1
	if last >= 0 && c.differences[last].table == t && d.keys.Follows(c.differences[last].keys) {
		before := c.differences[last]
		d.keys.After = before.keys.After
		d.SourceRows += before.SourceRows
		d.TargetRows += before.TargetRows
		c.differences = c.differences[:last]
	}
	d.Range = t.key.Describe(d.keys)
	d.table = t
	c.differences = append(c.differences, d)
	c.narrowed++
}
