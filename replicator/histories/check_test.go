package histories_test

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// This file holds the properties.

// differences compares a server with what the model expects of it.
func (h *history) differences(s *lab.Server, want expectation) string {
	d := detail{sameFlavor: h.cluster.sameFlavor(), sameVersion: h.cluster.from == h.cluster.to}
	return d.differences(want, h.reader(s).read(h.client.madePrograms))
}

func (h *history) targetDifferences(m moment) string {
	return h.differences(h.target, expect(m, h.writer == writer.Rows))
}

func (h *history) requireTargetAt(index int, why string) {
	found := h.targetDifferences(h.moments[index])
	if found != "" {
		h.t.Fatalf("%s, but the target differs from moment %d:\n%s", why, index, found)
	}
}

// catchUp returns true once the target has all of the source, and false if the pipeline has stopped.
func (h *history) catchUp() bool {
	h.start()
	_, err := h.pipeline.CatchUp(h.patiently())
	if err != nil {
		h.checkStop(err)
	}
	return err == nil
}

// checkWait requires that wait says yes only of an exact target. It returns false if the pipeline has stopped.
func (h *history) checkWait() bool {
	h.start()
	_, err := h.pipeline.Wait(h.patiently())
	if err != nil {
		h.checkStop(err)
		return false
	}
	h.requireTargetAt(len(h.moments)-1, "wait said yes")
	h.checkCounters()
	require.Zero(h.t, h.pipeline.Stats().Totals.Retries["source_order"], "a batch was planned in an order that the target refused")
	return true
}

// checkCounters requires that the target would hand out no AUTO_INCREMENT value that the source has used.
func (h *history) checkCounters() {
	next := func(s *lab.Server, n name) uint64 {
		match := counter.FindStringSubmatch(h.reader(s).showCreate(n))
		if match == nil {
			return 1
		}
		value, err := strconv.ParseUint(match[1], 10, 64)
		lab.Must(h.t, err)
		return value
	}
	m := h.now()
	for n, t := range m.source.tables {
		to, replicated := m.rules.destination(n)
		if replicated && !m.isUnmodelled(n) && slices.ContainsFunc(t.columns, func(c column) bool { return c.autoIncrement }) {
			require.GreaterOrEqual(h.t, next(h.target, to), next(h.source, n), "wait said yes, but the counter of %s is low", to)
		}
	}
}

// checkStop requires that a command failed because the pipeline has stopped, and that the target is then a past state of the source.
func (h *history) checkStop(commandErr error) {
	stats := h.pipeline.Stats()
	require.Equal(h.t, status.PipelineFailed, stats.State, "the pipeline neither caught up nor stopped: %v; %s", commandErr, stats.Error)
	h.note("the pipeline has stopped: %s", stats.Error)
	if h.copies && (stats.Copy != nil || !stats.Checkpoint.Known) {
		h.halt()
		h.stop = &stop{message: stats.Error, verdict: h.classifyStopInCopy(stats)}
		return
	}
	if h.rules.isZero() && h.now().rules.isZero() {
		h.requireVerifySaysNoIfDifferent()
	}
	h.halt()
	reached := h.heldAt
	if stats.Checkpoint.Known && stats.FailedAt != "" || reached == 0 {
		reached = h.momentAt(stats.Checkpoint.Value)
	}
	if reached >= h.exactFrom {
		h.requireTargetAt(reached, "the pipeline has stopped")
	}
	// A native replica is asked to pass the same transaction. A stop that names none is about all that follows.
	goal := len(h.moments) - 1
	if stats.FailedAt != "" {
		goal = min(max(reached+1, h.exactFrom), goal)
	}
	h.stop = &stop{message: stats.Error, verdict: h.classifyStop(reached, goal, stats.Error)}
	h.note("%s", h.stop.verdict)
}

// runVerify returns the differences that verify reports, and whether it says yes.
func (h *history) runVerify() (found []verify.Difference, yes bool) {
	var unchecked []verify.Unchecked
	err := h.pipeline.Verify(h.patiently(), func(p verify.Progress) {
		if p.Unchecked != nil {
			unchecked = append(unchecked, *p.Unchecked)
		}
		if p.Difference != nil {
			found = append(found, *p.Difference)
		}
	})
	h.note("verify: differences %+v, unchecked %+v, error %v", found, unchecked, err)
	return found, err == nil && len(found)+len(unchecked) == 0
}

// checkVerify requires that verify finds no differing rows in a target that is known to be exact,
// and that it says yes if the target is meant to have all that the source has and no more.
func (h *history) checkVerify() {
	found, yes := h.runVerify()
	m := h.now()
	lacksTriggers := len(expect(m, h.writer == writer.Rows).objects) < len(expect(m, true).objects)
	if h.cluster.sameFlavor() && !lacksTriggers && len(m.foreign) == 0 && len(expect(m, true).commonColumns) == 0 {
		require.True(h.t, yes, "verify does not say yes to an exact target")
	}
	for _, d := range found {
		require.Empty(h.t, d.Range, "verify finds that rows of %s differ, and they do not", d.Table)
	}
}

// checkVerifyFindsDamage changes the target behind the pipeline's back. If that makes a difference, verify must not say yes.
func (h *history) checkVerifyFindsDamage() {
	statement := h.drawDamage()
	_, err := h.reader(h.target).conn.ExecContext(h.t.Context(), statement)
	h.note("on the target: %s: %v", statement, err)
	h.requireVerifySaysNoIfDifferent()
}

func (h *history) requireVerifySaysNoIfDifferent() {
	found := h.targetDifferences(h.now())
	if found == "" {
		return
	}
	_, yes := h.runVerify()
	require.False(h.t, yes, "verify said yes, but the target differs:\n%s", found)
}

// drawDamage returns a statement on something of the target's that verify answers for.
func (h *history) drawDamage() string {
	m := h.now()
	want := expect(m, h.writer == writer.Rows)
	if len(want.objects) > 0 && chance(h.Rand, 40) {
		o := pick(h.Rand, want.objects)
		return "DROP " + o.kind + " " + o.name.quoted()
	}
	names := slices.DeleteFunc(want.names(), func(n name) bool {
		_, isForeign := m.foreign[n]
		_, isUneven := want.commonColumns[n]
		return isForeign || isUneven || want.tables[n].created == "" // the last is the table with a filter
	})
	if len(names) == 0 {
		return "DO 0"
	}
	n := pick(h.Rand, names)
	t := want.tables[n]
	c := pick(h.Rand, t.columns)
	return fmt.Sprintf(draw(h.Rand, []choice[string]{
		{6, "UPDATE %[1]s SET %[2]s = %[3]s LIMIT 1"},
		{2, "DELETE FROM %[1]s LIMIT 1"},
		{2, "INSERT INTO %[1]s (id) VALUES (77)"},
		{1, "ALTER TABLE %[1]s DROP %[4]s"},
		{1, "ALTER TABLE %[1]s ALTER %[2]s SET DEFAULT %[3]s"},
		{1, "ALTER TABLE %[1]s CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin"},
		{1, "ALTER TABLE %[1]s MODIFY id BIGINT NOT NULL"},
		{1, "DROP TABLE %[1]s"},
	}), n.quoted(), quote.Name(c.name), h.value(c), h.indexToDrop(t))
}
