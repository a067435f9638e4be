package server

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/truelag/truelag/internal/reading"
)

// auroraSQL lists the instances of an Aurora cluster. The session's time zone is UTC, as Aurora's stamps are.
const auroraSQL = `SELECT server_id, session_id = 'MASTER_SESSION_ID' AS is_writer, replica_lag_in_milliseconds AS lag_ms,
 TIMESTAMPDIFF(MICROSECOND, last_update_timestamp, NOW(6)) AS age_us
FROM information_schema.replica_host_status ORDER BY last_update_timestamp`

// readAurora costs a query only on a reader. If the server refuses that query, the rest of the reading is still good.
func (c *Conn) readAurora(ctx context.Context, conn *sql.Conn) (*reading.Aurora, error) {
	instance := c.placement.auroraInstance
	if !c.placement.storageReadOnly {
		return &reading.Aurora{Instance: instance, Writer: instance}, nil
	}
	rows, err := Query(ctx, conn, auroraSQL)
	if Errno(err) != 0 {
		failure := fmt.Sprintf("information_schema.replica_host_status cannot be read (error %d); check the account's grants", Errno(err))
		return &reading.Aurora{Instance: instance, Failure: failure}, nil
	}
	return parseAuroraReader(instance, rows), err
}

// parseAuroraReader takes the rows oldest first. Former writers and deleted instances stay in the table, so the newest row wins.
func parseAuroraReader(instance string, rows []Row) *reading.Aurora {
	a := &reading.Aurora{Instance: instance}
	for _, row := range rows {
		isWriter := row.Text("is_writer") == "1"
		switch {
		case row.Text("server_id") == instance:
			lag, lagErr := strconv.ParseFloat(row.Text("lag_ms"), 64)
			age, ageErr := strconv.ParseFloat(row.Text("age_us"), 64)
			// A former writer's own row shows no lag until Aurora replaces it.
			isMeasured := lagErr == nil && ageErr == nil && lag >= 0 && !isWriter
			a.Lag = reading.Maybe[reading.Seconds]{}
			if isMeasured {
				a.Lag = reading.Some(reading.Seconds(lag / 1e3))
				a.Age = reading.Seconds(age / 1e6)
			}
		case isWriter:
			a.Writer = row.Text("server_id")
		}
	}
	if !a.Lag.Known {
		a.Failure = "information_schema.replica_host_status has no lag for it"
	}
	return a
}
