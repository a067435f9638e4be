package histories_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/truelag/truelag/replicator/internal/writer"
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func chance(r *rand.Rand, percent float64) bool { return r.Float64()*100 < percent }

// choice is one of several things that can be drawn, each in proportion to its weight.
type choice[T any] struct {
	weight float64
	value  T
}

func draw[T any](r *rand.Rand, from []choice[T]) T {
	total := 0.0
	for _, c := range from {
		total += c.weight
	}
	left := r.Float64() * total
	for _, c := range from {
		left -= c.weight
		if left < 0 {
			return c.value
		}
	}
	return from[0].value
}

// plan is what a seed decides before the first statement.
type plan struct {
	seed    uint64
	writer  writer.Kind
	relay   bool
	rules   ruleSet
	steps   int  // between two of the operator's actions
	dense   bool // many row changes and little else, so that batches collide
	copies  bool // the pipeline starts with a copy, in the middle of the history
	actions []action
}

func drawPlan(seed uint64, s setup) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	p := plan{seed: seed, writer: writer.SQL, relay: chance(r, 25), rules: drawRules(r), steps: 15 + r.IntN(25)}
	// Of each 50 turns through the setups the first two are dense, so that a short run has some.
	p.dense = seed/uint64(len(setups))%50 < 2
	if s.sameFlavor() && chance(r, 60) {
		p.writer = writer.Rows
	}
	if p.dense {
		p.steps = 400
	}
	// The model of a filter cannot tell which changes came before a copy, and so are in it.
	p.copies = chance(rand.New(rand.NewPCG(seed, 2)), *copyPercent) && len(p.rules.auditSkips) == 0
	if p.copies {
		p.actions = drawCopyActions(r, s, p.rules)
	} else {
		p.actions = drawActions(r, s, p.rules)
	}
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("seed %d, writer %s, relay log %t, rules %+v", p.seed, p.writer, p.relay, p.rules.config())
}
