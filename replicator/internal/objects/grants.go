package objects

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// rowPrivileges let a copy load a table, build its indexes afterwards, and follow its changes.
var rowPrivileges = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER"}

// privilegesFor lists what the target's account needs on an object's database to create it.
func privilegesFor(o Object) []string {
	byType := map[ddl.ObjectType][]string{
		ddl.DatabaseObject: {string(o.Text[:slices.Index(o.Text, ' ')])}, // The statement's verb is its privilege.
		ddl.TableObject:    {"CREATE"},
		ddl.ViewObject:     {"CREATE VIEW", "DROP"},
		ddl.TriggerObject:  {"TRIGGER"},
		ddl.EventObject:    {"EVENT"},
	}
	privileges, found := byType[o.Type]
	if !found {
		privileges = []string{"CREATE ROUTINE", "ALTER ROUTINE"}
	}
	if o.Refers {
		privileges = append(privileges, "REFERENCES")
	}
	if o.StandIn != nil && o.Type != ddl.ViewObject {
		privileges = append(privileges, "EXECUTE")
	}
	if o.Before != "" {
		privileges = append(privileges, "ALTER")
	}
	return privileges
}

// checkPrivileges names one GRANT for each database in which the target's account lacks any privilege.
func (p *planner) checkPrivileges() {
	missing := map[string][]string{}
	need := func(name ddl.Name, privileges []string) {
		for _, privilege := range privileges {
			if !slices.Contains(missing[name.Schema], privilege) && !p.TargetGrants.OnTable(privilege, name) {
				missing[name.Schema] = append(missing[name.Schema], privilege)
			}
		}
	}
	for _, t := range p.plan.Tables {
		need(t.To, rowPrivileges)
		if p.NoTriggers && !p.Target.IsTiDB() {
			need(t.To, []string{"TRIGGER"}) // The sql writer must see that the table has none.
		}
	}
	for _, o := range p.plan.Objects {
		need(o.Name, privilegesFor(o))
	}
	for _, database := range slices.Sorted(maps.Keys(missing)) {
		p.refuse(fmt.Sprintf("on the target: GRANT %s ON %s.* TO %s", strings.Join(missing[database], ", "), quote.Name(database), p.Target.Account),
			"database %s: the target's account may not create or fill all that it holds", database)
	}
}

// checkProgramPrivileges checks what the target demands of views and stored programs beyond the privileges on their database.
// For the triggers that wait for the cut-over it only warns.
func (p *planner) checkProgramPrivileges(ctx context.Context) error {
	if len(p.programs)+len(p.waitingTriggers) == 0 {
		return nil
	}
	vars, err := server.Variables(ctx, p.Target.DB, "log_bin", "log_bin_trust_function_creators")
	if err != nil {
		return err
	}
	isTrusting := vars["log_bin"] != "ON" || vars["log_bin_trust_function_creators"] == "ON"
	p.checkDefiners(p.programs, p.refuse)
	p.checkDefiners(p.waitingTriggers, p.warn)
	if !isTrusting {
		p.checkTrust(p.programs, p.refuse)
		p.checkTrust(p.waitingTriggers, p.warn)
	}
	return nil
}

// reporter is planner.refuse or planner.warn.
type reporter func(fix, format string, args ...any)

func (p *planner) checkDefiners(programs []*program, report reporter) {
	var own string
	for _, w := range splitWords(p.Target.Account) {
		own += w.Text
	}
	others := slices.DeleteFunc(slices.Clone(programs), func(g *program) bool { return g.definer() == own })
	missing := ddlexec.MissingDefinerPrivileges(p.Target.Info, p.TargetGrants)
	// SYSTEM_USER is needed only for a definer that has it. Managed services give it to none of their customers' accounts.
	isSystemUser := func(g *program) bool {
		return strings.HasPrefix(g.definer(), "root@") || strings.HasPrefix(g.definer(), "mysql.")
	}
	if !slices.ContainsFunc(others, isSystemUser) {
		missing = slices.DeleteFunc(missing, func(privilege string) bool { return privilege == "SYSTEM_USER" })
	}
	if len(others) > 0 && len(missing) > 0 {
		report(fmt.Sprintf("on the target: GRANT %s ON *.* TO %s", strings.Join(missing, ", "), p.Target.Account),
			"%s: the target's account may not name its definer, %s", others[0], others[0].definer())
	}
}

// safeForBinlog matches the lines in which SHOW CREATE FUNCTION says that a function is safe for a binlog.
var safeForBinlog = regexp.MustCompile(`\n    (DETERMINISTIC|NO SQL|READS SQL DATA)\n`)

// checkTrust is for a target that has a binlog, and does not trust those who create functions.
func (p *planner) checkTrust(programs []*program, report reporter) {
	for _, g := range programs {
		switch {
		case g.Kind != function && g.Kind != verify.Trigger:
			continue
		case !p.TargetGrants.Global("SUPER"):
			report(ddlexec.FixTrust, "%s: the target has a binlog, and its account lacks SUPER", g)
		case g.Kind == function && !safeForBinlog.MatchString(g.Text):
			report(ddlexec.FixTrust, "%s: the target has a binlog, and the function is not DETERMINISTIC", g)
		default:
			continue
		}
		return
	}
}
