package verify

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	chunkRows = 10_000
	// A differing chunk is cut into tenths, again and again, for as long as a table has few differences.
	narrowBy, mostNarrowed = 10, 100
	mostDifferences        = 1000
)

// margins has an entry for each look that must find a chunk different before it counts.
var margins = []time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond}

// scan compares a table's rows, a chunk at a time.
func (c *comparison) scan(ctx context.Context, t *table) error {
	for rest, done := (keyRange{}), false; !done; {
		if len(c.found) >= mostDifferences {
			c.skipped = append(c.skipped, "it has too many differences, so not the rows where "+t.describe(rest))
			break
		}
		err := c.refresh(ctx, margins[0])
		if err != nil {
			return err
		}
		var chunk keyRange
		if chunk, done, err = t.cut(ctx, c.view.source, rest, chunkRows); err != nil {
			return err
		}
		if err := c.chunk(ctx, t, chunk); err != nil {
			return err
		}
		rest.after = chunk.last
	}
	return nil
}

func (c *comparison) chunk(ctx context.Context, t *table, r keyRange) error {
	d, differs, err := c.compare(ctx, t, r)
	for _, margin := range margins[1:] {
		if err != nil || !differs || len(c.found) > 0 {
			break
		}
		c.dropView()
		if err = c.refresh(ctx, margin); err == nil {
			d, differs, err = c.compare(ctx, t, r)
		}
	}
	if err != nil {
		return err
	}
	c.progress.Rows += d.SourceRows
	if c.report(c.progress); !differs {
		return nil
	}
	return c.narrow(ctx, t, d, chunkRows/narrowBy)
}

// compare reports whether a range matches none of the target's snapshots.
func (c *comparison) compare(ctx context.Context, t *table, r keyRange) (d Difference, differs bool, err error) {
	var want *tally
	var source errgroup.Group // the two servers add up side by side
	source.Go(func() (err error) {
		want, err = t.sourceTally(ctx, c.view.source, r)
		return err
	})
	await := func() (*tally, error) {
		err := source.Wait()
		return want, err
	}
	for i, conn := range c.view.targets {
		rows, equal, err := t.matches(ctx, conn, r, await)
		if err != nil {
			return d, false, err
		}
		d = Difference{keys: r, SourceRows: want.rows, TargetRows: rows}
		if equal {
			c.view.targets[0], c.view.targets[i] = conn, c.view.targets[0] // it is the likeliest for the next range too
			return d, false, nil
		}
	}
	if len(t.json) > 0 && !t.readsJSON {
		t.readsJSON = true
		return c.compare(ctx, t, r)
	}
	return d, true, nil
}

// narrow records the smaller ranges within d that differ, or else d itself.
func (c *comparison) narrow(ctx context.Context, t *table, d Difference, rows int) error {
	found := false
	for rest, done := d.keys, rows == 0 || len(t.key) == 0 || c.narrowed >= mostNarrowed || d.TargetRows == 0; !done; {
		part, isAll, err := t.cut(ctx, c.view.source, rest, rows)
		if err != nil {
			return err
		}
		inner, differs, err := c.compare(ctx, t, part)
		if differs {
			found, err = true, c.narrow(ctx, t, inner, rows/narrowBy)
		}
		if err != nil {
			return err
		}
		rest.after, done = part.last, isAll
	}
	if !found {
		c.record(t, d)
	}
	return nil
}

// record joins a difference to the last if they touch.
func (c *comparison) record(t *table, d Difference) {
	if n := len(c.found) - 1; n >= 0 && d.keys.after != nil && slices.Equal(c.found[n].keys.last, d.keys.after) {
		last := c.found[n]
		d.keys.after, d.SourceRows, d.TargetRows = last.keys.after, d.SourceRows+last.SourceRows, d.TargetRows+last.TargetRows
		c.found = c.found[:n]
	}
	d.Range = t.describe(d.keys)
	c.found = append(c.found, d)
	c.narrowed++
}
