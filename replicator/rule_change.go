package replicator

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// rulesRecord is how a checkpoint stores its rules. A pattern is a database and a table.
type rulesRecord struct {
	Include []storedPattern `json:"include,omitempty"`
	Exclude []storedPattern `json:"exclude,omitempty"`
	Routes  []storedRoute   `json:"routes,omitempty"`
	Filters []storedFilter  `json:"filters,omitempty"`
}

type storedPattern [2]string

type storedRoute struct {
	From storedPattern `json:"from"`
	To   storedPattern `json:"to"`
}

type storedFilter struct {
	Tables storedPattern  `json:"tables"`
	Skip   []rules.Action `json:"skip"`
}

func storePattern(p rules.Pattern) storedPattern { return storedPattern{p.Schema, p.Table} }

func (s storedPattern) pattern() rules.Pattern { return rules.Pattern{Schema: s[0], Table: s[1]} }

// convert applies a function to each item. It returns nil for an empty list, so that the result equals a record decoded from JSON.
func convert[From, To any](items []From, one func(From) To) (all []To) {
	for _, item := range items {
		all = append(all, one(item))
	}
	return all
}

func recordRules(r rules.Rules) rulesRecord {
	return rulesRecord{
		Include: convert(r.Include, storePattern),
		Exclude: convert(r.Exclude, storePattern),
		Routes: convert(r.Routes, func(route rules.Route) storedRoute {
			return storedRoute{storePattern(route.From), storePattern(route.To)}
		}),
		Filters: convert(r.Filters, func(f rules.Filter) storedFilter { return storedFilter{storePattern(f.Tables), f.Skip} }),
	}
}

func (r rulesRecord) rules() rules.Rules {
	return rules.Rules{
		Include: convert(r.Include, storedPattern.pattern),
		Exclude: convert(r.Exclude, storedPattern.pattern),
		Routes:  convert(r.Routes, func(s storedRoute) rules.Route { return rules.Route{From: s.From.pattern(), To: s.To.pattern()} }),
		Filters: convert(r.Filters, func(s storedFilter) rules.Filter { return rules.Filter{Tables: s.Tables.pattern(), Skip: s.Skip} }),
	}
}

// checkRuleChange finds the tables for which the config's rules need changes that the rules in force have passed over, or sent elsewhere.
// Rules may leave out more, and may take in tables that do not exist yet.
// If the pipeline mayCopy, it returns patterns for the tables to copy. Otherwise it returns a Stop.
func (p *Pipeline) checkRuleChange(ctx context.Context, to *target.Server, inForce rulesRecord, mayCopy bool) ([]Pattern, error) {
	if reflect.DeepEqual(inForce, recordRules(p.options.Rules)) {
		return nil, nil
	}
	onSource, _, err := p.sourceTables(ctx)
	if err != nil {
		return nil, err
	}
	onTarget, err := schema.Tables(ctx, to.DB)
	if err != nil {
		return nil, err
	}
	before := inForce.rules()
	progress := p.copy.progress.Load()
	var added []ddl.Name
	// The target's tables count too: the source may hide one from the account, or have dropped it in a transaction that is still to come.
	for _, table := range slices.Concat(onSource, onTarget) {
		why := lostChanges(table, before, p.options.Rules)
		switch {
		case why == "" || progress != nil && progress.IsHeld(table):
		case mayCopy:
			added = append(added, table)
		default:
			return nil, rulesTooWide(table, why, p.recopyCommand(table.String()))
		}
	}
	return p.patternsToAdd(ctx, to, added, onSource, before)
}

func rulesTooWide(table ddl.Name, why, recopy string) error {
	return fault.Stopf("put the rules back, and give any more tables a pipeline of their own; or run "+recopy+", which drops it from the target and copies it",
		"the rules have changed, and %s", why).On(table)
}

// patternsToAdd returns patterns for the tables that new rules need copied. It returns a Stop if one has rows on the target.
func (p *Pipeline) patternsToAdd(ctx context.Context, to *target.Server, added, onSource []ddl.Name, before rules.Rules) (patterns []Pattern, err error) {
	var hasShards []ddl.Name
	for _, table := range onSource {
		m := before.Map(table)
		if m.LeftOut == "" && m.Merged && len(added) > 0 && !slices.Contains(hasShards, m.To) {
			hasShards = append(hasShards, m.To)
		}
	}
	mergedTables, err := schema.Describe(ctx, to.DB, hasShards)
	if err != nil {
		return nil, err
	}
	for _, table := range added {
		was := before.Map(table)
		is := p.options.Rules.Map(table)
		// A new shard's rows join those of the others. Only a key would show that the table has them from an earlier time.
		merged := schema.FindOnTarget(mergedTables, to, is.To)
		isNewShard := merged != nil && merged.Key() != nil && (was.LeftOut != "" || was.To != is.To)
		hasRows, err := copier.HasRows(ctx, to, is.To)
		if err != nil {
			return nil, err
		}
		if hasRows && !isNewShard {
			why := lostChanges(table, before, p.options.Rules) + "; it cannot be copied, because " + is.To.String() + " has rows on the target"
			return nil, rulesTooWide(table, why, p.recopyCommand(table.String()))
		}
		pattern := Pattern(table)
		if !before.TakesFrom(table.Schema) {
			pattern.Table = "*" // The target may lack even the database.
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// lostChanges says what a table would lack under the new rules, or returns "".
func lostChanges(table ddl.Name, before, now rules.Rules) string {
	was := before.Map(table)
	is := now.Map(table)
	switch {
	case is.LeftOut != "":
		return ""
	case was.LeftOut != "":
		return "take in this table, whose earlier changes were passed over"
	case was.To != is.To:
		return fmt.Sprintf("send this table to %s, while its earlier rows are in %s", is.To, was.To)
	}
	for _, action := range was.Skip {
		if !is.Skips(action) {
			return fmt.Sprintf("no longer skip %s on this table, which has been passed over so far", action)
		}
	}
	return ""
}
