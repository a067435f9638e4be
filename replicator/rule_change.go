package replicator

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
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

// checkRuleChange returns a Stop if the config's rules need changes that the rules in force have passed over, or sent elsewhere.
// Rules may leave out more, and may take in tables that do not exist yet.
func (p *Pipeline) checkRuleChange(ctx context.Context, to *target.Server, inForce rulesRecord) error {
	if reflect.DeepEqual(inForce, recordRules(p.options.Rules)) {
		return nil
	}
	onSource, _, err := p.sourceTables(ctx)
	if err != nil {
		return err
	}
	onTarget, err := schema.Tables(ctx, to.DB)
	if err != nil {
		return err
	}
	before := inForce.rules()
	// The target's tables count too: the source may hide one from the account, or have dropped it in a transaction that is still to come.
	for _, table := range slices.Concat(onSource, onTarget) {
		why := lostChanges(table, before, p.options.Rules)
		if why != "" {
			return fault.Stopf("put the rules back, and give any more tables a pipeline of their own; or "+checkpoint.StartOver,
				"the rules have changed, and %s", why).On(table)
		}
	}
	return nil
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
