package schema

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// CheckIndexZone returns a Stop if a source session wrote an index on a local time in another zone than the source's default.
//
// A server finds a row's entry in such an index by computing it again. In another zone it misses the entry, which corrupts
// the index and can crash the server. The binlog names the zone for only some transactions, and the default is used for
// the others. So the target stays sound only if all are in the default zone.
func CheckIndexZone(ctx context.Context, source server.Querier, table ddl.Name, logged string) error {
	const sameAt = "CONVERT_TZ('%d-%s', '+00:00', ?) = CONVERT_TZ('%[1]d-%[2]s', '+00:00', @@global.time_zone)"
	year := time.Now().Year()
	query := "SELECT @@global.time_zone, " + fmt.Sprintf(sameAt, year, "01-15") + " AND " + fmt.Sprintf(sameAt, year, "07-15")
	var global string
	var same sql.NullBool
	err := source.QueryRowContext(ctx, query, logged, logged).Scan(&global, &same)
	if err != nil || same.Bool {
		return err
	}
	return fault.Stopf("run SET GLOBAL time_zone on the source with the zone that the application uses, rebuild the table's indexes on the target "+
		"in a session of that zone, then resume; or exclude the table",
		"one of its indexes depends on the time zone, and a session wrote it in zone %q, which is not the source's default (%s)", logged, global).On(table)
}

// IsVirtualInZone reports whether a column is a virtual one whose value may depend on the session's time zone.
func (d *Definition) IsVirtualInZone(column string) bool {
	return d.Has(column) && d.Column(column).Virtual && d.columnUsesZone(d.Column(column))
}
