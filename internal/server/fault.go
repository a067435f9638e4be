package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Action is something that truelag does on a server.
type Action struct {
	Name string // completes "cannot ..."
	// Grants lists the least that it takes, each as PRIVILEGES ON OBJECT.
	Grants func(Info) []string
}

// The monitor's actions.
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

// GrantSQL spells the statements that let an account take the actions.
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
				seen[grant], privileges[object] = true, append(privileges[object], privilege)
			}
		}
	}
	statements := make([]string, len(objects))
	for n, object := range objects {
		statements[n] = fmt.Sprintf("GRANT %s ON %s TO %s;", strings.Join(privileges[object], ", "), object, account)
	}
	return statements
}

// Fault is a failed Action, worded for the operator.
type Fault struct {
	Server string
	What   string // the action and why it failed
	Fix    string // empty if none is known
	Denied bool   // trying again is of no use until someone acts
	err    error
}

func (f *Fault) Unwrap() error { return f.err }

// Detail is the message without the server's name.
func (f *Fault) Detail() string {
	if f.Fix == "" {
		return f.What
	}
	return f.What + "; " + f.Fix
}

func (f *Fault) Error() string { return f.Server + ": " + f.Detail() }

// AsFault finds the Fault in an error that a Conn returned.
func AsFault(err error) *Fault {
	if f, ok := errors.AsType[*Fault](err); ok {
		return f
	}
	return &Fault{What: Mask(err), err: err}
}

func (c *Conn) fault(action Action, err error) *Fault {
	why, fix := Mask(err), connectionFix(c.opts, err)
	errno := Errno(err)
	denied := errno == 1044 || errno == 1142 || errno == 1143 || errno == 1227
	if denied && action.Grants != nil {
		why, fix = "access denied", "run: "+strings.Join(c.GrantSQL(c.Account, action), " ")
	}
	if errors.Is(err, mysql.ErrInvalidConn) {
		why = "the connection was closed, or timed out"
	}
	return &Fault{Server: c.opts.Name, What: "cannot " + action.Name + ": " + why, Fix: fix, Denied: denied, err: err}
}

func connectionFix(o Options, err error) string {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unsigned := errors.AsType[x509.UnknownAuthorityError](err)
	switch errno := Errno(err); {
	case errno == 1045 || errno == 1698 || errno == 1130:
		return fmt.Sprintf("check the password of user %q and any REQUIRE clause, or create the account (`truelag init` prints the SQL)", o.User)
	case errno == 1129:
		return "the server has blocked this host after failed connections; flush its host cache"
	case errno == 3159:
		return "the server requires TLS; set tls.mode to required or stricter"
	case errors.Is(err, mysql.ErrNoTLS):
		return "turn TLS on in the server, or set tls.mode to preferred"
	case unverified || unsigned:
		return "check tls.ca_file, and set tls.server_name to a name in the server's certificate"
	case errno == 0 && strings.Contains(err.Error(), "dial "):
		return "check that a server listens on " + o.Address
	}
	return ""
}
