package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// This file writes advice in the SQL dialect of the server that it is for, so that the reader can paste it.

func isMariaDB(s status.Server) bool { return s.Flavor == "mariadb" }

func isMySQLAtLeast(s status.Server, atLeast ...int) bool {
	var v [3]int
	_, _ = fmt.Sscanf(s.Version, "%d.%d.%d", &v[0], &v[1], &v[2]) // An unknown version counts as an old one.
	return !isMariaDB(s) && slices.Compare(v[:], atLeast) >= 0
}

// variableName takes a variable's name in MySQL 8.4, and returns its name on this replica.
func (c replicaContext) variableName(name string) string { return inDialect(c.server(), name) }

// missingSettings takes settings as NAME=VALUE, and returns those that the server lacks, in its own dialect.
func missingSettings(s status.Server, settings ...string) (missing []string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if s.Settings.Variables[name] != value {
			missing = append(missing, inDialect(s, setting))
		}
	}
	return missing
}

func inDialect(s status.Server, name string) string {
	if isMySQLAtLeast(s, 8, 0, 26) {
		return name
	}
	return strings.Replace(name, "replica", "slave", 1)
}

// statement formats a replication statement for this channel. The %s in format becomes REPLICA or SLAVE.
func (c replicaContext) statement(format string) string {
	keyword := "SLAVE"
	if isMySQLAtLeast(c.server(), 8, 0, 22) {
		keyword = "REPLICA"
	}
	quotedChannel := "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(c.Channel) + "'"
	switch {
	case c.Channel == reading.GroupChannel:
		// The threads of Group Replication start and stop only with the group.
		verb, _, _ := strings.Cut(format, " ")
		return verb + " GROUP_REPLICATION"
	case c.Channel == "":
		return fmt.Sprintf(format, keyword)
	case isMariaDB(c.server()):
		return fmt.Sprintf(format, keyword+" "+quotedChannel)
	}
	return fmt.Sprintf(format, keyword) + " FOR CHANNEL " + quotedChannel
}

// setWorkersSQL returns the statements that give the replica n applier workers.
func (c replicaContext) setWorkersSQL(n int) string {
	settings := fmt.Sprintf("%s=%d", c.variableName("replica_parallel_workers"), n)
	s := c.server()
	switch {
	case isMariaDB(s):
		return fmt.Sprintf("STOP ALL SLAVES; SET GLOBAL slave_parallel_threads=%d; START ALL SLAVES", n)
	case !isMySQLAtLeast(s, 8, 0, 27):
		for _, setting := range missingSettings(s, "replica_parallel_type=LOGICAL_CLOCK", "replica_preserve_commit_order=ON") {
			settings += ", " + setting
		}
	}
	if c.Channel != reading.GroupChannel {
		// The settings need every channel to be stopped, so the statements must name none.
		c.Replica = &status.Replica{Server: c.Server}
	}
	return fmt.Sprintf("%s; SET GLOBAL %s; %s", c.statement("STOP %s SQL_THREAD"), settings, c.statement("START %s SQL_THREAD"))
}
