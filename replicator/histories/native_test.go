package histories_test

import (
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
)

// native is a real replica with the target's version and time zone. It follows only when a stop has to be judged,
// or when the operator is about to do something that must be done to it too.
type native struct {
	*lab.Server
	at      int    // the moment that it has reached
	failure string // why it has stopped, if it has
	// idempotent is its nearest thing to safe mode.
	idempotent bool
}

// judge says what a native replica makes of the history up to a moment.
// It has the pipeline's exclusions, but no routes or filters, so it cannot excuse a stop on a table that those concern.
func (h *history) judge(goal int, stopMessage string) verdict {
	if !h.cluster.sameFlavor() || h.now().rules.mayHaveCaused(stopMessage) {
		return noNative
	}
	h.advanceNative(goal)
	if h.native.failure != "" {
		h.note("the native replica: %s", h.native.failure)
		require.True(h.t, h.plans(sourceReset) || !strings.HasPrefix(h.native.failure, cannotRead), "the native replica was set up wrongly")
		return nativeStops
	}
	m := h.moments[goal]
	m.rules = ruleSet{excludeScratch: m.rules.excludeScratch, excludeAux: m.rules.excludeAux}
	want := expect(m, true)
	want.ignored = func(n name) bool {
		_, isForeign := m.foreign[n]
		return isForeign || m.isUnmodelled(n)
	}
	found := h.differences(h.native.Server, want)
	if found != "" {
		h.note("the native replica: %s", strings.ReplaceAll(found, "\n", "\n-- "))
		return nativeIsWrong
	}
	return nativeIsRight
}

var stoppedTable = regexp.MustCompile(`^(?:transaction \S+: )?table (\w+)\.(.*?): `)

// mayHaveCaused is false of a stop only if it names a table that no route and no filter concerns.
func (s ruleSet) mayHaveCaused(stopMessage string) bool {
	named := stoppedTable.FindStringSubmatch(stopMessage)
	if s.onlyExcludes() || named == nil {
		return !s.onlyExcludes()
	}
	database, table := named[1], named[2]
	isPlainDatabase := database == "app" || database == "aux" && s.auxTo == ""
	return !isPlainDatabase || strings.Contains(table, auditTable.table)
}

// advanceNative brings the native replica to a moment, unless it stops on the way.
func (h *history) advanceNative(goal int) {
	if !h.cluster.sameFlavor() {
		return
	}
	if h.native == nil {
		free := spareTarget
		if h.target == h.cluster.servers[spareTarget] {
			free = firstTarget
		}
		h.native = &native{Server: h.cluster.take(free)}
	}
	n := h.native
	for n.at < goal && n.failure == "" {
		// One leg has one source and one set of filters.
		from, end := h.moments[n.at], n.at
		for end < goal && h.moments[end+1].server == from.server && h.moments[end+1].rules.excludeAux == from.rules.excludeAux {
			end++
		}
		if end > n.at {
			n.configure(from.rules)
			n.failure = replicate(h.t, n.Server, from.server, from.File, h.moments[end].File)
		}
		n.at = min(end+1, goal) // the moment between two legs holds no transaction
	}
}

func (n *native) configure(r ruleSet) {
	var patterns []string
	if r.excludeAux {
		patterns = append(patterns, "aux.%")
	}
	if r.excludeScratch {
		patterns = append(patterns, "%."+scratchPrefix+"%")
	}
	setNativeOptions(n.Server, patterns, n.idempotent)
}

func setNativeOptions(s *lab.Server, ignoredTables []string, idempotent bool) {
	if s.Version == lab.MariaDB {
		s.Exec("SET GLOBAL replicate_wild_ignore_table = ?", strings.Join(ignoredTables, ","))
	} else {
		list := strings.ReplaceAll(fmt.Sprintf("%q", ignoredTables), " ", ",")
		s.Exec("CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = (" + strings.Trim(list, "[]") + ")")
	}
	s.Exec("SET GLOBAL slave_exec_mode = ?", map[bool]string{true: "IDEMPOTENT", false: "STRICT"}[idempotent])
}

const cannotRead = "it cannot read the binlog: "

var binlogStart = position.File{Name: "binlog.000001", Offset: 4}

// replicate has a server apply a part of another's binlog by native replication. It returns the error that stops it, if any.
func replicate(t lab.T, replica, source *lab.Server, from, until position.File) (failure string) {
	if from == until {
		return ""
	}
	host, port, _ := net.SplitHostPort(source.Address)
	replica.Replica(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%d",
		host, port, from.Name, from.Offset))
	replica.Replica(fmt.Sprintf("START REPLICA UNTIL SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%d", until.Name, until.Offset))
	lab.Wait(t, "a native replica to apply or to stop", func() bool {
		status := replica.Rows(replica.Info.ReplicaStatusSQL())[0]
		applied := position.File{Name: status.Text("relay_source_log_file"), Offset: status.Uint("exec_source_log_pos")}
		failure = status.Text("last_sql_error")
		if status.Text("last_io_error") != "" {
			failure = cannotRead + status.Text("last_io_error")
		}
		return failure != "" || applied.Compare(until) >= 0
	})
	forgetSource(replica)
	return failure
}
