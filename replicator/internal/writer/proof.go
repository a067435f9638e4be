package writer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// proof shows that the target holds a run's rows as the source logged them. It counts the rows that equal their after-images.
type proof struct {
	table *schema.Table
	query string // empty if there is nothing to prove
	want  []int64
}

var errOtherValues = errors.New("the target does not store the source's row")

// bytesPerComparison is about what SQL adds to a value to compare it.
const bytesPerComparison = 32

// rowsPerProof is how many of a run's rows one proof may cover.
func rowsPerProof(run *Run) int {
	// Such an update's proof depends on the row as it was just before.
	if run.Op == binlog.Update && (!run.Full() || run.Table.KeyColumns == nil) {
		return 1
	}
	// This keeps the query within a packet, and within what an optimizer turns into index lookups.
	const maxRows, maxBytes = 200, 256 << 10
	widest := 1
	for _, row := range run.Rows {
		widest = max(widest, len(row.After)+bytesPerComparison*len(run.Table.Logged))
	}
	return max(1, min(maxRows, maxBytes/widest))
}

// prepareProof is called before the rows are written. Without allColumns it trusts the writer with all but the generated ones.
func prepareProof(ctx context.Context, conn *target.Conn, run *Run, allColumns bool) (proof, error) {
	t := run.Table
	hasStored := slices.ContainsFunc(t.Logged, (*schema.Column).IsStoredGenerated)
	// A query does not see the history of a system-versioned table. Only MariaDB has those, and it stores row events as they are.
	if run.Op == binlog.Delete || !hasStored && !allColumns || t.Type != "BASE TABLE" {
		return proof{}, nil
	}
	var s statements
	s.use(run)
	var conditions []string
	for _, row := range run.Rows {
		s.splitResult(row)
		condition := s.sameRow(allColumns || t.KeyColumns == nil)
		kept, err := s.keptValues(ctx, conn, row)
		if err != nil {
			return proof{}, err
		}
		conditions = append(conditions, "("+condition+kept+")")
	}
	if s.err != nil {
		return proof{}, fault.Stopf(schema.FixTable, "a generated column cannot be compared with the source's: %w", s.err)
	}
	if t.HasKey(run.After) || run.Op == binlog.Update && t.HasKey(run.Before) {
		return proof{table: t, query: s.count([]string{"COUNT(*)"}, conditions), want: []int64{int64(len(conditions))}}, nil
	}
	return s.keylessProof(ctx, conn, conditions, run.Op == binlog.Update && s.looksUnchanged(run.Rows[0]))
}

// looksUnchanged reports whether an update changes no column that a proof compares. It may still change a JSON document.
func (s *statements) looksUnchanged(row binlog.Row) bool {
	s.split(row.Before, s.Before)
	before := s.sameRow(true)
	s.splitResult(row)
	return before == s.sameRow(true)
}

// keylessProof counts the twins of each row before the write too, since some may be there already.
// It counts them for each image apart, because a wrong row could equal another's image.
func (s *statements) keylessProof(ctx context.Context, conn *target.Conn, conditions []string, looksUnchanged bool) (proof, error) {
	added := map[string]int64{}
	for _, condition := range conditions {
		added[condition]++
	}
	distinct := slices.Sorted(maps.Keys(added))
	var sums []string
	for _, condition := range distinct {
		sums = append(sums, "IFNULL(SUM("+condition+"),0)")
	}
	p := proof{table: s.Table, query: s.count(sums, distinct)}
	var err error
	p.want, err = queryIntegers(ctx, conn, p.query, len(distinct))
	if err != nil || looksUnchanged {
		return p, err
	}
	for i, condition := range distinct {
		p.want[i] += added[condition]
	}
	return p, nil
}

// check is called after the rows have been written.
func (p proof) check(ctx context.Context, conn *target.Conn) error {
	if p.query == "" {
		return nil
	}
	got, err := queryIntegers(ctx, conn, p.query, len(p.want))
	if err != nil || slices.Equal(got, p.want) {
		return err
	}
	var generated []string
	for _, c := range p.table.Logged {
		if c.IsStoredGenerated() {
			generated = append(generated, c.Name)
		}
	}
	if generated == nil {
		return fault.Stopf(schema.FixTable, "%w: it changes or refuses one of its values", errOtherValues)
	}
	return fault.Stopf("give the generated columns there the source's expressions, and their columns the source's collations, then resume; or exclude the table",
		"%w: it computes another value for a generated column (%s), in every time zone and sql_mode", errOtherValues, strings.Join(generated, ", "))
}

