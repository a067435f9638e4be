package rules

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// fullTables describes servers on which each name is that of a table with rows.
type fullTables struct{ noFacts }

func (fullTables) TargetType(ddl.Name) ddl.ObjectType { return ddl.TableObject }
func (fullTables) TargetHasRows(ddl.Name) bool        { return true }
func (fullTables) SourceHas(o ddl.Object) Presence {
	if o.Type == ddl.TableObject && !workingNamePattern.MatchString(o.Table) {
		return Present
	}
	return Absent
}

func TestPlanFor(t *testing.T) {
	for text, want := range map[string]string{
		"alter table t add c int":                                  "alter table t add c int",
		"ALTER TABLE tmp_1 ADD c INT":                              "excluded",
		"ALTER TABLE old.t ADD FOREIGN KEY (c) REFERENCES p (id)":  "ALTER TABLE `new`.`t` ADD FOREIGN KEY (c) REFERENCES `new`.`p` (id)",
		"DROP TABLE t, tmp_1, audit, old.t":                        "DROP TABLE `shop`.`t`, `new`.`t`",
		"OPTIMIZE TABLE tmp_1, a":                                  "OPTIMIZE TABLE `shop`.`b`",
		"TRUNCATE audit":                                           "filter",
		"ALTER TABLE audit DROP PARTITION p0, p1":                  "filter",
		"ALTER TABLE audit DISCARD TABLESPACE":                     "filter",
		"ALTER TABLE audit DROP `partition`":                       "ALTER TABLE audit DROP `partition`",
		"ALTER IGNORE TABLE audit ADD UNIQUE (c)":                  "stop: a filter has kept",
		"ALTER TABLE audit ADD c INT, RENAME t":                    "stop: filter no longer holds",
		"ALTER TABLE t CONVERT TABLE audit TO PARTITION p":         "stop: filter no longer holds",
		"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE tmp_1":      "stop: only one",
		"CREATE OR REPLACE TABLE audit (id INT)":                   "CREATE TABLE IF NOT EXISTS audit (id INT)",
		"CREATE TABLE shard_2.orders (id INT)":                     "CREATE TABLE IF NOT EXISTS `dw`.`orders` (id INT)",
		"CREATE TABLE shard_2.orders LIKE shard_1.orders":          "excluded",
		"CREATE OR REPLACE TABLE shard_2.orders (id INT)":          "stop: merge",
		"ALTER TABLE shard_2.orders ADD c INT":                     "ALTER TABLE `dw`.`orders` ADD c INT",
		"TRUNCATE shard_2.orders":                                  "stop: merge",
		"RENAME TABLE shard_2.orders TO t":                         "stop: merge",
		"ALTER TABLE shard_2.orders RENAME shard_3.orders":         "excluded",
		"CREATE DATABASE old":                                      "CREATE DATABASE IF NOT EXISTS `new`",
		"CREATE DATABASE other":                                    "excluded",
		"RENAME TABLE t TO tmp_1":                                  "stop: only one",
		"RENAME TABLE t TO tmp_1, u TO t, tmp_1 TO u":              "RENAME TABLE t TO tmp_1, u TO t, tmp_1 TO u",
		"RENAME TABLE a TO _a_del, _a_gho TO a":                    "RENAME TABLE `shop`.`b` TO `shop`.`_b_del`, `shop`.`_b_gho` TO `shop`.`b`",
		"RENAME TABLE audit TO _audit_del":                         "stop: replaces a filtered table",
		"CREATE TRIGGER g AFTER INSERT ON tmp_1 FOR EACH ROW DO 1": "excluded",
		"CREATE VIEW v AS SELECT * FROM t, old.t":                  "excluded",
		"CREATE PROCEDURE crm.p() DO 1":                            "excluded",
		"GRANT SELECT ON shop.* TO a":                              "account",
		"DELETE FROM tmp_1":                                        "excluded",
		"DELETE FROM tmp_1 WHERE id = shop.f(1)":                   "stop: stored function",
		"CREATE TEMPORARY TABLE x (n INT(4)) SELECT f() n":         "stop: stored function",
		"CREATE TEMPORARY TABLE x (n VARCHAR(4))":                  "local_statement",
		"DELETE FROM t":                                            "stop: statement format",
	} {
		plan, err := example.PlanFor(ddl.Parse(text, "shop", ddl.Dialect{}), fullTables{})
		problem, stops := strings.CutPrefix(want, "stop: ")
		if stops {
			assert.ErrorContains(t, err, problem, text)
			continue
		}
		require.NoError(t, err, text)
		got := string(plan.LeftOut)
		if got == "" {
			got = strings.Join(strings.Fields(plan.Statement.Text()), " ")
		}
		assert.Equal(t, want, got, text)
	}
}

// TestRenameKeepsEachTableInItsPlace plays a RENAME on the source, and its edited form on the target.
func TestRenameKeepsEachTableInItsPlace(t *testing.T) {
	var names []ddl.Name
	for _, text := range []string{"shop.t", "shop.u", "shop.a", "shop.tmp_1", "shop.tmp_2", "old.t", "old.u", "other.t"} {
		names = append(names, ddl.Name(pattern(text)))
	}
	onTarget := func(source map[ddl.Name]int) map[ddl.Name]int {
		target := map[ddl.Name]int{}
		for name, content := range source {
			m := example.Map(name)
			if m.LeftOut == "" {
				target[m.To] = content
			}
		}
		return target
	}
	rapid.Check(t, func(t *rapid.T) {
		source := map[ddl.Name]int{names[0]: 1, names[2]: 2, names[3]: 3, names[5]: 4}
		target := onTarget(source)
		var pairs []string
		for range rapid.IntRange(1, 5).Draw(t, "pairs") {
			from := rapid.SampledFrom(names).Filter(func(n ddl.Name) bool { return source[n] != 0 }).Draw(t, "from")
			to := rapid.SampledFrom(names).Filter(func(n ddl.Name) bool { return source[n] == 0 }).Draw(t, "to")
			source[to] = source[from]
			source[from] = 0
			pairs = append(pairs, fmt.Sprint(from, " TO ", to))
		}
		maps.DeleteFunc(source, func(_ ddl.Name, content int) bool { return content == 0 })
		plan, err := example.PlanFor(ddl.Parse("RENAME TABLE "+strings.Join(pairs, ", "), "", ddl.Dialect{}), fullTables{})
		if err != nil {
			require.ErrorContains(t, err, "only one of them")
			return
		}
		if plan.LeftOut == "" {
			refs := ddl.Parse(plan.Statement.Text(), "", ddl.Dialect{}).Refs
			for i := 0; i < len(refs); i += 2 {
				if target[refs[i+1].Name] != 0 {
					return // The target refuses the whole statement.
				}
				target[refs[i+1].Name] = target[refs[i].Name]
				delete(target, refs[i].Name)
			}
		}
		require.Equal(t, onTarget(source), target)
	})
}
