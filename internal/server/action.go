package server

import (
	"fmt"
	"strings"
)

// Action is something that truelag does on a server.
type Action struct {
	Name string // Name completes the phrase "cannot ...".
	// Grants lists the least privileges that the action needs, each as PRIVILEGES ON OBJECT.
	Grants func(Info) []string
}

// These are the monitor's actions.
var (
	LogIn      = Action{Name: "log in"}
	ReadStatus = Action{"read replica status", func(i Info) []string {
		return []string{i.monitorPrivilege("SLAVE MONITOR") + " ON *.*"}
	}}
	ReadBinlogPosition = Action{"read the binlog position", func(i Info) []string {
		return []string{i.monitorPrivilege("BINLOG MONITOR") + " ON *.*"}
	}}
	ReadSettings = Action{Name: "read its settings"}
	ReadWork     = Action{"see what the applier is doing", func(i Info) []string {
		return append([]string{"PROCESS ON *.*"}, i.selectGrants(
			"threads", "replication_applier_status_by_worker", "replication_connection_status", "data_lock_waits", "metadata_locks")...)
	}}
	readGroup = Action{"read Group Replication status", func(i Info) []string {
		return append(ReadStatus.Grants(i), i.selectGrants("replication_connection_status", "replication_group_members")...)
	}}
)

// monitorPrivilege returns REPLICATION CLIENT, or the given privilege on a MariaDB that has split that one up.
func (i Info) monitorPrivilege(mariadb string) string {
	if i.Flavor == MariaDB && i.Version.AtLeast(10, 5, 9) {
		return mariadb
	}
	return "REPLICATION CLIENT"
}

func (i Info) selectGrants(tables ...string) []string {
	if !i.IsMySQL(8, 0, 0) {
		return nil
	}
	grants := make([]string, len(tables))
	for n, table := range tables {
		grants[n] = "SELECT ON performance_schema." + table
	}
	return grants
}

// GrantSQL returns the statements that let an account take the actions.
func (i Info) GrantSQL(account string, actions ...Action) []string {
	var objects []string
	privileges := map[string][]string{}
	seen := map[string]bool{}
	for _, action := range actions {
		if action.Grants == nil {
			continue
		}
		for _, grant := range action.Grants(i) {
			privilege, object, _ := strings.Cut(grant, " ON ")
			if privileges[object] == nil {
				objects = append(objects, object)
			}
			if !seen[grant] {
				seen[grant] = true
				privileges[object] = append(privileges[object], privilege)
			}
		}
	}
	statements := make([]string, len(objects))
	for n, object := range objects {
		statements[n] = fmt.Sprintf("GRANT %s ON %s TO %s;", strings.Join(privileges[object], ", "), object, account)
	}
	return statements
}
