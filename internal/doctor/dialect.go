package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Advice is in the words of the server that it is for, so that it can be pasted.

func isMariaDB(s status.Server) bool { return s.Flavor == "mariadb" }

func isMySQL(s status.Server, atLeast ...int) bool {
	var v [3]int
	_, _ = fmt.Sscanf(s.Version, "%d.%d.%d", &v[0], &v[1], &v[2]) // an unknown version counts as old
	return !isMariaDB(s) && slices.Compare(v[:], atLeast) >= 0
}

// variable spells a name that is given as in MySQL 8.4.
func (p patient) variable(name string) string { return spell(p.server(), name) }

// notInForce spells those of the settings, each NAME=VALUE, that the server does not have already.
func notInForce(s status.Server, settings ...string) (missing []string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if s.Settings.Variables[name] != value {
			missing = append(missing, spell(s, setting))
		}
	}
	return missing
}

func spell(s status.Server, name string) string {
	if isMySQL(s, 8, 0, 26) {
		return name
	}
	return strings.Replace(name, "replica", "slave", 1)
}

// statement puts the server's word for a replica in place of %s, and names the channel.
func (p patient) statement(format string) string {
	replica, channel := "SLAVE", "'"+strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(p.Channel)+"'"
	if isMySQL(p.server(), 8, 0, 22) {
		replica = "REPLICA"
	}
	switch {
	case p.Channel == reading.GroupChannel: // its threads start and stop only with the group
		verb, _, _ := strings.Cut(format, " ")
		return verb + " GROUP_REPLICATION"
	case p.Channel == "":
		return fmt.Sprintf(format, replica)
	case isMariaDB(p.server()):
		return fmt.Sprintf(format, replica+" "+channel)
	}
	return fmt.Sprintf(format, replica) + " FOR CHANNEL " + channel
}

// setWorkers is the statements that give the replica a parallel applier.
func (p patient) setWorkers(n int) string {
	settings := fmt.Sprintf("%s=%d", p.variable("replica_parallel_workers"), n)
	switch s := p.server(); {
	case isMariaDB(s):
		return fmt.Sprintf("STOP ALL SLAVES; SET GLOBAL slave_parallel_threads=%d; START ALL SLAVES", n)
	case !isMySQL(s, 8, 0, 27):
		settings = strings.Join(append([]string{settings}, notInForce(s, "replica_parallel_type=LOGICAL_CLOCK", "replica_preserve_commit_order=ON")...), ", ")
	}
	if p.Channel != reading.GroupChannel {
		p.Replica = &status.Replica{Server: p.Server} // the settings need every channel stopped
	}
	return fmt.Sprintf("%s; SET GLOBAL %s; %s", p.statement("STOP %s SQL_THREAD"), settings, p.statement("START %s SQL_THREAD"))
}
