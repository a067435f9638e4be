package histories_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// moment is the source after one of its transactions, with all that the model needs to say what the target then holds.
type moment struct {
	server *lab.Server
	position.Position
	isDDL  bool
	source state
	rules  ruleSet
	// keptAudit is the audit table without the changes that a filter skips. It is nil without a filter, or without the table.
	keptAudit *table
	// foreign are the target's tables that the pipeline must leave alone.
	foreign map[name]table
	// auxAbandoned says that a reload has excluded aux after some of it was replicated.
	auxAbandoned bool
}

// history is one seed being played.
type history struct {
	*rand.Rand
	plan
	t       *testing.T
	cluster *cluster

	source, target *lab.Server
	readers        map[*lab.Server]*reader
	client         client
	moments        []moment
	// exactFrom is the first moment at which the target is promised to be exact. Only safe mode makes it more than 0.
	exactFrom int
	// heldAt is the moment at which the operator last did something that the pipeline may refuse to go on from, or 0.
	heldAt int
	// leftPartway says that the source has taken writes while a copy stood still with only some of the rows.
	leftPartway bool

	options  replicator.Options
	pipeline *pipeline // nil while it is not running
	native   *native   // nil until it is needed
	stop     *stop

	script strings.Builder
	log    lab.LogBuffer
}

func newHistory(t *testing.T, c *cluster, p plan) *history {
	return &history{Rand: rand.New(rand.NewPCG(p.seed, 1)), plan: p, t: t, cluster: c, readers: map[*lab.Server]*reader{}}
}

// play writes on the source, with the operator's actions in between, and checks the target at the end.
func (h *history) play() {
	h.note("%s; hosts in %s and %s; flags %v; %s", h.cluster.setup, h.cluster.fromZone, h.cluster.toZone, h.cluster.flags, h.plan)
	h.begin()
	for _, a := range h.actions {
		if h.stop == nil {
			h.write(h.steps)
			h.note("the operator: %s", a.name)
			a.do(h)
		}
	}
	if h.stop != nil {
		return
	}
	h.write(h.steps)
	require.Greater(h.t, len(h.moments), 5, "the source has taken next to nothing")
	if h.checkWait() && chance(h.Rand, 30) {
		h.checkVerify()
		h.checkVerifyFindsDamage()
	}
}

func (h *history) begin() {
	h.source, h.target = h.cluster.take(firstSource), h.cluster.take(firstTarget)
	if h.plans(targetFailover) {
		dropDatabases(h.target, ownDatabase) // its replica must find all of it in the binlog
	}
	if h.copies && h.rules.mergeShards {
		dropDatabases(h.target, ownDatabase) // or else earlier histories' pipelines seem to share the merged table
	}
	h.prepareTarget()
	h.moments = []moment{{server: h.source, Position: h.sourcePosition(), rules: h.rules, foreign: map[name]table{}}}
	h.options = replicator.Options{Name: fmt.Sprint("seed_", h.seed), Writer: h.writer, Start: h.firstStart()}
	h.drawTuning()
	h.drawRelay()
	h.connect()
	if h.copies {
		h.createSchema()
		return
	}
	if chance(h.Rand, 60) { // or else all up to the first action is a backlog
		h.start()
	}
	h.createSchema()
	if chance(h.Rand, 50) {
		h.plantForeignTable()
	}
}

// prepareTarget makes the database that the shards are merged into, since no statement of the source's does. A copy makes it.
func (h *history) prepareTarget() {
	if h.rules.mergeShards && !h.copies {
		h.target.Exec("CREATE DATABASE " + mergedTable.database)
	}
}

func (h *history) close() {
	h.halt()
	h.disconnect()
}

// note adds a comment to the script that a failure prints.
func (h *history) note(format string, args ...any) {
	fmt.Fprintf(&h.script, "-- "+format+"\n", args...)
}

func (h *history) now() moment { return h.moments[len(h.moments)-1] }

func (h *history) reader(s *lab.Server) *reader {
	if h.readers[s] == nil {
		h.readers[s] = newReader(h.t, s)
	}
	return h.readers[s]
}

func (h *history) sourcePosition() position.Position {
	r := h.reader(h.source)
	status := r.query(h.source.Info.BinlogStatusSQL())[0]
	gtids := status.Text("executed_gtid_set")
	if h.source.Info.Flavor == server.MariaDB {
		gtids = r.query("SELECT @@gtid_binlog_pos AS gtids")[0].Text("gtids")
	}
	set, err := position.ParseSet(gtids)
	lab.Must(h.t, err)
	return position.Position{GTIDs: set, File: position.File{Name: status.Text("file"), Offset: status.Uint("position")}}
}

// record adds a moment if the source has logged anything since the last.
func (h *history) record(afterDDL bool) {
	m := h.now()
	at := h.sourcePosition()
	if at.File == m.File {
		return
	}
	m.Position, m.isDDL = at, afterDDL
	if afterDDL {
		m.source = h.reader(h.source).read(h.client.madePrograms)
	} else {
		m.source = h.reader(h.source).withFreshRows(m.source)
	}
	h.moments = append(h.moments, m)
	h.note("moment %d: %s", len(h.moments)-1, at)
}

// change adds a moment that differs from the last in what the operator did, and in no transaction.
func (h *history) change(edit func(*moment)) {
	m := h.now()
	edit(&m)
	h.moments = append(h.moments, m)
}

// momentAt returns the index of the last moment that a position has reached.
func (h *history) momentAt(at position.Position) int {
	for i, m := range h.moments[1:] {
		reached := at.File.Compare(m.File) >= 0
		if h.cluster.hasGTIDs() {
			reached = at.GTIDs.Contains(m.GTIDs)
		}
		if !reached {
			return i
		}
	}
	return len(h.moments) - 1
}
