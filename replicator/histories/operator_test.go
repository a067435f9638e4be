package histories_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// ownDatabase holds the checkpoint on a target.
const ownDatabase = "truelag"

// action is something that an operator does, or that happens to a pipeline, between the source's writes.
type action struct {
	name string
	do   func(*history)
	// fits says whether the action makes sense for these servers and rules. Nil means that it always does.
	fits func(setup, ruleSet) bool
}

const (
	targetFailover = "the target fails over to its replica"
	sourceReset    = "reset the source's binlog"
)

// everydayActions are cheap, and each history has one or two.
var everydayActions = []choice[action]{
	{4, action{name: "start", do: (*history).start}},
	{3, action{name: "wait", do: func(h *history) { h.checkWait() }}},
	{3, action{name: "restart with other tuning", do: (*history).restart}},
	{1, action{name: "pause, write and resume", do: (*history).pause}},
	{1, action{name: "kill the pipeline's connections", do: (*history).killPipelineConnections}},
}

// rareActions are dear. The weights are percentages of all histories.
var rareActions = []choice[action]{
	{78, action{}},
	{5, action{"start again from an earlier position in safe mode", (*history).overlap, func(_ setup, r ruleSet) bool { return len(r.auditSkips) == 0 }}},
	{2, action{"empty the target and reset", (*history).startOver, nil}},
	{3, action{"load a new dump and reset", (*history).loadNewDump, func(s setup, r ruleSet) bool { return s.from == s.to && r.isZero() }}},
	{2, action{"back up the target, write, and restore it", (*history).restoreTarget, nil}},
	{2, action{"reload with aux in or out", (*history).toggleAux, func(_ setup, r ruleSet) bool { return r.auxTo == "" }}},
	{1, action{"reload with another route", (*history).changeRoute, func(_ setup, r ruleSet) bool { return r.auxTo != "" }}},
	{3, action{"the source fails over to its replica", (*history).failOverSource, func(s setup, r ruleSet) bool { return s.hasGTIDs() && len(r.auditSkips) == 0 }}},
	{3, action{targetFailover, (*history).failOverTarget, nil}},
	{1, action{sourceReset, (*history).resetSource, func(s setup, r ruleSet) bool { return s.sameFlavor() && r.onlyExcludes() }}},
}

func drawActions(r *rand.Rand, s setup, rules ruleSet) []action {
	actions := []action{draw(r, everydayActions)}
	rare := draw(r, rareActions)
	if rare.do != nil && (rare.fits == nil || rare.fits(s, rules)) {
		actions = append(actions, rare)
	}
	if chance(r, 50) {
		actions = append(actions, draw(r, everydayActions))
	}
	return actions
}

func (p plan) plans(actionName string) bool {
	return slices.ContainsFunc(p.actions, func(a action) bool { return a.name == actionName })
}

// plantForeignTable makes a table of the target's own, in a database that the pipeline shares with it.
func (h *history) plantForeignTable() {
	n := name{h.rules.auxTo, "mine"}
	if h.rules.auxTo == "" {
		n = name{"aux", scratchPrefix + "_mine"}
	}
	sharesDatabase := h.rules.auxTo != "" || h.rules.excludeScratch && !h.rules.excludeAux
	if !sharesDatabase || !h.catchUp() {
		return
	}
	h.note("on the target: CREATE TABLE %s", n)
	h.target.Exec(fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY); INSERT INTO %[1]s VALUES (1)", n))
	h.change(func(m *moment) { m.foreign = map[name]table{n: h.reader(h.target).read(false).tables[n]} })
}

func (h *history) restart() {
	h.halt()
	h.drawTuning()
	h.start()
}

// crashNowAndThen restarts a running pipeline at once, which often finds it in the middle of the statement just logged.
func (h *history) crashNowAndThen(percent float64) {
	if h.pipeline != nil && chance(h.Rand, percent) {
		h.restart()
	}
}

