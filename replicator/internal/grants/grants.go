// Package grants finds out what the account of a connection may do.
//
// A server hides the objects that an account has no privilege on, and gives no error.
// So only the grants can prove that a list of objects is complete. `verify` and `check` rely on that.
//
// It reads SHOW GRANTS with the lexer of package ddl, because information_schema leaves out roles and partial revokes.
package grants

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Set is the privileges of an account and of its active roles. Privileges are named in upper case, as in "SHOW VIEW".
type Set struct {
	global, databases, tables []grant
	// revoked holds MySQL's partial revokes, which take a global privilege away for one database.
	revoked []grant

	foldsNames  bool // lower_case_table_names is not 0
	noWildcards bool // partial_revokes is on, so _ and % in a database's name stand for themselves
}

// grant is one line of SHOW GRANTS.
type grant struct {
	privileges []string
	on         ddl.Name
	grantee    string
	databases  *regexp.Regexp // what on.Schema matches as a LIKE pattern; set only for a grant on a database
}

func (g grant) gives(privilege string) bool {
	return slices.Contains(g.privileges, privilege) || slices.Contains(g.privileges, "ALL PRIVILEGES")
}

// Read asks a server for the grants. A connection keeps the global privileges that it logged in with, so q should be new.
func Read(ctx context.Context, q server.Querier) (Set, error) {
	vars, err := server.Variables(ctx, q, "lower_case_table_names", "partial_revokes")
	if err != nil {
		return Set{}, err
	}
	s := Set{foldsNames: vars["lower_case_table_names"] != "0", noWildcards: vars["partial_revokes"] == "ON"}
	rows, err := q.QueryContext(ctx, "SHOW GRANTS")
	if err != nil {
		return Set{}, err
	}
	defer rows.Close()
	for rows.Next() {
		var line string
		if err := rows.Scan(&line); err != nil {
			return Set{}, err
		}
		s.add(line)
	}
	return s, rows.Err()
}

// add records one line of SHOW GRANTS. It passes over the lines that grant a role, a proxy or a routine.
func (s *Set) add(line string) {
	tokens := ddl.Tokens(line, ddl.Dialect{})
	on := slices.IndexFunc(tokens, func(t ddl.Token) bool { return t.Is("ON") })
	// The tokens from there are: ON, the database, a dot, the table, TO or FROM, the grantee.
	if on < 1 || len(tokens) < on+6 || !tokens[on+2].Is(".") {
		return
	}
	database, table := tokens[on+1], tokens[on+3]
	g := grant{privileges: privileges(tokens[1:on]), on: s.fold(ddl.Name{Schema: database.Text, Table: table.Text}), grantee: tokens[on+5].Text}
	switch {
	case tokens[0].Is("REVOKE"):
		s.revoked = append(s.revoked, g)
	case database.Is("*"):
		s.global = append(s.global, g)
	case table.Is("*"):
		g.databases = likePattern(g.on.Schema, !s.noWildcards)
		s.databases = append(s.databases, g)
	default:
		s.tables = append(s.tables, g)
	}
}

// privileges reads a list of them. One that is limited to some columns keeps its column list, and so equals no plain name.
func privileges(tokens []ddl.Token) []string {
	var all, words []string
	inColumns := false
	for _, t := range tokens {
		inColumns = t.Is("(") || inColumns && !t.Is(")")
		if t.Is(",") && !inColumns {
			all = append(all, strings.Join(words, " "))
			words = nil
			continue
		}
		words = append(words, t.Text)
	}
	return append(all, strings.Join(words, " "))
}

func likePattern(pattern string, wildcards bool) *regexp.Regexp {
	expression := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
	if wildcards {
		expression = strings.NewReplacer(`\\\\`, `\\`, `\\_`, "_", `\\%`, "%", "_", ".", "%", ".*").Replace(expression)
	}
	return regexp.MustCompile("(?s)^" + expression + "$")
}

func (s Set) fold(name ddl.Name) ddl.Name {
	if s.foldsNames {
		return name.Folded()
	}
	return name
}

// Global reports whether the privilege is granted ON *.*. Some databases may be revoked from it.
func (s Set) Global(privilege string) bool {
	return slices.ContainsFunc(s.global, func(g grant) bool { return g.gives(privilege) })
}

// Revoked lists the databases that a partial revoke takes out of a global privilege.
func (s Set) Revoked(privilege string) []string {
	var databases []string
	for _, g := range s.revoked {
		if g.gives(privilege) {
			databases = append(databases, g.on.Schema)
		}
	}
	return databases
}

// OnDatabase reports whether the privilege holds for all that is in a database.
func (s Set) OnDatabase(privilege, database string) bool {
	database = s.fold(ddl.Name{Schema: database}).Schema
	if s.Global(privilege) && !slices.Contains(s.Revoked(privilege), database) {
		return true
	}
	matching := map[string][]grant{}
	for _, g := range s.databases {
		if g.databases.MatchString(database) {
			matching[g.grantee] = append(matching[g.grantee], g)
		}
	}
	for _, grants := range matching {
		if surelyGive(grants, privilege) {
			return true
		}
	}
	return false
}

// surelyGive takes the grants of one grantee that match a database. A server uses only one of them, and prefers
// one without wildcards. The order among the others depends on its version, so they must all give the privilege.
func surelyGive(grants []grant, privilege string) bool {
	all := true
	for _, g := range grants {
		_, isLiteral := g.databases.LiteralPrefix()
		if isLiteral {
			return g.gives(privilege)
		}
		all = all && g.gives(privilege)
	}
	return all
}

// OnTable reports whether the privilege holds for all the columns of a table or view.
func (s Set) OnTable(privilege string, table ddl.Name) bool {
	table = s.fold(table)
	return s.OnDatabase(privilege, table.Schema) ||
		slices.ContainsFunc(s.tables, func(g grant) bool { return g.on == table && g.gives(privilege) })
}
