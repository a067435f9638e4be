package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// A repair rewrites the rows that a comparison has found to differ. This file cuts that work into transactions.
// For each, repair_place.go brings the pipeline to a snapshot of the source, and repair_write.go writes the rows.

// RepairOptions turn a comparison into a repair.
type RepairOptions struct {
	Writer writer.Writer
	// OtherRowsIn says why a table of the target's may rightly hold rows that the source lacks, or returns "".
	OtherRowsIn func(context.Context, ddl.Name) (string, error)
}

const (
	// repairRows is about the most rows that one transaction looks at. The pipeline stands still meanwhile.
	repairRows = 5000
	// maxUncutRows bounds a range that cannot be cut, such as a table without a key.
	maxUncutRows = 200_000
	// maxRepairRounds is how often a table is repaired and compared again.
	maxRepairRounds = 5
	// A range that the source is changing is tried a few times and then cut. One that cannot be cut is tried many times.
	fewAttempts  = 3
	manyAttempts = 200
	// maxRepairFailures is how many ranges of a table may fail before the rest is left alone.
	maxRepairFailures = 20
)

const fixRecopy = "copy the table again with `truelag pipeline recopy`"

var (
	errRangeChanged = errors.New("the source changes its rows too often; try again at a quieter time, or " + fixRecopy)
	errTableChanged = errors.New("the source has run DDL on it")
)

// repair is the state of one round of repairs to one table.
type repair struct {
	Pair
	*table
	job *job
	// since is a position after which the source had run no DDL on the table when that was last checked.
	since checkpoint.ResumePosition
	// othersRows says why no row of the target's may be removed or changed. It is empty if they may.
	othersRows string

	written, removed int
	// problems says why some ranges were left as they are, and failures counts those ranges.
	problems []string
	failures int
}

// repairAndCompare takes the place of reporting the differences that have just been found in a table. What remains after the repair is reported.
func (c *comparison) repairAndCompare(ctx context.Context, j *job, pending []*job, since checkpoint.ResumePosition, rowsBefore int64) error {
	again, err := c.repairTable(ctx, j, since)
	if !again {
		c.reportTable(j)
		return err
	}
	c.progress.Rows = rowsBefore
	return c.compareTable(ctx, j, pending)
}

// repairTable rewrites the ranges that differ. It reports whether to compare the table again.
func (c *comparison) repairTable(ctx context.Context, j *job, since checkpoint.ResumePosition) (again bool, err error) {
	differences := slices.DeleteFunc(slices.Clone(c.differences), func(d Difference) bool { return d.table == nil })
	c.repairRounds[j.Object]++
	if len(differences) == 0 || c.repairRounds[j.Object] > maxRepairRounds {
		return false, nil
	}
	c.closeSnapshots()
	r := &repair{Pair: c.Pair, job: j, table: differences[0].table, since: since}
	if obstacle := r.obstacle(differences); obstacle != "" {
		c.note("%s is not repaired: %s", j.Name, obstacle)
		return false, nil
	}
	r.othersRows, err = c.whyOthersRows(ctx, j)
	if err != nil {
		return false, err
	}
	err = r.rewriteAll(ctx, differences)
	if r.written+r.removed > 0 {
		report := c.progress
		report.Repaired = &Repaired{Table: j.Name.String(), Written: r.written, Removed: r.removed}
		c.report(report)
	}
	if errors.Is(err, errTableChanged) {
		return true, nil
	}
	if r.written+r.removed > 0 || err != nil {
		return err == nil, err
	}
	for _, problem := range r.problems {
		c.note("%s is not fully repaired: %s", j.Name, problem)
	}
	// With nothing to write and no problem, the stream has overwritten the wrong rows meanwhile.
	return len(r.problems) == 0, nil
}

// whyOthersRows says why a row that only the target has may belong there, or returns "".
func (c *comparison) whyOthersRows(ctx context.Context, j *job) (string, error) {
	switch {
	case len(j.filtered) > 0:
		return "they may be those of a filtered shard", nil
	case c.hasUnchecked && c.Rules.RoutesTo(j.Name):
		return "they may be those of a shard that could not be compared", nil
	}
	return c.Repair.OtherRowsIn(ctx, j.Name)
}

