package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// job is one table or sequence on the target, and those of the source whose rows it must have.
type job struct {
	Object
	from     []ddl.Name
	filtered []ddl.Name // other shards, whose rows a filter makes differ
	rows     int64      // the source's estimate
}

// attempts is how often a table is compared, and the tables are listed, while DDL gets in the way.
const attempts = 5

// errGone says that the source no longer has a table that it listed.
var errGone = errors.New("the table is gone")

// rows compares every table. It lists them again at the end, since one may have been renamed or created meanwhile.
func (c *comparison) rows(ctx context.Context) error {
	done := map[Object]bool{}
	for attempt := 0; ; attempt++ {
		jobs, err := c.list(ctx)
		if err != nil {
			return fmt.Errorf("listing the source's tables: %w", err)
		}
		jobs = slices.DeleteFunc(jobs, func(j *job) bool { return done[j.Object] })
		if len(jobs) == 0 || attempt == attempts {
			for _, j := range jobs {
				c.unchecked(j.Object, busyWithDDL)
			}
			return nil
		}
		for _, j := range jobs {
			c.progress.TotalRows += j.rows
		}
		c.report(c.progress)
		if attempt > 0 {
			c.dropView()
		}
		for i, j := range jobs {
			err := c.job(ctx, j, jobs[i:])
			if err != nil && !errors.Is(err, errGone) {
				return fmt.Errorf("comparing %s: %w", j.Object, err)
			}
			done[j.Object] = err == nil
		}
	}
}

// list leaves out the tables that the source's account cannot read, which blindSpots has named.
func (c *comparison) list(ctx context.Context) ([]*job, error) {
	rows, err := server.Query(ctx, c.Source, `SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables
		WHERE table_type <> 'VIEW' AND table_schema`+rules.NotSystem+" ORDER BY 1, 2")
	var jobs []*job
	byTarget := map[Object]*job{}
	for _, row := range rows {
		name := schema.NameIn(row)
		m := c.Rules.Map(name)
		to := Object{Table, c.Target.Stored(m.To)}
		if row.Text("table_type") == "SEQUENCE" {
			to.Kind = Sequence
		}
		if m.LeftOut != "" || !c.objects.sourceAccess.grants.OnTable("SELECT", name) {
			continue
		}
		j := byTarget[to]
		if j == nil {
			j = &job{Object: to}
			byTarget[to], jobs = j, append(jobs, j)
		}
		if len(m.Skip) > 0 {
			j.filtered = append(j.filtered, name)
		} else {
			j.from, j.rows = append(j.from, name), j.rows+int64(row.Uint("table_rows"))
		}
	}
	return jobs, err
}

// job compares one job's rows. Pending has the jobs that are left, with this one first.
func (c *comparison) job(ctx context.Context, j *job, pending []*job) error {
	for _, name := range j.filtered {
		c.note("the rows of %s are not compared: a filter makes them differ", name)
	}
	switch {
	case len(j.from) == 0, j.Kind == Sequence && c.misdefined[j.Object]:
		return nil
	case j.Kind == Sequence:
		err := c.sequence(ctx, j.Name, j.from[0])
		if fault.IsRefusal(err) {
			c.unchecked(j.Object, server.Mask(err))
			return nil
		}
		return err
	}
	if err := c.table(ctx, j, pending); err != nil {
		return err
	}
	c.progress.Tables++
	c.report(c.progress)
	return nil
}

// table reports what differs, unless DDL on the source may explain it.
func (c *comparison) table(ctx context.Context, j *job, pending []*job) error {
	for range attempts {
		if err := c.refresh(ctx, margins[0]); err != nil {
			return err
		}
		since, behind, rows := c.view.since, c.view.behind, c.progress.Rows
		c.found, c.narrowed, c.skipped = nil, 0, nil
		err := c.scanAll(ctx, j, pending)
		if errors.Is(err, errTooManyRows) {
			c.skipped, err = append(c.skipped, err.Error()), nil
		}
		if err == nil && len(c.found)+len(c.skipped) == 0 || err != nil && server.Errno(err) == 0 {
			return err
		}
		altered, ddlErr := c.Pipeline.HasDDL(ctx, since, j.from...)
		if ddlErr != nil {
			return ddlErr
		}
		if altered && !behind {
			c.dropView()
			c.progress.Rows = rows
			continue
		}
		if fault.IsRefusal(err) {
			c.skipped, err = append(c.skipped, server.Mask(err)), nil
		}
		for _, d := range c.found {
			d.Kind, d.Table = Table, j.Name.String()
			c.differs(d)
		}
		for _, reason := range c.skipped {
			c.unchecked(j.Object, reason)
		}
		return err
	}
	c.unchecked(j.Object, busyWithDDL)
	return nil
}

