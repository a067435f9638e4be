package verify

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rowimage"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/snapshot"
	"github.com/truelag/truelag/replicator/internal/target"
)

// rewrite is one transaction of a repair.
type rewrite struct {
	*repair
	stepper Stepper
	// where selects the rows of its ranges.
	where string
	// sourceConn holds a snapshot. targetConn only reads, and sees the target as of the pipeline's position.
	sourceConn, targetConn *sql.Conn
}

// attempt holds the pipeline, and rewrites some ranges. It returns errRangeChanged if the source was changing them just then.
func (r *repair) attempt(ctx context.Context, ranges []chunk.Range) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	conditions := make([]string, len(ranges))
	for i, keys := range ranges {
		conditions[i] = r.key.Condition(keys)
	}
	w := &rewrite{repair: r, where: "(" + strings.Join(conditions, " OR ") + ")"}
	w.sourceConn, err = openSession(ctx, r.Source, rowimage.Session)
	if err != nil {
		return err
	}
	defer target.Disconnect(w.sourceConn)
	w.targetConn, err = openSession(ctx, r.Target.DB, rowimage.Session)
	if err != nil {
		return err
	}
	defer target.Disconnect(w.targetConn)
	return r.Pipeline.RunStepwise(ctx, func(stepper Stepper) error {
		w.stepper = stepper
		since := stepper.Position()
		if err := w.place(ctx); err != nil {
			return err
		}
		plan, err := w.findRows(ctx)
		// The snapshot now holds off DDL. Any before it may have put another table in this one's place, or caused the error.
		if err := w.checkNoDDL(ctx, since); err != nil {
			return err
		}
		if err != nil {
			return err
		}
		return w.write(ctx, plan)
	})
}

// place opens a snapshot of the source, and moves the pipeline to a position at which the ranges are as the snapshot has them.
//
// MySQL can only say that a snapshot lies within a window of a few transactions. So the pipeline applies those one by one.
// If none of them changes the ranges on the target, it does not matter which of them the snapshot has.
func (w *rewrite) place(ctx context.Context) error {
	// A source sends a transaction just before it becomes visible there.
	if err := fault.Sleep(ctx, margins[0]); err != nil {
		return err
	}
	at := w.stepper.Position()
	taken, err := snapshot.Open(ctx, w.sourceConn, w.SourceInfo, at.ByGTID)
	if err != nil {
		return err
	}
	if isPast(at, taken) {
		return errRangeChanged
	}
	// Without GTIDs, the snapshot may also lack the last few transactions before its window.
	for taken.Uncommitted == 0 && !taken.IsReachedBy(w.stepper.Position()) {
		moved, err := w.stepper.Step(ctx, taken.SurelyHas)
		if err != nil {
			return err
		}
		if !moved {
			break
		}
	}
	beforeWindow, err := w.stepUnchanged(ctx, taken.Window)
	if err == nil && beforeWindow < taken.Uncommitted {
		return errRangeChanged
	}
	return err
}

// isPast reports whether a pipeline has applied a transaction that a snapshot may lack.
func isPast(at checkpoint.ResumePosition, taken snapshot.Snapshot) bool {
	if taken.ByGTID {
		return !taken.StartsAtOrAfter(at)
	}
	// The offset itself will not do: it also moves past events that are no transactions.
	return at.Last.IsTransaction() && at.Last.LoggedBy == taken.ServerID && at.Last.Start.Compare(taken.First.File) >= 0
}

// stepUnchanged applies the transactions up to a window's end one by one, and returns errRangeChanged if one changes the ranges.
// It counts those that lay before the window.
func (w *rewrite) stepUnchanged(ctx context.Context, window snapshot.Window) (beforeWindow int, err error) {
	var first string
	for w.stepper.Position().File.Compare(window.Last) < 0 {
		if first == "" {
			if first, err = w.targetChecksum(ctx); err != nil {
				return 0, err
			}
		}
		before := w.stepper.Position().Last
		moved, err := w.stepper.Step(ctx, oneTransactionIn(window))
		if err != nil || !moved {
			return beforeWindow, err
		}
		last := w.stepper.Position().Last
		if last != before && last.Start.Compare(window.First.File) < 0 {
			beforeWindow++
		}
		now, err := w.targetChecksum(ctx)
		if err != nil {
			return 0, err
		}
		if now != first {
			return 0, errRangeChanged
		}
	}
	return beforeWindow, nil
}

func (w *rewrite) targetChecksum(ctx context.Context) (sum string, err error) {
	query := "SELECT CONCAT(COUNT(*), ' ', IFNULL(SUM(" + w.digest + "), 0)) FROM " + w.to + " WHERE " + w.where
	err = w.targetConn.QueryRowContext(ctx, query).Scan(&sum)
	return sum, err
}

// checkNoDDL returns errTableChanged unless the source's tables are still those that were compared. The next check begins at next.
func (w *rewrite) checkNoDDL(ctx context.Context, next checkpoint.ResumePosition) error {
	altered, err := w.Pipeline.HasDDL(ctx, w.since, w.job.from...)
	if altered {
		return errTableChanged
	}
	if err != nil {
		return err
	}
	w.since = next
	return w.checkNoNewShard(ctx)
}

// checkNoNewShard refuses to go on if the target's table has rows of a shard that the comparison does not know.
func (w *rewrite) checkNoNewShard(ctx context.Context) error {
	if !w.Rules.RoutesTo(w.job.Name) {
		return nil
	}
	tables, err := schema.Tables(ctx, w.Source)
	for _, name := range tables {
		m := w.Rules.Map(name)
		isShard := m.LeftOut == "" && w.Target.Stored(m.To) == w.job.Name
		if isShard && !slices.Contains(w.job.from, name) && !slices.Contains(w.job.filtered, name) {
			return fault.Stopf("repair again", "the source has a new shard, %s", name)
		}
	}
	return err
}
