package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

// Variables reads global variables. Those that the server does not have are left out.
func Variables(ctx context.Context, q Querier, names ...string) (map[string]string, error) {
	rows, err := Query(ctx, q, fmt.Sprintf("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('%s')", strings.Join(names, "','")))
	values := map[string]string{}
	for _, row := range rows {
		values[row.Text("variable_name")] = row.Text("value")
	}
	return values, err
}

// Counter reads one global status counter. It returns 0 on a server that does not have it.
func Counter(ctx context.Context, q Querier, name string) (uint64, error) {
	rows, err := Query(ctx, q, "SHOW GLOBAL STATUS LIKE '"+name+"'")
	if len(rows) == 0 {
		return 0, err
	}
	return rows[0].Uint("value"), nil
}

// ThreadsRunning counts the threads that are running a statement, the asking one included.
func ThreadsRunning(ctx context.Context, q Querier) (uint64, error) {
	n, err := Counter(ctx, q, "Threads_running")
	if err == nil && n == 0 {
		return 0, errors.New("the server does not report Threads_running")
	}
	return n, err
}

// LoggedGTIDs returns the GTIDs that the server has written to its binlog.
func (i Info) LoggedGTIDs(ctx context.Context, q Querier) (position.Set, error) {
	query := "SELECT @@global.gtid_executed"
	if i.Flavor == MariaDB {
		query = "SELECT @@global.gtid_binlog_pos"
	}
	var text string
	if err := q.QueryRowContext(ctx, query).Scan(&text); err != nil {
		return position.Set{}, err
	}
	return position.ParseSet(text)
}

// BinlogEnd returns the end of the binlog. It is zero on a server that keeps no binlog.
func (i Info) BinlogEnd(ctx context.Context, q Querier) (position.File, error) {
	rows, err := Query(ctx, q, i.BinlogStatusSQL())
	if len(rows) == 0 {
		return position.File{}, err
	}
	return position.File{Name: rows[0].Text("file"), Offset: rows[0].Uint("position")}, nil
}