// queryRow sends what is queued, and then a query that returns one row.
func queryRow(ctx context.Context, conn *target.Conn, query string, into ...any) error {
	conn.UseCharset("utf8mb4")
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	if err := conn.CheckSize(len(query)); err != nil {
		return err
	}
	return conn.QueryRowContext(ctx, query).Scan(into...)
}

// queryIntegers is queryRow for a row of so many integers.
func queryIntegers(ctx context.Context, conn *target.Conn, query string, count int) ([]int64, error) {
	values := make([]int64, count)
	into := make([]any, count)
	for i := range values {
		into[i] = &values[i]
	}
	return values, queryRow(ctx, conn, query, into...)
}

// count returns a query of aggregates over the rows that meet any of the conditions.
func (s *statements) count(aggregates, conditions []string) string {
	return "SELECT " + strings.Join(aggregates, ",") + " FROM " + s.table + " WHERE " + strings.Join(conditions, " OR ")
}

// splitResult sets s.fields to the row as the change leaves it, as far as its two images tell.
func (s *statements) splitResult(row binlog.Row) {
	after := row.After
	if s.PartialJSON {
		_, after = s.Table.Log.CutDiffs(after)
	}
	s.split(after, s.After)
	if row.Before == nil || s.After == binlog.AllColumns {
		return
	}
	before := make([]binlog.Field, len(s.fields))
	s.Table.Log.Split(before, row.Before, s.Before)
	for i, f := range s.fields {
		if f.Absent {
			s.fields[i] = before[i]
		}
	}
}

// sameRow returns the condition that a row equals s.fields: in its key and its stored generated columns, or in all.
func (s *statements) sameRow(allColumns bool) string {
	condition := []byte("TRUE")
	for i, f := range s.fields {
		c := s.Table.Logged[i]
		// No sql_mode changes a document that is written to a JSON column, and its field may hold only the changes to it.
		isDocument := c.DataType == "json" || s.Table.Log.Columns[i].Type == binlog.TypeJSON
		wanted := c.IsStoredGenerated() || slices.Contains(s.Table.KeyColumns, i) || allColumns && !c.Virtual && !isDocument
		if wanted && !f.Absent {
			condition = s.matchCompactly(append(condition, " AND "...), i)
		}
	}
	return string(condition)
}

// matchCompactly is like an exact match, but it compares a long string by its digest.
func (s *statements) matchCompactly(dst []byte, i int) []byte {
	const long = 1 << 10
	c := s.Table.Logged[i]
	f := s.fields[i]
	storage := s.Table.Log.Columns[i].Storage
	if len(f.Raw) < long || storage.Type == binlog.TypeJSON || c.DataType == "json" {
		return s.match(dst, i, true)
	}
	return fmt.Appendf(dst, "%s='%x'", s.digest(i), sha256.Sum256(s.stringBytes(c, storage, f)))
}

func (s *statements) digest(i int) string { return "SHA2(CAST(" + s.names[i] + " AS BINARY),256)" }

// keptValues returns the conditions that an update leaves alone the stored generated columns that neither image holds.
// The source did not compute them again, but the target may.
func (s *statements) keptValues(ctx context.Context, conn *target.Conn, row binlog.Row) (string, error) {
	var digests []string
	for i, f := range s.fields {
		if s.Op == binlog.Update && f.Absent && s.Table.Logged[i].IsStoredGenerated() {
			digests = append(digests, "IFNULL("+s.digest(i)+",'-')")
		}
	}
	if digests == nil {
		return "", nil
	}
	all := "CONCAT(" + strings.Join(digests, ",") + ")"
	var now string // empty if the row is missing, which the write then reports
	err := queryRow(ctx, conn, fmt.Sprintf("SELECT IFNULL(MIN(%s),'') FROM %s%s", all, s.table, s.where(nil, row)), &now)
	return fmt.Sprintf(" AND %s='%s'", all, now), err
}
