package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	from []ddl.Name
	// filtered holds the source's other tables that go to it, whose rows a filter makes differ.
	filtered      []ddl.Name
	estimatedRows int64
	// hasOtherRows says that the target's table may hold more rows than from has, although filtered is empty.
	hasOtherRows bool
}

// maxDDLRetries is how often a table is compared, and how often the tables are listed, while DDL gets in the way.
const maxDDLRetries = 5

// errGone says that the source no longer has a table that it listed.
var errGone = errors.New("the table is gone")

// compareRows compares every table. It lists them again at the end, since one may have been renamed or created meanwhile.
func (c *comparison) compareRows(ctx context.Context) error {
	done := map[Object]bool{}
	for attempt := 0; ; attempt++ {
		jobs, err := c.listJobs(ctx)
		if err != nil {
			return fmt.Errorf("listing the source's tables: %w", err)
		}
		jobs = slices.DeleteFunc(jobs, func(j *job) bool { return done[j.Object] })
		if len(jobs) == 0 || attempt == maxDDLRetries {
			for _, j := range jobs {
				c.reportUnchecked(j.Object, busyWithDDL)
			}
			return nil
		}
		for _, j := range jobs {
			c.progress.TotalRows += j.estimatedRows
		}
		c.report(c.progress)
		if attempt > 0 {
			c.closeSnapshots()
		}
		for i, j := range jobs {
			err := c.compareJob(ctx, j, jobs[i:])
			if err != nil && !errors.Is(err, errGone) {
				return fmt.Errorf("comparing %s: %w", j.Object, err)
			}
			done[j.Object] = err == nil
		}
	}
}

// listJobs leaves out the tables that the source's account cannot read, which hiddenObjects has reported.
func (c *comparison) listJobs(ctx context.Context) ([]*job, error) {
	rows, err := server.Query(ctx, c.Source, `SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables
		WHERE table_type <> 'VIEW' AND table_schema`+rules.NotSystem+" ORDER BY 1, 2")
	var filtered []ddl.Name
	for _, row := range rows {
		name := schema.NameIn(row)
		if len(c.Rules.Map(name).Skip) > 0 {
			filtered = append(filtered, name)
		}
	}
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
			byTarget[to] = j
			jobs = append(jobs, j)
		}
		if len(m.Skip) > 0 || isOldCopy(name, filtered) {
			j.filtered = append(j.filtered, name)
		} else {
			j.from = append(j.from, name)
			j.estimatedRows += int64(row.Uint("table_rows"))
		}
	}
	return jobs, err
}

// isOldCopy reports whether a table has the name that an online schema change gives to one of some tables when it replaces it.
// On the target, such a table still has the rows that a filter kept under its former name.
func isOldCopy(table ddl.Name, originals []ddl.Name) bool {
	return strings.HasPrefix(table.Table, "_") && slices.ContainsFunc(originals, func(original ddl.Name) bool {
		return rules.Retires(ddl.Effect{Action: ddl.Renames, Object: ddl.Object{Name: original}, To: table})
	})
}

// compareJob compares one job's rows. The list pending has the jobs that are left, with this one first.
func (c *comparison) compareJob(ctx context.Context, j *job, pending []*job) error {
	for _, name := range j.filtered {
		c.note("the rows of %s are not compared: a filter makes them differ", name)
	}
	switch {
	case len(j.from) == 0, j.Kind == Sequence && c.definitionDiffers[j.Object]:
		return nil
	case j.Kind == Sequence:
		err := c.compareSequence(ctx, j.Name, j.from[0])
		if fault.IsRefusal(err) {
			c.reportUnchecked(j.Object, server.Mask(err))
			return nil
		}
		return err
	}
	if err := c.compareTable(ctx, j, pending); err != nil {
		return err
	}
	c.progress.Tables++
	c.report(c.progress)
	return nil
}

// compareTable reports what differs in a table. If DDL on the source may explain that, it compares the table again.
func (c *comparison) compareTable(ctx context.Context, j *job, pending []*job) error {
	for range maxDDLRetries {
		if err := c.refreshSnapshots(ctx, margins[0]); err != nil {
			return err
		}
		first := c.snapshots
		rowsBefore := c.progress.Rows
		c.differences = nil
		c.narrowed = 0
		c.skipped = nil
		err := c.scanTable(ctx, j, pending)
		if errors.Is(err, errTooManyRows) {
			c.skipped = append(c.skipped, err.Error())
			err = nil
		}
		if err == nil && len(c.differences) == 0 && len(c.skipped) == 0 {
			return nil
		}
		if err != nil && server.Errno(err) == 0 {
			return err // Only an error from a server can be caused by DDL.
		}
		altered, ddlErr := c.Pipeline.HasDDL(ctx, first.since, j.from...)
		if ddlErr != nil {
			return ddlErr
		}
		if altered && !first.targetIsBehind {
			c.closeSnapshots()
			c.progress.Rows = rowsBefore
			continue
		}
		if fault.IsRefusal(err) {
			c.skipped = append(c.skipped, server.Mask(err))
			err = nil
		}
		if c.Repair != nil && err == nil {
			return c.repairAndCompare(ctx, j, pending, first.since, rowsBefore)
		}
		c.reportTable(j)
		return err
	}
	c.reportUnchecked(j.Object, busyWithDDL)
	return nil
}