// obstacle says why a table's rows cannot be rewritten, or returns "".
func (r *repair) obstacle(differences []Difference) string {
	awaitsAlter := func(s sourceTable) bool { return s.ownNames != nil }
	hasNoSnapshot := func(s sourceTable) bool { return !r.Target.Transactional[s.Engine] }
	for _, d := range differences {
		switch {
		case d.table.isSecondPass || slices.ContainsFunc(d.table.sources, awaitsAlter):
			return "its shards have different columns; repair it once all of them have had the ALTER"
		case slices.ContainsFunc(d.table.sources, hasNoSnapshot):
			return "it is not transactional on the source, so no snapshot holds its rows still; " + fixRecopy
		case d.table.target.Type != "BASE TABLE":
			return "a repair would change the history of its rows; " + fixRecopy
		}
	}
	return ""
}

// rewriteAll puts small differences into one transaction, so that rows which have swapped a unique value are rewritten together.
func (r *repair) rewriteAll(ctx context.Context, differences []Difference) error {
	for len(differences) > 0 {
		r.table = differences[0].table
		var ranges []chunk.Range
		var rows int64
		for _, d := range differences {
			rows += max(d.SourceRows, d.TargetRows, 1)
			if d.table != r.table || rows > repairRows {
				break
			}
			ranges = append(ranges, d.keys)
		}
		var err error
		if len(ranges) == 0 {
			err = r.rewriteInParts(ctx, differences[0].keys, repairRows)
		} else {
			err = r.rewrite(ctx, ranges, repairRows)
		}
		if err != nil {
			return err
		}
		differences = differences[max(len(ranges), 1):]
	}
	return nil
}

// rewriteInParts cuts a range into parts in which no table has more than about so many rows, and rewrites each.
func (r *repair) rewriteInParts(ctx context.Context, rest chunk.Range, rows int) error {
	for r.failures < maxRepairFailures {
		part, isLast, err := r.key.First(ctx, r.Target.DB, r.to, rest, rows)
		for _, from := range r.from {
			if err != nil {
				return err
			}
			var isAll bool
			part, isAll, err = r.key.First(ctx, r.Source, from, part, rows)
			isLast = isLast && isAll
		}
		if err == nil {
			err = r.rewrite(ctx, []chunk.Range{part}, rows)
		}
		if err != nil || isLast {
			return err
		}
		rest.After = part.Last
	}
	return nil
}

// rewrite repairs ranges of about so many rows in one transaction. If some of their rows are in the way, it tries smaller parts.
func (r *repair) rewrite(ctx context.Context, ranges []chunk.Range, rows int) error {
	if r.failures >= maxRepairFailures {
		return nil
	}
	canCut := len(ranges) > 1 || rows > 1 && len(r.key) > 0
	attempts := manyAttempts
	if canCut {
		attempts = fewAttempts
	}
	err := errRangeChanged
	for ; attempts > 0 && errors.Is(err, errRangeChanged); attempts-- {
		err = r.attempt(ctx, ranges)
	}
	// A range of many shards can have too many rows, although that of each shard has few.
	isInTheWay := errors.Is(err, errRangeChanged) || server.Errno(err) == errno.DuplicateKey || errors.Is(err, errTooLarge)
	switch {
	case isInTheWay && len(ranges) > 1:
		half := len(ranges) / 2
		if err := r.rewrite(ctx, ranges[:half], rows); err != nil {
			return err
		}
		return r.rewrite(ctx, ranges[half:], rows)
	case isInTheWay && canCut:
		return r.rewriteInParts(ctx, ranges[0], max(rows/narrowBy, 1))
	case isInTheWay || fault.IsRefusal(err):
		r.failures++
		r.noteProblem(r.explain(err))
		return nil
	}
	return err
}

// explain says why a range could not be repaired. The text holds no row value.
func (r *repair) explain(err error) string {
	switch {
	case server.Errno(err) != errno.DuplicateKey:
		return server.Mask(err)
	case r.othersRows != "":
		return fmt.Sprintf("other rows on the target have the keys of some of the source's, and %s; if those are wrong, delete them and repair again", r.othersRows)
	}
	return "other rows on the target have the keys or the unique values of some of the source's; if shards are merged, their keys collide; otherwise " + fixRecopy
}

func (r *repair) noteProblem(text string) {
	if !slices.Contains(r.problems, text) {
		r.problems = append(r.problems, text)
	}
}