func (h *history) pause() {
	if !h.catchUp() {
		return
	}
	require.NoError(h.t, h.pipeline.Pause(h.patiently()))
	pausedAt := len(h.moments) - 1
	h.write(h.steps / 2)
	if chance(h.Rand, 50) {
		h.restart()
	}
	lab.Wait(h.t, "the pipeline to say that it is paused", func() bool { return h.pipeline.Stats().State == status.PipelinePaused })
	h.requireTargetAt(pausedAt, "the pipeline is paused")
	require.NoError(h.t, h.pipeline.Resume())
}

func (h *history) killPipelineConnections() {
	killConnections(pick(h.Rand, []*lab.Server{h.source, h.target}), "user = '"+pipelineUser+"'")
}

// overlap replays the last few transactions in safe mode, as after a dump whose exact position is not known.
func (h *history) overlap() {
	if !h.catchUp() {
		return
	}
	h.exactFrom = len(h.moments) - 1
	// The manual says to run no DDL during a dump, and most operators heed it.
	earlier, acrossDDL := h.exactFrom, chance(h.Rand, 15)
	for range 1 + h.IntN(12) {
		if earlier > 0 && (acrossDDL || !h.moments[earlier].isDDL) {
			earlier--
		}
	}
	h.advanceNative(h.exactFrom)
	if h.native != nil {
		resetBinlog(h.native.Server) // or else it would pass over the GTIDs that it has
		h.native.at, h.native.idempotent = earlier, true
	}
	h.note("back to moment %d", earlier)
	h.halt()
	h.options.SafeMode = true
	h.reset(h.startAt(h.moments[earlier]))
	if h.checkWait() { // the overlap has passed, so safe mode is turned off
		h.advanceNative(h.exactFrom)
		if h.native != nil {
			h.native.idempotent = false
		}
		h.options.SafeMode = false
		h.restart()
	}
}

// startOver applies the whole history again.
func (h *history) startOver() {
	h.halt()
	dropDatabases(h.target, databases...)
	h.prepareTarget()
	for i := range h.moments {
		h.moments[i].foreign = map[name]table{}
	}
	h.reset(h.startAt(h.moments[0]))
	h.start()
}

// dump runs a server's own mysqldump on the databases that it has.
func (h *history) dump(s *lab.Server, options ...string) string {
	args := slices.Concat(s.ClientArgs(), []string{"--single-transaction", "--routines", "--events", "--hex-blob", "--databases"}, options)
	if s.Version != lab.MariaDB {
		args = append(args, "--set-gtid-purged=OFF")
	}
	args = append(args, h.reader(s).read(false).databases...)
	text, err := lab.Command(h.t, s.Version.Tool(h.t, "mysqldump"), args...).Output()
	if err != nil {
		h.note("mysqldump has failed, as it does on a view whose table is gone")
		return ""
	}
	return string(text)
}

// loads reports whether a dump gives a spare server the state that it should. Some do not: mysqldump rounds a FLOAT, for one.
func (h *history) loads(dump string, m moment) bool {
	if strings.Contains(dump, "FOREIGN KEY") && strings.Contains(dump, "  KEY `parent` (") {
		h.note("the dump is not used: it turns a foreign key's own index into an ordinary one, which later DDL treats in another way")
		return false
	}
	spare := h.cluster.take(spareTarget)
	load := lab.Command(h.t, spare.Version.Tool(h.t, "mysql"), spare.ClientArgs()...)
	load.Stdin = strings.NewReader(dump)
	exact := dump != "" && load.Run() == nil && h.differences(spare, expect(m, h.writer == writer.Rows)) == ""
	if !exact {
		h.note("the dump does not load exactly, so it is not used")
	}
	return exact
}