func (c *comparison) scanAll(ctx context.Context, j *job, pending []*job) error {
	described, err := c.describe(ctx, pending)
	if err != nil {
		return err
	}
	var sources []*schema.Definition
	for _, name := range j.from {
		if d := described.sources[name]; d != nil {
			sources = append(sources, d)
		}
	}
	if len(sources) == 0 {
		return errGone
	}
	for _, t := range c.plan(j, sources, described.targets[j.Name]) {
		if err := c.scan(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the comparisons that cover a job. It records what they cannot cover.
func (c *comparison) plan(j *job, sources []*schema.Definition, target *schema.Definition) []*table {
	problem := mismatch(sources, target)
	switch {
	case problem != "" && !c.misdefined[j.Object]:
		c.found = append(c.found, Difference{Problem: problem})
		return nil
	case target == nil:
		return nil
	case problem != "":
		c.skipped = append(c.skipped, "its rows, because "+problem)
		return nil
	}
	sameJSON := c.SourceInfo.Flavor == c.Target.Flavor && c.SourceInfo.IsMySQL(8, 0, 0) == c.Target.IsMySQL(8, 0, 0)
	shared := *sources[0]
	var names []ddl.Name
	for _, shard := range sources {
		names = append(names, shard.Name)
		shared.Columns = slices.DeleteFunc(slices.Clone(shared.Columns), func(column schema.Column) bool { return !hasColumn(shard, column.Name) })
	}
	var tables []*table
	if len(j.filtered) == 0 {
		whole := newTable(names, &shared, target, sameJSON)
		whole.key = rangeKey(sources[0], &shared, target)
		tables = append(tables, whole)
	}
	// Where sums cannot cover all of a shard, each of its rows is looked for among the target's.
	for _, shard := range sources {
		if len(j.filtered) > 0 || len(shard.Columns) > len(shared.Columns) {
			part := newTable([]ddl.Name{shard.Name}, shard, target, sameJSON)
			part.key, part.isPart = rangeKey(shard, shard, target), true
			tables = append(tables, part)
		}
	}
	return tables
}

// mismatch says why the target's table cannot hold the rows of the source's, or is empty.
func mismatch(sources []*schema.Definition, target *schema.Definition) string {
	if target == nil {
		return noSuchTable
	}
	for _, source := range sources {
		if problem := target.Compare(source, true); problem != nil {
			return problem.Error()
		}
	}
	return ""
}

// descriptions are the columns and keys of some jobs' tables.
type descriptions struct {
	jobs             []*job
	sources, targets map[ddl.Name]*schema.Definition
}

// describe returns descriptions that cover the first job. It reads those of the next few too, which is much faster than one by one.
func (c *comparison) describe(ctx context.Context, pending []*job) (*descriptions, error) {
	const jobsAtOnce = 100
	if d := c.view.described; d != nil && slices.Contains(d.jobs, pending[0]) {
		return d, nil
	}
	d := &descriptions{jobs: pending[:min(len(pending), jobsAtOnce)]}
	var sources, targets []ddl.Name
	for _, j := range d.jobs {
		sources, targets = append(sources, j.from...), append(targets, j.Name)
	}
	var both errgroup.Group
	both.Go(func() (err error) { d.sources, err = schema.Describe(ctx, c.Source, sources); return err })
	both.Go(func() (err error) { d.targets, err = schema.Describe(ctx, c.Target.DB, targets); return err })
	if err := both.Wait(); err != nil {
		return nil, err
	}
	c.view.described = d
	return d, nil
}
