package rules

import (
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

const fixByHand = "make the change on the target by hand, then skip this transaction"

// FixOnlineChange is the way out when the copy of an online schema change cannot take its table's place.
const FixOnlineChange = "run the ALTER on the target's own table by hand and drop the tool's copy there, then skip this transaction"

func movesAcrossRules(from, to ddl.Name) error {
	return fault.Stopf(fixByHand, "the statement moves %s to %s, and the rules replicate only one of them", from, to)
}

func leftOutInPart(name ddl.Name) error {
	return fault.Stopf(fixByHand, "the rules leave out only a part of the statement").On(name)
}

func removesShard(shard, to ddl.Name) error {
	return fault.Stopf("delete this shard's rows from the merged table by hand, then skip this transaction; or keep them with a filter that skips truncate and drop",
		"the statement removes rows of a table that the routes merge into %s, where they cannot be told from the other shards' rows", to).On(shard)
}

func movesShard(shard, to ddl.Name) error {
	return fault.Stopf("move this shard's rows on the target by hand, then skip this transaction",
		"the statement moves rows into or out of a table that the routes merge into %s", to).On(shard)
}

func leavesFilter(from, to ddl.Name) error {
	return fault.Stopf("run the statement on the target by hand, copy the rows that must be kept back into the filtered table "+
		"or into a table of the target's own, then skip this transaction",
		"the statement moves the rows of a filtered table to %s, where that filter no longer holds", to).On(from)
}

func renamesOntoKept(from, kept ddl.Name) error {
	return fault.Stopf("rename the kept table on the target to a name that the source does not use, then resume",
		"the statement renames it to %s, which the source has dropped and a filter has kept on the target", kept).On(from)
}

func prunesFiltered(name ddl.Name) error {
	return fault.Stopf(fixByHand, "the statement can remove rows that a filter has kept").On(name)
}

func replacesFiltered(name ddl.Name) error {
	return fault.Stopf(FixOnlineChange, "an online schema change replaces a filtered table with a copy of the source's rows").On(name)
}

func replacesOwn(o ddl.Object) error {
	return fault.Stopf("rename or drop the target's, then resume", "the statement would replace the target's own %s, which did not come from the source", o.Name)
}

func adoptsOwn(o ddl.Object) error {
	return fault.Stopf("rename or drop the target's, then resume; or, to let the pipeline change and drop it from now on, skip this transaction",
		"the statement would take over the target's own %s, which did not come from the source", o.Name)
}

func unknownOwner(name, to ddl.Name) error {
	return fault.Stopf("if it came from the source, drop it on the target; if not, rename it there; then resume. "+
		"Or make the whole change by hand, and skip this transaction",
		"the statement drops %s if the source had it, and nothing shows whether %s came from there or is the target's own", name, to)
}

func unknownOrigin(name, to ddl.Name) error {
	return fault.Stopf("if it came from the source, skip this transaction; if not, rename it on the target, then resume",
		"the statement creates %s unless the source had it, and nothing shows whether %s came from there or is the target's own", name, to)
}
