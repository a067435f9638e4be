package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// changeCount is a reading of status counters that must move when a table in use is altered. The zero value proves nothing.
//
// Every server loads a table's definition anew after a change to it, and counts that in Opened_table_definitions.
// But that count never rests on a server with more tables than its table_definition_cache holds.
//
// MySQL 8 has a quieter one. Its definitions are rows of system tables. A statement that alters, renames or drops a table
// updates or deletes some of those rows while it has the table to itself, and InnoDB counts them from 8.0.19 on.
// CREATE TRIGGER need only insert a row, so this count is no proof for a writer that would fire triggers.
type changeCount struct {
	// statusTable is where SQL can read the counters. It is empty if only SHOW STATUS gives them.
	statusTable string
	// names is an SQL list of the counters, and sum is the sum of their values.
	names string
	sum   uint64
}

const (
	definitionLoads   = "'Opened_table_definitions'"
	dictionaryChanges = "'Innodb_system_rows_updated', 'Innodb_system_rows_deleted'"
)

// condition returns the SQL for "the counters have not moved", or "" if there is none.
func (c changeCount) condition() string {
	if c.statusTable == "" {
		return ""
	}
	return fmt.Sprintf("(SELECT SUM(variable_value) FROM %s WHERE variable_name IN (%s)) = %d", c.statusTable, c.names, c.sum)
}

// readChangeCount reads the best count that the target has.
func (c *Catalog) readChangeCount(ctx context.Context, session server.Querier) (changeCount, error) {
	statusTable, rows, err := c.readCounters(ctx, session)
	loads := changeCount{statusTable: statusTable, names: definitionLoads}
	dictionary := changeCount{statusTable: statusTable, names: dictionaryChanges}
	for _, row := range rows {
		if strings.EqualFold(row.Text("variable_name"), "Opened_table_definitions") {
			loads.sum = row.Uint("value")
		} else {
			dictionary.sum += row.Uint("value")
		}
	}
	// A counter at 0 may be one that this server does not keep.
	switch {
	case dictionary.sum > 0 && c.Target.IsMySQL(8, 0, 19) && !c.Writer.NamesColumns():
		return dictionary, err
	case loads.sum > 0:
		return loads, err
	}
	return changeCount{}, err
}

// readCounters prefers the status table, and returns its name if it has answered.
func (c *Catalog) readCounters(ctx context.Context, session server.Querier) (statusTable string, rows []server.Row, err error) {
	const wanted = " WHERE variable_name IN (" + definitionLoads + ", " + dictionaryChanges + ")"
	statusTable = "performance_schema.global_status"
	if c.Target.Flavor == server.MariaDB {
		statusTable = "information_schema.global_status"
	}
	if !c.recheck.lacksStatusTable.Load() {
		rows, err = server.Query(ctx, session, "SELECT variable_name, variable_value AS value FROM "+statusTable+wanted)
		if len(rows) > 0 || err != nil && !fault.IsRefusal(err) {
			return statusTable, rows, err
		}
		c.recheck.lacksStatusTable.Store(true)
	}
	rows, err = server.Query(ctx, session, "SHOW GLOBAL STATUS"+wanted)
	return "", rows, err
}
