package spelling

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestSpellingsOfOneExpressionAreEqual(t *testing.T) {
	for _, pair := range [][2]string{
		{"((`a` + (`b` * 2)) % 3)", "(`a` + `b` * 2) MOD 3"},
		{"((0 <> `a`) and isnull(`B`))", "`a` <> 0 and `b` is null"},
		{"(not((`s` like _utf8mb4'it\\'s')))", "`s`  not like 'it''s'"},
		{"(0 = `a`)", "(not(`a`))"},
		{"regexp_like(lower(`s`),_latin1'\xe9')", "lcase(`s`) regexp 'é'"},
		{"(`d` - interval (`a` + 1) month)", "`d` - interval `a` + 1 month"},
		{"(`s` collate utf8_bin)", "`s` collate utf8mb3_bin"},
	} {
		assert.Equal(t, Expression(pair[0]), Expression(pair[1]))
	}
}

func TestOtherExpressionsDiffer(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		"`a` - (`b` - 1)", "`a` - `b` - 1", "`a` and (`b` or `c`)", "`a` and `b` or `c`", "-`a` ^ 2", "-(`a` ^ 2)",
		"`a`", "'a'", "'A'", "'`a`'", "`a` <> 0", "`a` = 0", "`a` is false", "`a` is null", "`a` <=> 0", "`a` <= 0", "1", "'1'", "1.0", "1e0",
		"null", "`null`", "concat('a','b')", "concat('a,b')", "concat('a'',''b')", "`a` between 1 and 2", "`a` not between 1 and 2",
		"DATE'2001-01-01'", "'2001-01-01'", "`a` in (1,2)", "`a` in (1,3)", "`s` like 'a'", "`s` like 'a' escape '|'", "now()", "now(3)",
		"convert(`s` using latin1)", "`s`", "`t`.`s`", "`d` + interval 1 day", "`d` + interval 1 hour",
	} {
		form := Expression(text)
		assert.Empty(t, seen[form], "it equals %s", text)
		seen[form] = text
	}
}

// printed is one random tree as MySQL prints it, and as MariaDB does.
type printed struct {
	full, least string
	level       int
}

func drawTree(t *rapid.T, depth int) printed {
	if depth == 0 || rapid.Bool().Draw(t, "leaf") {
		leaf := rapid.SampledFrom([]string{"`a`", "`b`", "7", "'x'"}).Draw(t, "value")
		return printed{leaf, leaf, 99}
	}
	// The operators are in the order of MySQL's manual, loosest first.
	operators := []string{"or", "xor", "and", "<", "|", "&", "<<", "-", "/", "^"}
	level := rapid.IntRange(0, len(operators)-1).Draw(t, "operator")
	left, right := drawTree(t, depth-1), drawTree(t, depth-1)
	if left.level < level {
		left.least = "(" + left.least + ")"
	}
	if right.level <= level {
		right.least = "(" + right.least + ")"
	}
	operator := " " + operators[level] + " "
	return printed{"(" + left.full + operator + right.full + ")", left.least + operator + right.least, level}
}

func TestNeedlessParenthesesDoNotCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawTree(t, 5)
		assert.Equal(t, Expression(tree.full), Expression(tree.least))
	})
}

func TestTable(t *testing.T) {
	old := Reader{DefaultCollations: map[string]string{"utf8mb4": "utf8mb4_general_ci"}, AcrossVersions: true}
	modern := Reader{DefaultCollations: map[string]string{"utf8mb4": "utf8mb4_0900_ai_ci"}, AcrossVersions: true}
	for _, c := range []struct{ source, target, want string }{
		{"(`n` int(11) DEFAULT -1) AUTO_INCREMENT=5", "(`N` int DEFAULT '-1') ROW_FORMAT=DYNAMIC", "[]"},
		{"(`n` int CHECK (`n` > 1))", "(`n` int, CONSTRAINT `t_chk_1` CHECK ((`n` > 1)))", "[]"},
		{"(`n` int CHECK (`n` > 1))", "(`n` int)", "[the target lacks the check on column n]"},
		{"(`n` int(5) unsigned zerofill)", "(`n` int(6) unsigned zerofill)", "[column n has type int(5) unsigned zerofill on the source and int(6) unsigned zerofill on the target]"},
		{"(`s` text CHARACTER SET utf8mb4)", "(`s` text CHARACTER SET utf8mb4)", "[column s has collation utf8mb4_general_ci on the source and utf8mb4_0900_ai_ci on the target]"},
		{"(`s` text) DEFAULT CHARSET=utf8mb4", "(`s` text) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci", "[]"},
		{"(`n` int) CHARSET=latin1", "(`n` enum('a')) CHARSET=latin1", "[column n has type int on the source and enum on the target]"},
		{"(`s` text DEFAULT 'secret')", "(`s` text DEFAULT 'hidden')", "[column s has another default on the target]"},
		{"(`n` int)", "(`n` int /*!80023 INVISIBLE */)", "[only on the target, column n has its set of options]"},
		{"(`n` int) WITH SYSTEM VERSIONING", "(`n` int) A_FUTURE_OPTION=1", "[it has another set of options on the target]"},
		{"(`n` int) PARTITION BY HASH (N) PARTITIONS 2", "(`n` int) PARTITION BY HASH (`n`) (PARTITION `p0` ENGINE = InnoDB, PARTITION `p1`)", "[]"},
	} {
		assert.Equal(t, c.want, fmt.Sprint(Compare(old.Table("CREATE TABLE `t` "+c.source), modern.Table("CREATE TABLE `t` "+c.target))), c.source)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("CREATE TABLE `t` (`n` int(1) DEFAULT -1 CHECK (`n` not in (1,2)), KEY `k` (`n` DESC), CONSTRAINT `f` FOREIGN KEY (`n`) REFERENCES `d`.`p` (`n`)) PARTITION BY HASH (n) (PARTITION p0)")
	f.Add("CREATE DEFINER=`a`@`b` SQL SECURITY DEFINER VIEW `v` AS select case when exists(select 1 limit 1) then (1,2) = (3,4) end AS `a` order by 1")
	f.Add("CREATE DEFINER=`a`@`b` FUNCTION `f`() RETURNS char(1) CHARSET utf8\nTRIGGER g BEFORE INSERT ON d.t EVENT e PRESERVE COMMENT 'c' DO 1;")
	f.Fuzz(func(t *testing.T, text string) {
		r := Reader{AcrossVersions: true}
		for _, d := range []Definition{r.Table(text), r.View(text), r.Sequence(text), r.Trigger(text, ""), r.Routine("function", text, ""), r.Event(text, "")} {
			assert.Empty(t, d[0].Key, "the object itself comes first")
		}
	})
}
