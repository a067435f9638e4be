package replicator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/grants"
)

// objectPrivileges let an account create and drop views, triggers, routines and events in a database.
var objectPrivileges = []string{"CREATE VIEW", "DROP", "TRIGGER", "CREATE ROUTINE", "ALTER ROUTINE", "EVENT"}

// checkDefinitionGrants predicts the stops that DDL from the source would meet on the target.
// It only warns, since the source may never run such DDL.
func (c *checker) checkDefinitionGrants(ctx context.Context) {
	const passed = "the target lets it create views, triggers, routines and events"
	if c.to.IsTiDB() {
		return
	}
	held, err := grants.Read(ctx, c.to.DB)
	var settings map[string]string
	if err == nil {
		settings, err = server.Variables(ctx, c.to.DB, "log_bin", "log_bin_trust_function_creators", "sql_require_primary_key")
	}
	if err != nil {
		c.record(err, passed, "")
		return
	}
	before := len(c.Checks)
	c.checkDefiners(held)
	c.checkObjectPrivileges(ctx, held)
	c.checkTrustFunctionCreators(ctx, held, settings)
	if len(c.Checks) == before {
		c.Pass(passed)
	}
	mayOverride := slices.ContainsFunc([]string{"SESSION_VARIABLES_ADMIN", "SYSTEM_VARIABLES_ADMIN", "SUPER"}, held.Global)
	if settings["sql_require_primary_key"] == "ON" && !mayOverride {
		c.Warn("a CREATE TABLE without a primary key would stop the pipeline: the target has sql_require_primary_key",
			"on the target: GRANT SESSION_VARIABLES_ADMIN ON *.* TO "+c.to.Account)
	}
}

func (c *checker) checkDefiners(held grants.Set) {
	missing := ddlexec.MissingDefinerPrivileges(c.to.Info, held)
	if len(missing) > 0 {
		c.Warn("a CREATE VIEW, TRIGGER, PROCEDURE, FUNCTION or EVENT would stop the pipeline: the target's account may not name its definer",
			fmt.Sprintf("on the target: GRANT %s ON *.* TO %s", strings.Join(missing, ", "), c.to.Account))
	}
}

func (c *checker) checkObjectPrivileges(ctx context.Context, held grants.Set) {
	tables, _, _ := c.sourceTables(ctx) // checkTables reports any error.
	databases := map[string]bool{}
	for _, table := range tables {
		// Where a route moves a table, the objects around it are not replicated.
		if c.options.Rules.Verbatim(table) {
			databases[table.Schema] = true
		}
	}
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		missing := slices.DeleteFunc(slices.Clone(objectPrivileges), func(privilege string) bool { return held.OnDatabase(privilege, database) })
		if len(missing) > 0 {
			c.Warn(fmt.Sprintf("DDL on the views, triggers, routines or events of %s would stop the pipeline", database),
				fmt.Sprintf("on the target: GRANT %s ON %s.* TO %s", strings.Join(missing, ", "), quote.Name(database), c.to.Account))
		}
	}
}

// checkTrustFunctionCreators checks what a server with a binlog demands of triggers and functions. A native replica is exempt from it.
func (c *checker) checkTrustFunctionCreators(ctx context.Context, held grants.Set, settings map[string]string) {
	if settings["log_bin"] != "ON" || settings["log_bin_trust_function_creators"] == "ON" {
		return
	}
	if !held.Global("SUPER") {
		c.Warn("a CREATE TRIGGER or FUNCTION would stop the pipeline with error 1419: the target has a binlog, and its account lacks SUPER", ddlexec.FixTrust)
		return
	}
	source, err := server.Variables(ctx, c.db, "log_bin_trust_function_creators")
	if err == nil && source["log_bin_trust_function_creators"] == "ON" {
		c.Warn("a CREATE FUNCTION that is not DETERMINISTIC would stop the pipeline with error 1418: only the source allows it", ddlexec.FixTrust)
	}
}
