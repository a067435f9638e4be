package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
)

// switches lists the variables that SELECT prints as 0 or 1, and SHOW as OFF or ON. Add one before you pass it to KnownVariables.
var switches = []string{"log_bin", "log_slave_updates", "log_replica_updates", "read_only"}

// KnownVariables is like Variables, for names that the server is expected to have.
// It is many times faster, because SHOW makes the server print all its variables first.
func KnownVariables(ctx context.Context, q Querier, names ...string) (map[string]string, error) {
	// The columns get numbers, because a Row changes the old words of replication in their names.
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = fmt.Sprintf("@@global.%s AS v%d", name, i)
	}
	rows, err := Query(ctx, q, "SELECT "+strings.Join(columns, ", "))
	if Errno(err) == errno.UnknownVariable {
		return Variables(ctx, q, names...)
	}
	values := map[string]string{}
	for _, row := range rows {
		for i, name := range names {
			values[name] = asShown(name, row.Text(fmt.Sprint("v", i)))
		}
	}
	return values, err
}

// asShown spells a value from SELECT as SHOW would.
func asShown(name, value string) string {
	isSwitch := slices.Contains(switches, name)
	switch {
	case isSwitch && value == "0":
		return "OFF"
	case isSwitch && value == "1":
		return "ON"
	}
	return value
}
