package replicator

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// checkBinlogFilters returns a Stop if the source leaves a database out of its binlog that the rules may replicate.
// It returns nil if the account may not ask: `check`, `wait` and `verify` all report that grant.
func checkBinlogFilters(ctx context.Context, q server.Querier, info server.Info, r rules.Rules) error {
	rows, err := server.Query(ctx, q, info.BinlogStatusSQL())
	if fault.IsDenial(err) {
		return nil
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	return compareBinlogFilters(rows[0].Text("binlog_do_db"), rows[0].Text("binlog_ignore_db"), r)
}

// compareBinlogFilters takes binlog_do_db and binlog_ignore_db, as lists with commas. A server that has the first does not use the second.
func compareBinlogFilters(logged, ignored string, r rules.Rules) error {
	if logged == "" {
		for database := range strings.SplitSeq(ignored, ",") {
			if database != "" && r.TakesFrom(database) {
				return fault.Stopf("exclude that database; or restart the source without binlog_ignore_db, and load the target again",
					"the source leaves database %s out of its binlog (binlog_ignore_db), so its changes would be lost", database)
			}
		}
		return nil
	}
	isUnlogged := func(p rules.Pattern) bool {
		return !slices.ContainsFunc(strings.Split(logged, ","), func(database string) bool { return strings.EqualFold(database, p.Schema) })
	}
	if len(r.Include) == 0 || slices.ContainsFunc(r.Include, isUnlogged) {
		return fault.Stopf("name only those databases in `include`; or restart the source without binlog_do_db, and load the target again",
			"the source logs only the databases %s (binlog_do_db), so changes to others that the rules include would be lost", logged)
	}
	return nil
}
