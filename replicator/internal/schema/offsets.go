package schema

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// Offsets is the time zone of a server's host, over the range of TIMESTAMP. Its periods are in order, and there is at least one.
// The zone's name would not do: a server shows only an abbreviation, and CST is both China and Chicago.
type Offsets []Period

// Period is a time with one offset. It lasts until the next begins.
type Period struct {
	From    int64 // From is in Unix seconds.
	Minutes int   // Minutes is the offset east of UTC.
}

const (
	day = 24 * 60 * 60
	// Every zone changes its offset at a whole quarter of an hour.
	quarterHour = 15 * 60
	// timestampDays leaves out the last days of the range, where a conversion can overflow.
	timestampDays = math.MaxInt32/day - 3
)

// ReadOffsets asks a server for the zone that it calls SYSTEM. It finds the days with a change, and then the time on each.
func ReadOffsets(ctx context.Context, q server.Querier) (Offsets, error) {
	first := Period{From: math.MinInt64}
	if err := q.QueryRowContext(ctx, "SELECT "+offsetAt(fmt.Sprint(day))).Scan(&first.Minutes); err != nil {
		return nil, err
	}
	days, err := readChanges(ctx, q, []int64{day}, day, timestampDays)
	if err != nil || len(days) == 0 {
		return Offsets{first}, err
	}
	var starts []int64
	for _, changed := range days {
		starts = append(starts, changed.From-day)
	}
	changes, err := readChanges(ctx, q, starts, quarterHour, day/quarterHour)
	return append(Offsets{first}, changes...), err
}

func offsetAt(unixSeconds string) string {
	utc := "CAST('1970-01-01' AS DATETIME) + INTERVAL (" + unixSeconds + ") SECOND"
	return fmt.Sprintf("TIMESTAMPDIFF(MINUTE, %s, CONVERT_TZ(%[1]s, '+00:00', 'SYSTEM'))", utc)
}

// readChanges takes a number of equal steps from each start, and returns the moments whose offset is not that of one step before.
func readChanges(ctx context.Context, q server.Querier, starts []int64, step, steps int) ([]Period, error) {
	// Not every server can generate a series, so the steps are counted by a join of three tables of digits.
	base := int(math.Cbrt(float64(steps))) + 1
	digits := make([]int64, base)
	for i := range digits {
		digits[i] = int64(i)
	}
	count := fmt.Sprintf("(1 + a.n + %d * (b.n + %[1]d * c.n))", base)
	moments := fmt.Sprintf("SELECT s.n + %d * %s AS moment FROM %s s, %s a, %[4]s b, %[4]s c WHERE %[2]s <= %[5]d",
		step, count, numberTable(starts), numberTable(digits), steps)
	rows, err := q.QueryContext(ctx, fmt.Sprintf("SELECT moment, %s FROM (%s) m WHERE %[1]s <> %[3]s ORDER BY 1",
		offsetAt("moment"), moments, offsetAt(fmt.Sprint("moment - ", step))))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var changes []Period
	for rows.Next() {
		var p Period
		if err := rows.Scan(&p.From, &p.Minutes); err != nil {
			return nil, err
		}
		changes = append(changes, p)
	}
	return changes, rows.Err()
}

func numberTable(numbers []int64) string {
	var selects []string
	for _, n := range numbers {
		selects = append(selects, fmt.Sprintf("SELECT %d AS n", n))
	}
	return "(" + strings.Join(selects, " UNION ALL ") + ")"
}

// Between returns the periods that overlap a range of time, cut to its start. Two zones agree on that range if these are equal.
func (o Offsets) Between(from, to int64) Offsets {
	var overlap Offsets
	for i, p := range o {
		if p.From <= to && (i+1 == len(o) || o[i+1].From > from) {
			overlap = append(overlap, Period{max(p.From, from), p.Minutes})
		}
	}
	return overlap
}

// Equal reports whether two zones always agree.
func (o Offsets) Equal(other Offsets) bool { return slices.Equal(o, other) }

// Fixed returns the offset as SET time_zone takes it, or "" if the periods have more than one.
func (o Offsets) Fixed() string {
	minutes := o[0].Minutes
	if slices.ContainsFunc(o, func(p Period) bool { return p.Minutes != minutes }) {
		return ""
	}
	sign := '+'
	if minutes < 0 {
		minutes = -minutes
		sign = '-'
	}
	return fmt.Sprintf("%c%02d:%02d", sign, minutes/60, minutes%60)
}
