package rules

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// OtherRowsIn says why a table of the target's may rightly hold rows that none of its replicated source tables has.
// It returns "" if the rules give no such reason. It is given the tables that the source has now.
func (r Rules) OtherRowsIn(to ddl.Name, sourceTables []ddl.Name) string {
	// An origin may be a pattern. That covers a shard which the source has dropped, and whose rows a filter has kept.
	for _, origin := range r.Origins(to) {
		isFiltered := slices.ContainsFunc(r.Filters, func(f Filter) bool {
			return Mapping{Skip: f.Skip}.KeepsRows() && f.Tables.overlaps(Pattern(origin))
		})
		if isFiltered {
			return "a filter may have kept them"
		}
	}
	for _, table := range sourceTables {
		routed, _ := r.route(table)
		isShard := routed != table && routed.Folded() == to.Folded()
		if isShard && r.mapByOwnName(table).LeftOut == Excluded {
			return fmt.Sprintf("they may be those of %s, which the rules leave out", table)
		}
	}
	return ""
}
