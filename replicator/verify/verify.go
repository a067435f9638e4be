package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/rules"
	"github.com/truelag/truelag/replicator/schema"
)

// Progress is one report from a comparison.
type Progress struct {
	Rows      int64 `json:"rows"`       // compared so far
	TotalRows int64 `json:"total_rows"` // the source's estimate
	Tables    int   `json:"tables"`     // finished so far
	// At most one of these is set.
	Difference *Difference `json:"difference,omitempty"`
	Note       string      `json:"note,omitempty"`
}

// Difference is a part of a table that is not the same on both sides.
type Difference struct {
	Table string `json:"table"` // the target's name for it
	// Range is a condition on the key, or else Problem says why no rows could be compared.
	Range      string `json:"range,omitempty"`
	Problem    string `json:"problem,omitempty"`
	SourceRows int64  `json:"source_rows"`
	TargetRows int64  `json:"target_rows"`

	keys keyRange
}

const (
	chunkRows = 10_000
	// A differing chunk is cut into tenths, again and again, for as long as a table has few differences.
	narrowBy, mostNarrowed = 10, 100
	mostDifferences        = 1000
	// A table is compared again if DDL got in the way.
	tableAttempts = 5
)

// margins has an entry for each look that must find a chunk different before it counts.
var margins = []time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond}

type comparison struct {
	Pair
	report   func(Progress)
	progress Progress
	view     *view
	warned   bool
	// In the table in hand: the differences, and how many there were before neighbours were joined.
	found    []Difference
	narrowed int
}

// Verify compares every replicated table, in chunks. It takes no locks but those of a plain SELECT.
func (p Pair) Verify(ctx context.Context, report func(Progress)) error {
	c := &comparison{Pair: p, report: report}
	defer c.dropView()
	targets, sources, err := c.list(ctx)
	if err != nil {
		return fmt.Errorf("listing the source's tables: %w", err)
	}
	report(c.progress)
	for _, to := range targets {
		if err := c.table(ctx, to, sources[to]); err != nil {
			return fmt.Errorf("comparing %s: %w", to, err)
		}
		c.progress.Tables++
		report(c.progress)
	}
	return nil
}

func (c *comparison) note(format string, args ...any) {
	p := c.progress
	p.Note = fmt.Sprintf(format, args...)
	c.report(p)
}

func (c *comparison) list(ctx context.Context) (targets []ddl.Name, sources map[ddl.Name][]ddl.Name, err error) {
	rows, err := server.Query(ctx, c.Source, `SELECT table_schema, table_name, table_rows FROM information_schema.tables
		WHERE table_type NOT IN ('VIEW', 'SEQUENCE') AND table_schema`+rules.NotSystem+" ORDER BY 1, 2")
	sources = map[ddl.Name][]ddl.Name{}
	for _, row := range rows {
		switch m := c.Rules.Map(schema.NameIn(row)); {
		case m.LeftOut != "":
		case len(m.Skip) > 0:
			c.note("%s is not compared: a filter makes it differ", schema.NameIn(row))
		default:
			if sources[m.To] == nil {
				targets = append(targets, m.To)
			}
			sources[m.To] = append(sources[m.To], schema.NameIn(row))
			c.progress.TotalRows += int64(row.Uint("table_rows"))
		}
	}
	if err == nil && len(rows) == 0 {
		c.note("the source shows %s no tables; it needs SELECT on those to compare", c.SourceInfo.Account)
	}
	return targets, sources, err
}

func (c *comparison) dropView() {
	if c.view != nil {
		c.view.close()
	}
	c.view = nil
}

// refresh makes sure of a view that is not too old.
func (c *comparison) refresh(ctx context.Context, margin time.Duration) (err error) {
	if c.view != nil && time.Since(c.view.taken) < viewLife {
		return nil
	}
	c.dropView()
	if c.view, err = c.open(ctx, margin); err == nil && c.view.behind && !c.warned {
		c.warned = true
		c.note("the pipeline has stopped, so rows that the source has changed since then will differ too")
	}
	return err
}

