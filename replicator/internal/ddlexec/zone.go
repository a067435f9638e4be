package ddlexec

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// hostZone is what the log calls the time zone of the source's host, which need not be the target's.
const hostZone = "SYSTEM"

// chooseTimeZone returns the time zone to run a statement in, or "" if it needs none.
func (d *Executor) chooseTimeZone(ctx context.Context, job Job) (string, error) {
	s := job.Statement
	zone := job.Logged.Session.TimeZone
	if err := d.checkIndexZone(ctx, job); err != nil {
		return "", err
	}
	if s.Kind != ddl.Table && s.Kind != ddl.Event || zone != "" && zone != hostZone {
		return zone, nil
	}
	use, err := d.zoneUse(ctx, s)
	if err != nil || zone == "" && !use.inTable {
		return "", err
	}
	db, info, err := d.Source.Connect(ctx)
	if err != nil {
		return "", err
	}
	if zone == "" {
		// The source did not rebuild the table, but the target may. It must then compute what the source's sessions did.
		err := db.QueryRowContext(ctx, "SELECT @@global.time_zone").Scan(&zone)
		if err != nil || zone != hostZone {
			return zone, err
		}
	}
	source, err := d.hostOffsets(ctx, db, fmt.Sprint("source ", info.Identity))
	if err != nil {
		return "", err
	}
	target, err := d.hostOffsets(ctx, d.Target.DB, "target")
	switch {
	case err != nil || source.Equal(target):
		return hostZone, err
	case source.Fixed() != "":
		return source.Fixed(), nil
	}
	times, err := d.convertedTimes(ctx, job, use)
	if err != nil {
		return "", err
	}
	zone = zoneFor(times, source, target)
	if zone != "" {
		return zone, nil
	}
	return "", fault.Stopf("give the target's host that zone and resume; or make the change there by hand in that zone, then skip this transaction",
		"the statement depends on the time zone of the source's host, which has daylight saving time and is not the target's").On(s.Refs[0].Name)
}

func (d *Executor) hostOffsets(ctx context.Context, q server.Querier, key string) (schema.Offsets, error) {
	if offsets, ok := d.hostZones[key]; ok {
		return offsets, nil
	}
	offsets, err := schema.ReadOffsets(ctx, q)
	if err != nil {
		return nil, err
	}
	if d.hostZones == nil {
		d.hostZones = map[string]schema.Offsets{}
	}
	d.hostZones[key] = offsets
	return offsets, nil
}

// timeRange is in Unix seconds, and includes both ends.
type timeRange struct{ from, to int64 }

// zoneFor returns a zone that the target knows, and that agrees with the source's at all the given times, or "".
func zoneFor(times []timeRange, source, target schema.Offsets) string {
	var onSource, onTarget schema.Offsets
	for _, t := range times {
		onSource = append(onSource, source.Between(t.from, t.to)...)
		onTarget = append(onTarget, target.Between(t.from, t.to)...)
	}
	if onSource.Equal(onTarget) {
		return hostZone
	}
	return onSource.Fixed()
}

// zoneUse says which times, beside its own literals and the clock, a statement may convert between UTC and local time.
type zoneUse struct {
	table *schema.Definition
	// inTable says that the table has a generated column or an index that depends on the zone.
	inTable bool
	// columns names the columns that hold such times.
	columns []string
	// anyTime says that the statement computes times, or reads them from numbers or text.
	anyTime bool
}

// computesTimes are the words with which an expression can reach a time that no column holds.
var computesTimes = []string{"FROM_UNIXTIME", "UNIX_TIMESTAMP", "INTERVAL", "ADDTIME", "SUBTIME", "TIMESTAMPADD", "CONVERT_TZ", "STR_TO_DATE"}

func (d *Executor) zoneUse(ctx context.Context, s *ddl.Statement) (use zoneUse, err error) {
	clauses := s.Alteration().Clauses
	if len(clauses) == 0 {
		return use, nil
	}
	use.table, err = d.describe(ctx, s)
	if err != nil || use.table == nil {
		return use, err
	}
	for _, expression := range use.table.StoredInZone() {
		upper := strings.ToUpper(expression)
		use.inTable = true
		use.noteExpression(slices.ContainsFunc(computesTimes, func(word string) bool { return strings.Contains(upper, word) }))
	}
	if slices.ContainsFunc(use.table.Columns, func(c schema.Column) bool { return c.Generated && !c.RowPeriod && c.DataType == "timestamp" }) {
		// Such a column turns any local time into UTC.
		use.inTable = true
		use.anyTime = true
	}
	if addsIndexInZone(use.table, s) {
		use.inTable = true
		use.noteExpression(false)
	}
	for _, c := range clauses {
		use.noteClause(c)
	}
	return use, nil
}

// noteExpression takes an expression to read every TIMESTAMP column, since it may reach one through another column.
func (use *zoneUse) noteExpression(computesTimes bool) {
	use.anyTime = use.anyTime || computesTimes
	for _, c := range use.table.Columns {
		if c.DataType == "timestamp" {
			use.columns = append(use.columns, c.Name)
		}
	}
}

func (use *zoneUse) noteClause(c ddl.Clause) {
	spec := c.Column
	if c.Kind == ddl.AddIndex && slices.Contains(c.Index.Columns, "") {
		use.anyTime = true
	}
	if c.Kind == ddl.ChangeColumn && use.table.Has(c.Name) {
		old := use.table.Column(c.Name)
		from := typeFamilies[old.DataType]
		switch {
		case (old.DataType == "timestamp") == (spec.Type == "timestamp"):
		case from == dateAndTime || from == dateOnly:
			use.columns = append(use.columns, old.Name)
		default:
			use.anyTime = true
		}
	}
	for _, e := range []*ddl.Expression{spec.Default, spec.Generated} {
		if e != nil && !readsOnlyTheClock(e) {
			use.noteExpression(spec.Type == "timestamp" || containsAny(terms(e), computesTimes))
		}
	}
}

// convertedTimes returns the times at which the target's zone must agree with the source's.
func (d *Executor) convertedTimes(ctx context.Context, job Job, use zoneUse) ([]timeRange, error) {
	var times []timeRange
	if use.anyTime {
		found, err := d.hasRows(ctx, use.table.Name, allRows)
		if err != nil || found {
			return []timeRange{{math.MinInt64, math.MaxInt64}}, err
		}
	}
	var queries []string
	for _, literal := range job.Statement.TimeLiterals() {
		queries = append(queries, fmt.Sprintf("SELECT %s, %[1]s", unixSeconds("CAST('"+literal+"' AS DATETIME)")))
	}
	for _, column := range slices.Compact(slices.Sorted(slices.Values(use.columns))) {
		queries = append(queries, fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s) FROM %s", unixSeconds(quote.Name(column)), use.table.Quoted()))
	}
	for _, query := range queries {
		var from, to sql.NullInt64
		if err := d.Target.DB.QueryRowContext(ctx, query).Scan(&from, &to); err != nil {
			return nil, err
		}
		// The values may be local times, which are at most this far from UTC.
		const margin = 14 * 60 * 60
		if from.Valid {
			times = append(times, timeRange{from.Int64 - margin, to.Int64 + margin})
		}
	}
	if len(times) == 0 || job.Statement.UsesClock {
		began := job.Logged.Began.Unix()
		times = append(times, timeRange{began, began})
	}
	return times, nil
}

// unixSeconds is NULL for a zero date. The pipeline's own sessions are in UTC.
func unixSeconds(moment string) string {
	return "TIMESTAMPDIFF(SECOND, '1970-01-01', " + moment + ")"
}
