package copier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rowimage"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// job is one of the source's tables in one round.
type job struct {
	*table
	// began is the table's state when the round chose it.
	began tableState

	definition *schema.Definition
	rows       *rowimage.Reader
	// key is empty if the table cannot be copied in ranges.
	key copyplan.Key
	// isSmall says that it fits one transaction. A table that hasFewRows may still have very large ones.
	isSmall, hasFewRows bool
	// counted is its number of rows, if it has few.
	counted uint64
	// problem says why the table cannot be copied. It counts only if the source has run no DDL on it since the checkpoint.
	problem *fault.Stop

	binding *schema.Binding
	patch   copyplan.Patch
	// cutting is held while a range is chosen.
	cutting sync.Mutex
}

func (j *job) inRanges() bool { return len(j.key) > 0 && !j.isSmall }

func (j *job) needsLock() bool {
	d := j.definition
	return d != nil && d.Type != "SEQUENCE" && !slices.Contains([]string{"InnoDB", "ROCKSDB", "TokuDB"}, d.Engine)
}

// describe reads the source's present definitions of the round's tables, and decides how to copy each.
func (c *Copier) describe(ctx context.Context, r *round) error {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	var names []ddl.Name
	for _, j := range r.jobs() {
		names = append(names, j.name)
	}
	described, err := schema.Describe(ctx, c.from.db, names)
	if err != nil {
		return c.from.named(err)
	}
	for _, j := range r.jobs() {
		j.definition = described[j.name]
		j.problem = c.prepareJob(j, r.cascades)
	}
	return c.from.named(c.findSmall(ctx, r.jobs()))
}

func (c *Copier) prepareJob(j *job, cascades *copyplan.Cascades) *fault.Stop {
	if j.definition == nil {
		j.isSmall = true
		return fault.Stopf(c.fixGrant(j.name)+"; or exclude the table", "the source has no such table, or hides it from this account").On(j.name)
	}
	var err error
	if j.rows, err = rowimage.NewReader(j.definition); err != nil {
		j.isSmall = true
		return fault.NewStop(err, "exclude the table").On(j.name)
	}
	j.rows.EventSize = c.tripSize / 10 * 7 // In base64, an event then fills most of a round trip.
	j.key = j.began.Key
	if j.began.Ranges.IsEmpty() {
		j.key = copyplan.KeyOf(j.definition)
	}
	if j.began.OneSnapshot || j.needsLock() || j.definition.Type != "BASE TABLE" || cascades.MoveKey(j.To.Folded(), j.key) {
		j.key = nil
	}
	return nil
}

func (c *Copier) fixGrant(table ddl.Name) string {
	return fmt.Sprintf("on the source run GRANT SELECT ON %s.* TO %s, then resume", quote.Name(table.Schema), c.from.info.Account)
}

// findSmall counts the first rows of the tables that may be small. The source's statistics can be far too low.
func (c *Copier) findSmall(ctx context.Context, jobs []*job) error {
	var counted []*job
	var queries []string
	for _, j := range jobs {
		if j.problem == nil && j.began.Ranges.IsEmpty() {
			counted = append(counted, j)
			queries = append(queries, fmt.Sprintf("SELECT COUNT(*) AS n FROM (SELECT 1 FROM %s LIMIT %d) AS first_rows", j.rows.From, c.fewRows()))
		}
	}
	if len(counted) == 0 {
		return nil
	}
	results, err := server.QueryAll(ctx, c.from.db, strings.Join(queries, ";"))
	if fault.IsRefusal(err) {
		return nil // The loader will meet that error too, and can tell whether DDL explains it.
	}
	if err == nil && len(results) != len(counted) {
		err = errors.New("it has not counted every table")
	}
	if err != nil {
		return err
	}
	c.Progress.locked(func() {
		for i, j := range counted {
			rows := results[i][0].Uint("n")
			j.counted = rows
			j.estimate = max(j.estimate, rows)
			j.hasFewRows = rows < c.fewRows()
			j.isSmall = rows == 0 || j.hasFewRows && j.rows.LargeValues() == ""
		}
	})
	return nil
}

// estimateRows asks the source's statistics for the size of each table.
func (c *Copier) estimateRows(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	var databases []string
	for _, t := range c.Progress.where(func(t *table) bool { return !t.state.Ranges.IsComplete() }) {
		databases = append(databases, "_utf8mb4 "+target.Literal(t.name.Schema))
	}
	if len(databases) == 0 {
		return nil
	}
	slices.Sort(databases)
	// MySQL 8 would otherwise give figures that are up to a day old.
	const setExpiry = "SET @truelag = 0 /*!80003 , information_schema_stats_expiry = %s */"
	query := fmt.Sprintf(setExpiry+"; SELECT table_schema, table_name, table_rows FROM information_schema.tables WHERE table_schema IN (%s); "+setExpiry,
		"0", strings.Join(slices.Compact(databases), ", "), "DEFAULT")
	rows, err := server.Query(ctx, c.from.db, query)
	c.Progress.locked(func() {
		for _, row := range rows {
			if t := c.Progress.tables[schema.NameIn(row)]; t != nil {
				t.estimate = row.Uint("table_rows")
			}
		}
	})
	if fault.IsRefusal(err) {
		return nil // The figures are only for show, and for the order of the tables.
	}
	return c.from.named(err)
}
