package inventory

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// CheckLeftOutRows returns a Stop for rows that would be left out only because their table is named like a shard's working table.
// pt-online-schema-change puts its triggers on the shard before it writes a row to its copy.
func (inv *Inventory) CheckLeftOutRows(table ddl.Name) *fault.Stop {
	lookalike, isLookalike := inv.rules.Lookalike(table, inv.Tables)
	if !isLookalike {
		return nil
	}
	isPerconas := func(trigger ddl.Object) bool { return strings.HasPrefix(trigger.Table, "pt_osc_") }
	if lookalike.MayBeCopy && slices.ContainsFunc(inv.triggersOn(lookalike.Shard), isPerconas) {
		return nil
	}
	return lookalike.Stop()
}
