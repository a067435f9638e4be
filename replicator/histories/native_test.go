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

// native is a real replica with the target's version and time zone. It follows only when a stop has to be classified,
// or when the operator is about to do something that must be done to it too.
type native struct {
	*lab.Server
	at      int    // the moment that it has reached
	failure string // why it has stopped, if it has
	// idempotent is its nearest thing to safe mode.
	idempotent bool
}

// classifyStop says what a native replica makes of the history up to goal. The pipeline has stopped at the moment reached.
// The replica has the pipeline's exclusions, but no routes or filters, so it cannot excuse a stop on a table that those concern.
// The exception is a table whose database is only renamed, if the replica goes wrong on that very table.
func (h *history) classifyStop(reached, goal int, stopMessage string) verdict {
	r := h.now().rules
	if !r.mayHaveCaused(stopMessage) {
		result, _ := h.tryNative(reached, goal)
		return result
	}
	table, isRenamed := r.inRenamedDatabase(stopMessage)
	if !isRenamed || !h.cluster.sameFlavor() {
		return noNative
	}
	result, problem := h.tryNative(reached, goal)
	if result != nativeIsRight && !regexp.MustCompile(regexp.QuoteMeta(table.String())+`\b`).MatchString(problem) {
		return noNative
	}
	return result
}

// inRenamedDatabase returns the source's name for the table that a stop names, if a route renames its database.
func (s ruleSet) inRenamedDatabase(stopMessage string) (name, bool) {
	named := stoppedTable.FindStringSubmatch(stopMessage)
	if named == nil || s.auxTo == "" || named[1] != s.auxTo && named[1] != "aux" {
		return name{}, false
	}
	return name{"aux", named[2]}, true
}

// otherFlavorsBinlog matches a replica's errors on an event that it cannot decode, whatever the statement or the rows are.
var otherFlavorsBinlog = regexp.MustCompile(`Character set '#\d+' is not a compiled character set|Could not parse relay log event`)

// tryNative has a native replica apply the history up to goal. It also returns the replica's error, or how it differs from the source.
func (h *history) tryNative(reached, goal int) (result verdict, problem string) {
	m := h.moments[goal]
	withTriggers := true
	if h.cluster.sameFlavor() {
		m.rules = ruleSet{excludeScratch: m.rules.excludeScratch, excludeAux: m.rules.excludeAux}
	} else {
		// A replica of the other flavour would often stop long before the pipeline did, which would excuse any stop.
		// So the target itself becomes the replica, and has to apply only what the pipeline did not.
		h.native = &native{Server: h.target, at: reached, idempotent: h.options.SafeMode}
		withTriggers = false // the sql writer has left them out
	}
	h.advanceNative(goal)
	if h.native.failure != "" {
		h.note("the native replica: %s", h.native.failure)
		isSetupError := strings.HasPrefix(h.native.failure, cannotRead) || strings.Contains(h.native.failure, "GTID_MODE")
		require.True(h.t, h.plans(sourceReset) || !isSetupError, "the native replica was set up wrongly")
		if !h.cluster.sameFlavor() && otherFlavorsBinlog.MatchString(h.native.failure) {
			return nativeCannotDecode, h.native.failure
		}
		return nativeStops, h.native.failure
	}
	want := expect(m, withTriggers)
	want.ignored = func(n name) bool {
		_, isForeign := m.foreign[n]
		return isForeign || m.isUnmodelled(n)
	}
	found := h.differences(h.native.Server, want)
	if found != "" {
		h.note("the native replica: %s", strings.ReplaceAll(found, "\n", "\n-- "))
		return nativeIsWrong, found
	}
	return nativeIsRight, ""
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
	if h.native == nil && !h.cluster.sameFlavor() {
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
	if replica.Version == lab.MariaDB && source.Version != lab.MariaDB {
		// This MariaDB lacks the plug-in for MySQL 8's default kind of password.
		source.ExecUnlogged("ALTER USER CURRENT_USER() IDENTIFIED WITH mysql_native_password BY ''")
	}
	host, port, _ := net.SplitHostPort(source.Address)
	replica.Replica(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%d",
		host, port, from.Name, from.Offset))
	if source.Version == lab.MariaDB && replica.Version != lab.MariaDB {
		// MariaDB's transactions have no GTID of MySQL's kind, which gtid_mode ON would demand.
		replica.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE")
		defer replica.Exec("SET GLOBAL gtid_mode = ON")
	}
	replica.Replica(fmt.Sprintf("START REPLICA UNTIL SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%d", until.Name, until.Offset))
	lab.Wait(t, "a native replica to apply or to stop", func() bool {
		status := replica.Rows(replica.Info.ReplicaStatusSQL())[0]
		applied := position.File{Name: status.Text("relay_source_log_file"), Offset: status.Uint("exec_source_log_pos")}
		failure = status.Text("last_sql_error")
		// The receiver reads on past until. What it meets there must not end the wait for the applier.
		received := position.File{Name: status.Text("source_log_file"), Offset: status.Uint("read_source_log_pos")}
		if status.Text("last_io_error") != "" && received.Compare(until) < 0 {
			failure = cannotRead + status.Text("last_io_error")
		}
		return failure != "" || applied.Compare(until) >= 0
	})
	forgetSource(replica)
	return failure
}
