package histories_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// A history that copies has no pipeline until its first action. So the source has tables, rows and programs by then.

// copyActions are for such a history. Each leaves a copy that is not whole, as often as not, for the next writes to meet.
var copyActions = []choice[action]{
	{3, action{name: "copy a table again", do: (*history).recopyTable}},
	{1, action{name: "copy everything again", do: (*history).recopyEverything}},
	{2, action{"widen the rules", (*history).widen, func(_ setup, r ruleSet) bool { return r.excludeAux }}},
	{1, action{"the source fails over to its replica", (*history).failOverSource, func(s setup, _ ruleSet) bool { return s.hasGTIDs() }}},
	{3, action{name: "start, and stop after a few rows", do: (*history).copyAFewRows}},
}

func drawCopyActions(r *rand.Rand, s setup, rules ruleSet) []action {
	actions := []action{{name: "begin a copy", do: (*history).beginCopy}}
	for range r.IntN(3) {
		next := draw(r, slices.Concat(copyActions, everydayActions[1:]))
		isRepeated := slices.ContainsFunc(actions, func(a action) bool { return a.name == next.name })
		if !isRepeated && (next.fits == nil || next.fits(s, rules)) {
			actions = append(actions, next)
		}
	}
	return actions
}

func (h *history) beginCopy() {
	h.dropUncopyable()
	h.options.Batch = pick(h.Rand, []int{1, 1, 3, 5000}) // With a small batch, a table of a few rows is copied in ranges.
	h.start()
	// The definitions are read at once. Until then, later DDL could make something that cannot be copied.
	h.awaitCopy(func(s status.Pipeline) bool { return s.Checkpoint.Known })
	h.leaveCopyAtRandom()
}

// dropUncopyable does what a copy's refusal would tell the operator to do.
func (h *history) dropUncopyable() {
	for _, o := range h.now().source.objects {
		if o.kind == "VIEW" && h.client.session.Try("SELECT * FROM "+o.name.quoted()+" LIMIT 0") != nil {
			h.ddl("DROP VIEW %s", o.name.quoted())
		}
	}
	if h.client.rollout != "" && chance(h.Rand, 50) {
		h.changeShardSchema()
	}
}

// awaitCopy returns when a condition holds, or when the copy is whole or has stopped.
func (h *history) awaitCopy(condition func(status.Pipeline) bool) {
	lab.WaitClosely(h.t, "the copy to get on", func() bool {
		s := h.pipeline.Stats()
		return condition(s) || s.State == status.PipelineRunning || s.State == status.PipelineFailed
	})
}

// leaveCopyAtRandom lets a copy race with the next writes, or stops it partway so that those become its backlog.
func (h *history) leaveCopyAtRandom() {
	if chance(h.Rand, 65) {
		h.copyAFewRows()
	}
}

func (h *history) copyAFewRows() {
	h.start()
	goal := h.pipeline.Stats().Totals.CopiedRows + 1 + h.Uint64N(6)
	h.awaitCopy(func(s status.Pipeline) bool { return s.Totals.CopiedRows >= goal })
	stopped := h.pipeline
	h.halt()
	progress := stopped.Stats().Copy
	if progress != nil {
		h.note("the pipeline is stopped with %d rows copied, and %d of %d tables done", progress.Rows, progress.TablesDone, progress.Tables)
		h.leftPartway = h.leftPartway || progress.Rows > 0
	}
}

func (h *history) recopyTable() {
	isUnfit := func(n name) bool {
		_, replicated := h.now().rules.destination(n)
		return !replicated || strings.HasPrefix(n.table, "_")
	}
	tables := slices.DeleteFunc(h.now().source.names(), isUnfit)
	if len(tables) > 0 {
		h.recopy(pick(h.Rand, tables).quoted())
	}
}

func (h *history) recopyEverything() { h.recopy("") }

func (h *history) recopy(pattern string) {
	h.dropUncopyable()
	if !h.catchUp() {
		return
	}
	report, err := h.pipeline.Recopy(h.patiently(), pattern)
	require.NoError(h.t, err)
	h.note("%s", report)
	h.awaitDefinitions()
}

// widen takes in aux, which the rules have left out so far.
func (h *history) widen() {
	if h.now().rules.excludeAux {
		h.dropUncopyable()
		h.toggleAux()
	}
	if h.stop == nil && h.pipeline != nil {
		h.heldAt = 0 // A pipeline that began with a copy may not refuse this.
		h.awaitDefinitions()
	}
}

// awaitDefinitions returns once a copy that has just been ordered has read the source's definitions.
func (h *history) awaitDefinitions() {
	h.awaitCopy(func(s status.Pipeline) bool { return s.Copy != nil && s.Copy.Step != reading.CreatingTables })
	h.leaveCopyAtRandom()
}

// classifyStopInCopy is classifyStop for a target that is no past state of the source.
// A native replica can excuse only a stop at a transaction. Between flavours, that replica is the target itself.
// It has its tables and lacks rows, so only an error in a statement's own text counts there.
func (h *history) classifyStopInCopy(stats status.Pipeline) verdict {
	if stats.FailedAt == "" {
		return copyStops
	}
	reached := h.momentAt(stats.Checkpoint.Value)
	next := min(reached+1, len(h.moments)-1)
	if h.cluster.sameFlavor() {
		return h.classifyStop(reached, next, stats.Error)
	}
	if !h.moments[next].isDDL || h.now().rules.mayHaveCaused(stats.Error) {
		return copyStops
	}
	if result, problem := h.tryNative(reached, next); result == nativeStops && refusedText.MatchString(problem) {
		return nativeStops
	}
	return copyStops
}

var refusedText = regexp.MustCompile(`You have an error in your SQL syntax|can't have a default value`)

func (h *history) firstStart() replicator.Start {
	if h.copies {
		return replicator.Start{Copy: true}
	}
	return h.startAt(h.now())
}
