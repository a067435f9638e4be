package define

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
)

// zone returns the time zone to run a statement in, or "" if it used none.
//
// The log says SYSTEM for the zone of the source's host, which need not be the target's.
// Then the two servers are asked for their offsets, and the source's is used.
func (d *Definer) zone(ctx context.Context, st *binlog.Statement, parsed *ddl.Statement) (string, error) {
	if st.Session.TimeZone != "SYSTEM" || parsed.Kind != ddl.Table && parsed.Kind != ddl.Event {
		return st.Session.TimeZone, nil
	}
	// First the moments that the statement itself needs, then both seasons of some decades.
	var moments []string
	for _, local := range parsed.Times {
		moments = append(moments, fmt.Sprintf("CONVERT_TZ('%s', 'SYSTEM', '+00:00')", local))
	}
	if parsed.UsesClock || len(moments) == 0 {
		moments = append(moments, "'"+st.Began.UTC().Format(time.DateTime)+"'")
	}
	needed := len(moments)
	for year := 2000; year <= 2035; year += 5 {
		moments = append(moments, fmt.Sprintf("'%d-01-15'", year), fmt.Sprintf("'%d-07-15'", year))
	}
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return "", err
	}
	source, err := offsets(ctx, db, moments)
	if err != nil {
		return "", err
	}
	target, err := offsets(ctx, d.Target.DB, moments)
	if err != nil || slices.Equal(source, target) {
		return "SYSTEM", err
	}
	if parsed.Retypes {
		needed = len(source) // it may convert values from any season
	}
	if slices.Min(source[:needed]) != slices.Max(source[:needed]) {
		return "", fault.Stopf("give the target's host that zone and resume; or make the change there by hand, then skip this transaction",
			"the statement depends on the time zone of the source's host, which has daylight saving time and is not the target's")
	}
	return st.Began.In(time.FixedZone("", source[0]*60)).Format("-07:00"), nil
}

// offsets returns a server's minutes east of UTC at each moment. A moment outside TIMESTAMP's range gets the present offset.
func offsets(ctx context.Context, q server.Querier, moments []string) ([]int, error) {
	minutes := make([]int, len(moments))
	columns, into := make([]string, len(moments)), make([]any, len(moments))
	for i, utc := range moments {
		utc = fmt.Sprintf("IF(%s BETWEEN '1970-01-02' AND '2038-01-18', %[1]s, UTC_TIMESTAMP())", utc)
		columns[i], into[i] = fmt.Sprintf("TIMESTAMPDIFF(MINUTE, %s, CONVERT_TZ(%[1]s, '+00:00', 'SYSTEM'))", utc), &minutes[i]
	}
	return minutes, q.QueryRowContext(ctx, "SELECT "+strings.Join(columns, ",")).Scan(into...)
}
