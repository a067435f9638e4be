package replicator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// ruleCase is a short history under some rules. In all its texts, @ begins the name of a database of its own: @a, @b or @c.
// Statements run in @a, which both servers have.
type ruleCase struct {
	// rules are clauses such as "include @a.*; exclude @a.x; route @a.t @b.t; skip @a.t delete drop".
	rules string
	// These run before the pipeline's start.
	onSource, onTarget, onBoth string
	// backlog runs after the start position, but before the pipeline does. History runs while it does.
	backlog, history string
	// stop is a part of the error, if the pipeline must stop.
	stop string
	// want lists all that the target then has in those databases, as objectsIn does.
	want string
	// afterSkip, if set, is run by hand on the target after the stop. Then that transaction is skipped, and it must hold wantAfterSkip.
	afterSkip, wantAfterSkip string
	// beforeResume is like afterSkip, but the pipeline is resumed and skips nothing.
	beforeResume string
	onlyMariaDB  bool
}

func TestRulesGoByEffect(t *testing.T) {
	tests := maps.Clone(ruleScenarios)
	for _, cases := range []map[string]ruleCase{filterCases, onlineChangeCases, mergeCases, ownershipCases, programCases, statementFormatCases} {
		for name, c := range cases {
			tests[name] = c.play
		}
	}
	scenes(t, tests)
}

func (c ruleCase) play(s scene) {
	if c.onlyMariaDB && s.source.Version != lab.MariaDB {
		return
	}
	prefix := s.db + "_"
	spell := strings.NewReplacer("@", prefix).Replace
	run := func(server *lab.Server, sql string) {
		if sql != "" {
			s.on(server, spell("USE @a; "+strings.TrimSuffix(sql, "; ")))
		}
	}
	s.both(spell("CREATE DATABASE @a CHARSET utf8mb4; CREATE TABLE tick (n INT PRIMARY KEY)"))
	for _, sql := range []string{c.onBoth, c.onSource} {
		run(s.source, sql)
	}
	for _, sql := range []string{c.onBoth, c.onTarget} {
		run(s.target, sql)
	}
	options := s.options()
	options.Rules = parseRules(s.T, spell(c.rules))
	if len(options.Rules.Include) > 0 {
		options.Rules.Include = append(options.Rules.Include, patterns(s.T, s.db+".tick")...)
	}
	run(s.source, c.backlog)
	r := s.run(s.T, options)
	if c.backlog == "" {
		s.write("INSERT INTO tick VALUES (1)") // once this is applied, the pipeline has listed the source
		r.catchUp()
	}
	run(s.source, c.history)
	if c.stop == "" {
		r.catchUp()
		assert.Equal(s, c.want, objectsIn(s.target, prefix))
		return
	}
	stopped := r.fails(spell(c.stop))
	assert.Equal(s, c.want, objectsIn(s.target, prefix))
	if c.afterSkip != "" {
		run(s.target, c.afterSkip)
		require.NoError(s, r.Skip(patiently(s.T), stopped.FailedAt))
	}
	if c.beforeResume != "" {
		run(s.target, c.beforeResume)
		require.NoError(s, r.Resume())
	}
	if c.wantAfterSkip != "" {
		r.catchUp()
		assert.Equal(s, c.wantAfterSkip, objectsIn(s.target, prefix))
	}
}

func parseRules(t *testing.T, text string) (r rules.Rules) {
	for clause := range strings.SplitSeq(text, ";") {
		words := strings.Fields(clause)
		if len(words) == 0 {
			continue
		}
		switch words[0] {
		case "include":
			r.Include = append(r.Include, patterns(t, words[1:]...)...)
		case "exclude":
			r.Exclude = append(r.Exclude, patterns(t, words[1:]...)...)
		case "route":
			ends := patterns(t, words[1:]...)
			r.Routes = append(r.Routes, rules.Route{From: ends[0], To: ends[1]})
		case "skip":
			filter := rules.Filter{Tables: patterns(t, words[1])[0]}
			for _, action := range words[2:] {
				filter.Skip = append(filter.Skip, rules.Action(action))
			}
			r.Filters = append(r.Filters, filter)
		}
	}
	return r
}

func withRules(s scene, text string) func(*replicator.Options) {
	return func(o *replicator.Options) { o.Rules = parseRules(s.T, strings.ReplaceAll(text, "@", s.db)) }
}

// objectsIn lists the databases with a prefix, and what is in them: "a a.p() a.t=1,2 a.v(view)". A table shows its first column.
func objectsIn(server *lab.Server, prefix string) string {
	var all []string
	for _, row := range server.Rows(fmt.Sprintf(`SELECT * FROM (
		SELECT CAST(schema_name AS BINARY) db, CAST('' AS BINARY) name, CAST('' AS BINARY) kind FROM information_schema.schemata UNION ALL
		SELECT CAST(table_schema AS BINARY), CAST(table_name AS BINARY), CAST(IF(table_type = 'VIEW', '(view)', '=') AS BINARY)
			FROM information_schema.tables WHERE table_schema LIKE '%[1]s%%' UNION ALL
		SELECT CAST(routine_schema AS BINARY), CAST(routine_name AS BINARY), '()' FROM information_schema.routines WHERE routine_schema LIKE '%[1]s%%' UNION ALL
		SELECT CAST(event_schema AS BINARY), CAST(event_name AS BINARY), '(event)' FROM information_schema.events UNION ALL
		SELECT CAST(trigger_schema AS BINARY), CAST(trigger_name AS BINARY), '(trigger)' FROM information_schema.triggers WHERE trigger_schema LIKE '%[1]s%%'
		) o WHERE db LIKE '%[1]s%%'`, strings.ReplaceAll(prefix, "_", `\_`))) {
		db := row.Text("db")
		name := row.Text("name")
		text := strings.TrimSuffix(strings.TrimPrefix(db, prefix)+"."+name, ".") + row.Text("kind")
		if row.Text("kind") == "=" {
			column := server.Rows(fmt.Sprintf("SHOW COLUMNS FROM `%s`.`%s`", db, name))[0].Text("field")
			text += server.Text(fmt.Sprintf("SELECT IFNULL(GROUP_CONCAT(%s ORDER BY 1), '') FROM `%s`.`%s`", column, db, name))
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// tableWith spells the statements that make a table with some ids.
func tableWith(name string, ids ...int) string {
	sql := "CREATE TABLE " + name + " (id INT PRIMARY KEY); "
	for _, id := range ids {
		sql += fmt.Sprintf("INSERT INTO %s VALUES (%d); ", name, id)
	}
	return sql
}