// table reports what differs, unless DDL on the source may explain it.
func (c *comparison) table(ctx context.Context, to ddl.Name, from []ddl.Name) error {
	for range tableAttempts {
		if err := c.refresh(ctx, margins[0]); err != nil {
			return err
		}
		since, behind, rows := c.view.since, c.view.behind, c.progress.Rows
		c.found, c.narrowed = nil, 0
		err := c.scan(ctx, to, from)
		if err == nil && len(c.found) == 0 || err != nil && server.Errno(err) == 0 {
			return err
		}
		c.dropView()
		if altered, ddlErr := c.Pipeline.HasDDL(ctx, since, from...); ddlErr != nil {
			return ddlErr
		} else if altered && !behind {
			c.progress.Rows = rows
			continue
		}
		if fault.IsRefusal(err) {
			c.found, err = append(c.found, Difference{Problem: server.Mask(err)}), nil
		}
		for _, d := range c.found {
			p := c.progress
			d.Table, p.Difference = to.String(), &d
			c.report(p)
		}
		return err
	}
	c.note("%s is not compared: the source keeps running DDL on it", to)
	return nil
}

func (c *comparison) scan(ctx context.Context, to ddl.Name, from []ddl.Name) error {
	t, err := c.define(ctx, to, from)
	if t == nil {
		return err
	}
	for rest, done := (keyRange{}), false; !done; {
		if len(c.found) >= mostDifferences {
			c.found = append(c.found, Difference{Problem: "too many differences; not compared where " + t.describe(rest)})
			break
		}
		if err := c.refresh(ctx, margins[0]); err != nil {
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

// define returns nil if there are no rows to compare.
func (c *comparison) define(ctx context.Context, to ddl.Name, from []ddl.Name) (*table, error) {
	to = c.Target.Stored(to)
	var targets map[ddl.Name]*schema.Definition
	var target errgroup.Group
	target.Go(func() (err error) {
		targets, err = schema.Describe(ctx, c.Target.DB, []ddl.Name{to})
		return err
	})
	sources, err := schema.Describe(ctx, c.Source, from)
	err = cmp.Or(err, target.Wait())
	from = slices.DeleteFunc(slices.Clone(from), func(name ddl.Name) bool { return sources[name] == nil })
	if err != nil || len(from) == 0 {
		return nil, err // it has been dropped since it was listed
	}
	if targets[to] == nil {
		c.found = append(c.found, Difference{Problem: "the target has no such table"})
		return nil, nil
	}
	for _, name := range from {
		if problem := targets[to].Compare(sources[name], true); problem != nil {
			c.found = append(c.found, Difference{Problem: problem.Error()})
			return nil, nil //nolint:nilerr // it is a finding, not a failure
		}
	}
	oldJSON := c.SourceInfo.Version.AtLeast(8, 0, 0) != c.Target.Version.AtLeast(8, 0, 0)
	return newTable(from, sources[from[0]], targets[to], oldJSON), nil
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
	var want *sum
	var source errgroup.Group // the two servers add up side by side
	source.Go(func() (err error) {
		want, err = t.sum(ctx, c.view.source, r, t.from...)
		return err
	})
	for i, conn := range c.view.targets {
		got, err := t.sum(ctx, conn, r, t.to)
		if err = cmp.Or(source.Wait(), err); err != nil {
			return d, false, err
		}
		if d = (Difference{keys: r, SourceRows: want.rows, TargetRows: got.rows}); got.equal(want) {
			c.view.targets[0], c.view.targets[i] = conn, c.view.targets[0] // it is the likeliest for the next range too
			return d, false, nil
		}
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
	if n := len(c.found) - 1; n >= 0 && slices.Equal(c.found[n].keys.last, d.keys.after) {
		last := c.found[n]
		d.keys.after, d.SourceRows, d.TargetRows = last.keys.after, d.SourceRows+last.SourceRows, d.TargetRows+last.TargetRows
		c.found = c.found[:n]
	}
	d.Range = t.describe(d.keys)
	c.found = append(c.found, d)
	c.narrowed++
}
