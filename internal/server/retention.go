package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// Retention is how long a server keeps its binlog, and by which setting.
type Retention struct {
	reading.Retention
	Setting string // Setting is empty if the server purges nothing.
	Unknown *Fault // If the expiry is unknown, this says why.
}

// ReadRDSRetention is needed on Amazon RDS and Aurora only.
var ReadRDSRetention = Action{"read binlog retention hours", func(Info) []string { return []string{"SELECT ON mysql.rds_configuration"} }}

// sizeLimits are MariaDB's and Percona's. Under one of them, the time until a purge depends on how much is written.
var sizeLimits = []string{"max_binlog_total_size", "binlog_space_limit", "max_binlog_files"}

var retentionVariables = slices.Concat(sizeLimits, []string{
	"binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge",
})

// rdsVariables tell Amazon RDS and Aurora from other servers.
var rdsVariables = []string{"basedir", "datadir", "aurora_version"}

const gtidPurged = "gtid_purged"

func (c *Conn) readRetention(ctx context.Context, conn *sql.Conn, v variables) (Retention, error) {
	kept := v.retention()
	var err error
	if c.settingsPlan.onRDS {
		kept, err = c.readRDSRetention(ctx, conn)
	}
	kept.ExpiryUnknown = kept.Unknown != nil
	if err != nil {
		return kept, err
	}
	kept.Purged, err = position.ParseSet(v[gtidPurged])
	return kept, err
}

// retention works out the retention of a server that purges its own binlog.
func (v variables) retention() Retention {
	const day = 86400
	var kept Retention
	switch {
	case v["binlog_expire_logs_auto_purge"] == "OFF":
		kept.Expiry = reading.Never
	case v.number("binlog_expire_logs_seconds") > 0:
		kept.Setting = "binlog_expire_logs_seconds"
		kept.Expiry = reading.Seconds(v.number(kept.Setting))
	case v.number("expire_logs_days") > 0:
		kept.Setting = "expire_logs_days"
		kept.Expiry = reading.Seconds(day * v.number(kept.Setting))
	default:
		kept.Expiry = reading.Never
	}
	for _, limit := range sizeLimits {
		if v.number(limit) > 0 {
			kept.Setting = limit
			kept.Unknown = newFault("it purges its binlog by size, as "+limit+" is set", "make sure that the limit holds the binlog of the longest outage", nil)
		}
	}
	return kept
}

// isRDS looks at the server's paths first, because information_schema hides a table from an account that may not read it.
func isRDS(ctx context.Context, conn *sql.Conn, v variables) (bool, error) {
	if v["aurora_version"] != "" || strings.Contains(v["basedir"], "/rdsdbbin/") || strings.Contains(v["datadir"], "/rdsdbdata/") {
		return true, nil
	}
	tables, err := Query(ctx, conn, "SELECT 1 FROM information_schema.tables WHERE table_schema = 'mysql' AND table_name = 'rds_configuration'")
	return len(tables) > 0, err
}

func (c *Conn) readRDSRetention(ctx context.Context, conn *sql.Conn) (Retention, error) {
	kept := Retention{Setting: reading.RDSRetention}
	var value sql.NullString
	err := conn.QueryRowContext(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = ?", reading.RDSRetention).Scan(&value)
	switch {
	case Errno(err) != 0:
		kept.Unknown = c.fault(ReadRDSRetention, err)
		return kept, nil
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return kept, err
	case !value.Valid:
		return kept, nil // Without a value, RDS purges as soon as it can.
	}
	hours, err := strconv.ParseUint(strings.TrimSpace(value.String), 10, 32)
	if err != nil {
		kept.Unknown = newFault(fmt.Sprintf("%s is %.20q, which is not a number", kept.Setting, value.String), "set it with mysql.rds_set_configuration", nil)
		return kept, nil //nolint:nilerr // the other settings are of use without it
	}
	kept.Expiry = reading.Seconds(hours * 3600)
	return kept, nil
}
