package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// settings is what a session on the target may set. Some settings need a privilege.
type settings struct {
	// stuck holds the variables that have another value than a copy wants, and that the account may not change.
	stuck map[string]bool
	// utf8mb4 is the assignment that makes a bare utf8mb4 in an expression mean what it does on the source. It may be empty.
	utf8mb4 string
}

// optionalSettings returns the assignments under which the target takes a table as the source has it.
func optionalSettings(to *target.Server) []string {
	// Without the first, a server gives a TIMESTAMP column defaults that its definition does not have.
	return append([]string{"explicit_defaults_for_timestamp = ON"}, ddlexec.RelaxedSettings(to)...)
}

// assignEach makes each assignment that the server allows, in one round trip if it allows all.
func assignEach(ctx context.Context, conn *target.Conn, assignments []string) ([]server.Answer, error) {
	queries := make([]string, len(assignments))
	for i, assignment := range assignments {
		queries[i] = "SET " + assignment + "; SELECT 1"
	}
	return server.QueryEach(ctx, conn, queries)
}

// trySettings finds out which settings the target allows. It takes the source's default collation for utf8mb4.
func (c Copier) trySettings(ctx context.Context, utf8mb4 string) (settings, error) {
	s := settings{stuck: map[string]bool{}}
	assignments := optionalSettings(c.Target)
	if c.Target.IsMySQL(8, 0, 11) && utf8mb4 == "utf8mb4_general_ci" {
		s.utf8mb4 = "default_collation_for_utf8mb4 = utf8mb4_general_ci"
		assignments = append(assignments, s.utf8mb4)
	}
	conn, err := c.Target.Connect(ctx)
	if err != nil {
		return s, err
	}
	defer conn.Close()
	answers, err := assignEach(ctx, conn, assignments)
	for i, answer := range answers {
		if answer.Refusal == nil {
			continue
		}
		name, wanted, _ := strings.Cut(assignments[i], " = ")
		present, err := server.Variables(ctx, conn, name)
		if err != nil {
			return s, err
		}
		s.stuck[name] = present[name] != "" && present[name] != wanted
		if assignments[i] == s.utf8mb4 {
			s.utf8mb4 = ""
		}
	}
	return s, err
}

func (p *planner) fixSetting(name string) string {
	if p.Target.IsMySQL(8, 0, 14) {
		return "on the target: GRANT SESSION_VARIABLES_ADMIN ON *.* TO " + p.Target.Account
	}
	return "change " + name + " on the target"
}

// checkTableSettings refuses a table that the target would refuse or change, because of a setting that is stuck.
func (p *planner) checkTableSettings(t *table) {
	isBareTimestamp := func(column words) bool {
		return column.at(1).Is("timestamp") && column.has("NOT", "NULL") && !column.has("DEFAULT")
	}
	isKeyless := len(t.columns) > 0 && !t.hasPrimaryKey()
	needs := []struct {
		setting string
		applies bool
		why     string
	}{
		{"sql_require_primary_key", isKeyless, "it has no primary key"},
		{"sql_generate_invisible_primary_key", isKeyless, "it has no primary key"},
		{"explicit_defaults_for_timestamp", slices.ContainsFunc(t.columns, isBareTimestamp), "it has a TIMESTAMP with no default"},
	}
	for _, need := range needs {
		if need.applies && p.settings.stuck[need.setting] {
			t.refuse(p.fixSetting(need.setting), "%s, and the target's account may not change %s", need.why, need.setting)
		}
	}
}

// foresee names what the target would refuse.
func (p *planner) foresee(ctx context.Context) error {
	p.checkPrivileges()
	if err := p.checkProgramPrivileges(ctx); err != nil {
		return err
	}
	const defaultCollation = "default_collation_for_utf8mb4"
	for _, g := range p.programs {
		if p.settings.stuck[defaultCollation] && g.parse().Mentions("utf8mb4") {
			p.refuse(p.fixSetting(defaultCollation), "%s would get another collation for utf8mb4, and the target's account may not change %s", g, defaultCollation)
		}
	}
	if p.SameSeries {
		return nil
	}
	return p.prepareEach(ctx)
}

// prepare returns the statements that prepare an object's text as `object`. PREPARE takes only one statement,
// so the source's text cannot bring a second along, although the session takes several at once.
func prepare(o Object) string {
	text := target.Literal(strings.ToValidUTF8(string(o.Text), "?"))
	statements := fmt.Sprintf("SET @object = CONVERT(%s USING utf8mb4); PREPARE object FROM @object", text)
	if o.Settings == "" {
		return statements
	}
	return "SET " + o.Settings + "; " + statements
}

// prepareEach has the target read each statement, and run none. That shows what its version does not have.
func (p *planner) prepareEach(ctx context.Context) error {
	conn, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A statement's own database may not exist yet.
	if _, err := conn.ExecContext(ctx, "USE information_schema"); err != nil {
		return err
	}
	queries := make([]string, len(p.plan.Objects))
	for i, o := range p.plan.Objects {
		queries[i] = prepare(o) + "; SELECT 1"
	}
	answers, err := server.QueryEach(ctx, conn, queries)
	for i, answer := range answers {
		o := p.plan.Objects[i]
		if isIncompatible(o.Type, answer.Refusal) {
			p.refuse(fixIncompatible(o.Type), "%s: %s %s does not accept its definition%s: %s",
				describe(o.Object), p.Target.Flavor, p.Target.Version, hint(o, answer.Refusal), server.Mask(answer.Refusal))
		}
	}
	return err
}

// isIncompatible tells a refusal of a definition itself from one that is due to a grant, or to the objects that are still to be created.
func isIncompatible(kind ddl.ObjectType, refusal error) bool {
	number := server.Errno(refusal)
	if kind == ddl.TableObject {
		return number != 0 && !fault.IsDenial(refusal) && !errno.IsMissingTable(number) && number != errno.TableExists
	}
	return slices.Contains([]uint16{errno.Syntax, errno.BadSetting, errno.UnknownCharset, errno.UnknownCollation, errno.UnknownType}, number)
}

func fixIncompatible(kind ddl.ObjectType) string {
	switch kind {
	case ddl.TableObject:
		return fixByHand
	case ddl.ViewObject:
		return "change it on the source to a form that both servers take; or exclude it"
	}
	return "change it on the source to a form that both servers take"
}

// rareFeatures names, by the words that show it, what only some servers have.
var rareFeatures = []struct{ words, name string }{
	{"CREATE SEQUENCE", "a sequence"}, {"SYSTEM VERSIONING", "system versioning"}, {"PERIOD FOR", "a period"},
	{"` uuid", "the type UUID"}, {"` inet", "an INET type"}, {"` vector", "the type VECTOR"}, {" SRID ", "an SRID"},
	{"` ((", "an index on an expression"}, {"NOT ENFORCED", "a check that is not enforced"}, {"WITH PARSER", "a full-text parser"},
	{" INVISIBLE", "an invisible column or index"}, {"DEFAULT (", "an expression as a default"}, {"GENERATED ALWAYS", "a generated column"},
}

// hint names a likely cause of a refusal. The server's own message cannot be shown, since it quotes SQL.
func hint(o Object, refusal error) string {
	if server.Errno(refusal) == errno.BadSetting {
		return ", or its sql_mode"
	}
	for _, feature := range rareFeatures {
		if o.Type == ddl.TableObject && strings.Contains(string(o.Text), feature.words) {
			return ", which has " + feature.name
		}
	}
	return ""
}