func (h *history) loadNewDump() {
	options := []string{"--source-data=2"}
	if !h.source.Info.IsMySQL(8, 0, 26) {
		options = []string{"--master-data=2"}
	}
	if h.writer == writer.SQL {
		options = append(options, "--skip-triggers")
	}
	dump := h.dump(h.source, options...)
	if !h.loads(dump, h.now()) {
		return
	}
	h.halt()
	dropDatabases(h.target, databases...)
	h.target.Script(dump)
	h.reset(replicator.Start{Dump: lab.WriteFile(h.t, "dump.sql", dump)})
	h.start()
}

// restoreTarget takes the target back in time, together with its checkpoint.
func (h *history) restoreTarget() {
	if !h.catchUp() {
		return
	}
	backup := h.dump(h.target, ownDatabase)
	if !h.loads(backup, h.now()) {
		return
	}
	h.write(h.steps)
	if !h.catchUp() {
		return
	}
	h.note("the target is restored")
	h.halt()
	dropDatabases(h.target, databases...)
	h.target.Script(backup)
	h.start()
}

// reload restarts a pipeline that has caught up, under rules that edit has changed.
func (h *history) reload(edit func(*moment)) {
	if !h.catchUp() {
		return
	}
	h.halt()
	h.heldAt = len(h.moments) - 1
	h.change(edit)
	h.note("the rules are now %+v", h.now().rules.config())
	h.start()
}

func (h *history) toggleAux() {
	h.reload(func(m *moment) {
		if !m.rules.excludeAux {
			m.foreign, m.auxAbandoned = expect(*m, false).tables, true
			maps.DeleteFunc(m.foreign, func(n name, _ table) bool { return n.database != "aux" })
		}
		m.rules.excludeAux = !m.rules.excludeAux
	})
}

func (h *history) changeRoute() {
	h.reload(func(m *moment) { m.rules.auxTo = "other" })
}

// failOverSource promotes a replica of the source, whether or not the pipeline has caught up.
func (h *history) failOverSource() {
	replica := h.cluster.take(spareSource)
	failure := replicate(h.t, replica, h.source, binlogStart, h.now().File)
	exact := detail{sameFlavor: true, sameVersion: true}
	if failure != "" || exact.differences(expectation{state: h.now().source}, h.reader(replica).read(h.client.madePrograms)) != "" {
		h.note("the replica differs from the source, so it is not promoted")
		return
	}
	if !h.catchUpIfStartIsAnOffset() {
		return
	}
	old := h.source
	h.disconnect()
	h.source = replica
	h.change(func(m *moment) { m.server, m.Position = replica, h.sourcePosition() })
	h.connect()
	if h.pipeline != nil {
		h.pipeline.source.Store(replica)
	}
	killConnections(old, "user = '"+pipelineUser+"'")
}

// catchUpIfStartIsAnOffset makes sure of a checkpoint, because an offset in `start` means something on one server only.
func (h *history) catchUpIfStartIsAnOffset() bool { return h.options.Start.ByGTID || h.catchUp() }

// failOverTarget promotes a replica of the target, which lacks the target's last transactions.
func (h *history) failOverTarget() {
	if !h.catchUp() {
		return
	}
	h.halt()
	h.write(h.steps / 2)
	h.start()
	h.write(h.steps / 2)
	lostFrom := h.target.BinlogFile() // the pipeline may be anywhere in its backlog, or in the middle of DDL
	h.halt()
	replica := h.cluster.take(spareTarget)
	dropDatabases(replica, ownDatabase)
	resetBinlog(replica)
	failure := replicate(h.t, replica, h.target, binlogStart, lostFrom)
	require.Empty(h.t, failure, "a native replica cannot follow the target")
	h.target = replica
	h.drawRelay()
	h.start()
}

// resetSource empties the source's binlog while the pipeline is down, and then writes more than the binlog held.
func (h *history) resetSource() {
	if !h.catchUp() {
		return
	}
	h.halt()
	h.heldAt = len(h.moments) - 1
	h.advanceNative(h.heldAt)
	resetBinlog(h.source)
	for range 20 {
		if len(h.moments) <= 2*h.heldAt+2 {
			h.write(h.steps)
		}
	}
	h.checkWait()
}
