package ddlexec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// FixTrust lets an account create triggers and functions on a server that has a binlog.
const FixTrust = "run SET GLOBAL log_bin_trust_function_creators = ON on the target"

// DefinerPrivileges lists the global privileges that an account needs to create objects in the name of any other.
// Accounts are not replicated, so that other may not even exist.
func DefinerPrivileges(to server.Info) []string {
	switch {
	case to.Flavor == server.MariaDB && to.Version.AtLeast(10, 5, 2):
		return []string{"SET USER"}
	case to.IsMySQL(8, 2, 0):
		return []string{"SET_ANY_DEFINER", "ALLOW_NONEXISTENT_DEFINER", "SYSTEM_USER"}
	case to.IsMySQL(8, 0, 16):
		return []string{"SET_USER_ID", "SYSTEM_USER"}
	}
	return []string{"SUPER"}
}

// MissingDefinerPrivileges lists those of the DefinerPrivileges that an account lacks.
func MissingDefinerPrivileges(to server.Info, held grants.Set) []string {
	// SUPER stands in for all but SYSTEM_USER. MariaDB 11 took that power from it.
	isSuper := held.Global("SUPER") && (to.Flavor == server.MySQL || !to.Version.AtLeast(11, 0, 1))
	return slices.DeleteFunc(DefinerPrivileges(to), func(privilege string) bool {
		return held.Global(privilege) || isSuper && privilege != "SYSTEM_USER"
	})
}

// stopIfRefused turns the target's refusal of a statement into a Stop with advice. It returns any other error as it is.
func (d *Executor) stopIfRefused(job Job, err error) error {
	if !fault.IsRefusal(err) || fault.AsStop(err) != nil {
		return err
	}
	stop := fault.Stopf(refusalFix(job, d.Target, err), "the target refused the DDL: %w", err)
	if d.mayMeetKeptPartitions(job) && !fault.IsDenial(err) {
		stop = fault.Stopf(fixKeptPartitions, "the target refused the DDL, and a filter keeps there the partitions that the source drops: %w", err)
	}
	refs := job.Statement.Refs
	if len(refs) > 0 {
		return stop.On(refs[0].Name)
	}
	return stop
}

const fixKeptPartitions = "give the target's table the source's new partitions by hand, with REORGANIZE PARTITION of the kept partition " +
	"that has their name or their values, then skip this transaction"

// mayMeetKeptPartitions reports whether a statement changes the partitions of a table whose DROP PARTITION a filter leaves out.
func (d *Executor) mayMeetKeptPartitions(job Job) bool {
	m := d.Rules.Map(job.Source)
	return (m.Skips(rules.Drop) || m.Skips(rules.Truncate)) && hasClause(job.Statement.Alteration().Clauses, ddl.Repartition)
}

func hasClause(clauses []ddl.Clause, kinds ...ddl.ClauseKind) bool {
	return slices.ContainsFunc(clauses, func(c ddl.Clause) bool { return slices.Contains(kinds, c.Kind) })
}

func refusalFix(job Job, to *target.Server, err error) string {
	fix := SetupFix(job.Statement.Kind, to, err)
	switch {
	case fix != "":
		return fix
	case loggedSimilarity(&job.Logged.Session, to) < sameFormats || server.Errno(err) == errno.Syntax:
		return fmt.Sprintf("the source's version accepts it, and %s %s may not: make the change there by hand in a form that it takes, "+
			"then skip this transaction; or remove the cause there and resume", to.Flavor, to.Version)
	}
	return "remove the cause on the target and resume; or make the change there by hand, then skip this transaction"
}

// SetupFix returns the way out if the target has refused DDL for want of a grant or a setting. Otherwise it returns "".
func SetupFix(kind ddl.Kind, to *target.Server, err error) string {
	number := server.Errno(err)
	hasDefiner := kind == ddl.View || kind == ddl.Trigger || kind == ddl.Routine || kind == ddl.Event
	grantDefiner := fmt.Sprintf("run GRANT %s ON *.* TO %s", strings.Join(DefinerPrivileges(to.Info), ", "), to.Account)
	switch {
	case number == errno.UnsafeFunction:
		return FixTrust + ", then resume"
	case number == errno.UntrustedCreator:
		return fmt.Sprintf("%s, and %s there unless it has that, then resume", FixTrust, grantDefiner)
	case number == errno.NeedsPrivilege && hasDefiner:
		return grantDefiner + " on the target, then resume"
	case fault.IsDenial(err):
		return fmt.Sprintf("grant that to %s on the target, then resume", to.Account)
	case number == errno.PrimaryKeyRequired:
		return fmt.Sprintf("run GRANT SESSION_VARIABLES_ADMIN ON *.* TO %s on the target, so that truelag can turn off sql_require_primary_key, then resume", to.Account)
	case number == errno.UnknownTimeZone:
		return "load the time zone tables on the target with mysql_tzinfo_to_sql, then resume"
	}
	return ""
}

// failedAsOnSource reports whether the target refused a statement for the reason for which it failed part-way on the source.
func failedAsOnSource(job Job, err error) bool {
	// Each version has its own number for dropping a table that a foreign key refers to.
	referenced := []uint16{errno.TableReferenced, errno.HasChildren, errno.TableReferenced8}
	onSource := job.Logged.Errno
	onTarget := server.Errno(err)
	return onSource == onTarget || slices.Contains(referenced, onSource) && slices.Contains(referenced, onTarget)
}