func (c *comparison) reportTable(j *job) {
	for _, d := range c.differences {
		d.Kind = Table
		d.Table = j.Name.String()
		c.reportDifference(d)
	}
	for _, reason := range c.skipped {
		c.reportUnchecked(j.Object, reason)
	}
}

func (c *comparison) scanTable(ctx context.Context, j *job, pending []*job) error {
	described, err := c.describe(ctx, pending)
	if err != nil {
		return err
	}
	var sources []sourceTable
	for _, name := range j.from {
		d := described.sources[name]
		if d == nil {
			continue
		}
		source := newSourceTable(d, described.renames[name])
		if c.Rules.Map(name).Merged {
			source = source.widenedTo(described.targets[j.Name])
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return errGone
	}
	for _, t := range c.plan(j, sources, described.targets[j.Name]) {
		if err := c.compareChunks(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the comparisons that cover a job. It records what they cannot cover.
func (c *comparison) plan(j *job, sources []sourceTable, target *schema.Definition) []*table {
	problem := c.mismatch(sources, target)
	switch {
	case problem != "" && !c.definitionDiffers[j.Object]:
		c.differences = append(c.differences, Difference{Problem: problem})
		return nil
	case target == nil:
		return nil
	case problem != "":
		c.skipped = append(c.skipped, "its rows, because "+problem)
		return nil
	}
	sameJSON := c.SourceInfo.Flavor == c.Target.Flavor && c.SourceInfo.IsMySQL(8, 0, 0) == c.Target.IsMySQL(8, 0, 0)
	// The shards' checksums add up to the target's only if no filter has let the target keep other rows.
	sumsMatch := len(j.filtered) == 0 && !j.hasOtherRows
	var tables []*table
	if sumsMatch {
		tables = append(tables, newTable(sources, target, sameJSON))
	}
	// Where the sums do not cover all of a shard, each of its rows is looked for among the target's.
	shared := len(sharedColumns(sources))
	for _, shard := range sources {
		if !sumsMatch || len(shard.Columns) > shared {
			subset := newTable([]sourceTable{shard}, target, sameJSON)
			subset.isSubset = true
			subset.isSecondPass = sumsMatch
			tables = append(tables, subset)
		}
	}
	return tables
}

// mismatch says why the target's table cannot hold the rows of the source's tables. It returns "" if it can.
func (c *comparison) mismatch(sources []sourceTable, target *schema.Definition) string {
	if target == nil {
		return noSuchTable
	}
	for _, source := range sources {
		definition := source.Definition
		if c.Rules.Map(source.Name).Merged {
			definition = asMerged(definition, target)
		}
		if err := target.Compare(definition, true); err != nil {
			return err.Error()
		}
	}
	return ""
}

// descriptions are the columns and keys of some jobs' tables.
type descriptions struct {
	jobs             []*job
	sources, targets map[ddl.Name]*schema.Definition
	renames          map[ddl.Name]renames
}

// describe returns descriptions that cover the first job. It reads those of the next jobs too, which is much faster than one by one.
func (c *comparison) describe(ctx context.Context, pending []*job) (*descriptions, error) {
	const jobsAtOnce = 100
	cached := c.snapshots.described
	if cached != nil && slices.Contains(cached.jobs, pending[0]) {
		return cached, nil
	}
	d := &descriptions{jobs: pending[:min(len(pending), jobsAtOnce)]}
	var sources, targets []ddl.Name
	for _, j := range d.jobs {
		sources = append(sources, j.from...)
		targets = append(targets, j.Name)
	}
	var queries errgroup.Group
	queries.Go(func() (err error) {
		d.sources, err = schema.Describe(ctx, c.Source, sources)
		return err
	})
	queries.Go(func() (err error) {
		d.targets, err = schema.Describe(ctx, c.Target.DB, targets)
		return err
	})
	queries.Go(func() (err error) {
		d.renames, err = c.loadRenames(ctx, sources)
		return err
	})
	if err := queries.Wait(); err != nil {
		return nil, err
	}
	c.snapshots.described = d
	return d, nil
}
