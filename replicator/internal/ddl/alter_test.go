package ddl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kindNames = strings.Fields("unknown add change rename drop default +index ~index -index constraint visibility convert table hint option order repartition partition tablespace versioning")

// alterations gives each statement's clauses as "kind name newName", with a ? for IF [NOT] EXISTS.
var alterations = map[string]string{
	"ALTER TABLE d.t ADD a INT, ADD COLUMN `index` ENUM('a,b', ')'), DROP b, DROP COLUMN IF EXISTS period": "add a a; add index index; drop b; drop? period",
	"ALTER TABLE t ADD (a DECIMAL(5,2), KEY k (a), period INT), ADD PERIOD FOR p(a, b)":                    "add a a; +index k k; add period period; constraint",
	"ALTER TABLE t MODIFY t.a BIGINT, CHANGE COLUMN IF EXISTS b c INT FIRST, RENAME COLUMN d TO e":         "change a a; change? b c; rename d e",
	"ALTER TABLE t ALTER a SET DEFAULT 1, ALTER COLUMN b DROP DEFAULT, ALTER INDEX k INVISIBLE":            "default a a; default b b; visibility",
	"ALTER TABLE t DROP PRIMARY KEY, ADD CONSTRAINT c PRIMARY KEY (a), ADD CONSTRAINT u UNIQUE (b)":        "-index PRIMARY; +index PRIMARY PRIMARY; +index u u",
	"ALTER TABLE t ADD FULLTEXT (a), ADD INDEX USING BTREE (b), DROP KEY k, RENAME INDEX a TO b":           "+index; +index; -index k; ~index a b",
	"ALTER TABLE t ADD CONSTRAINT FOREIGN KEY (a) REFERENCES p (a), DROP FOREIGN KEY f, DROP CHECK c":      "constraint; constraint; constraint",
	"ALTER TABLE t ENGINE=InnoDB COMMENT 'a', algorithm = copy, LOCK NONE, RENAME TO u, ORDER BY a, b":     "option ENGINE; hint ALGORITHM COPY; hint LOCK NONE; table; order ORDER",
	"ALTER TABLE t DROP a PARTITION BY HASH (b) PARTITIONS 2":                                              "drop a; repartition PARTITION",
	"ALTER TABLE t TRUNCATE PARTITION a, b":                                                                "partition",
	"ALTER TABLE t REORGANIZE PARTITION a, b INTO (PARTITION c VALUES LESS THAN (1))":                      "repartition",
	"ALTER TABLE t IMPORT TABLESPACE":                                                                      "tablespace IMPORT",
	"ALTER TABLE t CONVERT TO CHARACTER SET latin1, ADD SYSTEM VERSIONING, FROBNICATE":                     "convert latin1; versioning; unknown FROBNICATE",
	"SET STATEMENT a=1 FOR ALTER ONLINE TABLE t WAIT 5 /*!50100 DROP a */ -- , DROP b":                     "drop a",
	"CREATE OR REPLACE UNIQUE INDEX k USING BTREE ON t (a(3), b DESC) ALGORITHM=INPLACE":                   "-index? k; +index k k; hint ALGORITHM INPLACE",
	"DROP INDEX IF EXISTS `on` ON d.t":                                                                     "-index? on",
	"ALTER SEQUENCE q RESTART 5":                                                                           "",
	"CREATE TABLE t (a INT)":                                                                               "",
}

func outline(clauses []Clause) string {
	var all []string
	for _, c := range clauses {
		kind := kindNames[c.Kind]
		if c.Optional {
			kind += "?"
		}
		all = append(all, strings.TrimSpace(fmt.Sprint(kind, " ", c.Name, " ", c.NewName)))
	}
	return strings.Join(all, "; ")
}

func TestAlteration(t *testing.T) {
	for text, want := range alterations {
		s := Parse(text, "d", Dialect{})
		assert.Equal(t, want, outline(s.Alteration().Clauses), text)
		for _, c := range s.Alteration().Clauses {
			assert.Equal(t, outline([]Clause{c}), outline(s.WithClauses([]string{c.Text}).Alteration().Clauses), "%s: a clause's text stands alone", text)
		}
	}
}

func TestColumnSpec(t *testing.T) {
	for text, want := range map[string]ColumnSpec{
		"INTEGER(5) ZEROFILL NOT NULL DEFAULT -1.5e-3 COMMENT 'default'": {Type: "int", Sizes: []int{5}, Unsigned: true, NotNull: true, Default: &Expression{Signs: []string{"-", "-"}}},
		"NATIONAL CHAR VARYING(9) DEFAULT _utf8 x'61' NULL":              {Type: "varchar", Sizes: []int{9}, Charset: "utf8mb3", Null: true, Default: &Expression{}},
		"SERIAL": {Type: "bigint", Unsigned: true, NotNull: true, AutoIncrement: true, Constrained: true},
		"TIMESTAMP(3) DEFAULT NOW(3) ON UPDATE NOW(3)":       {Type: "timestamp", Sizes: []int{3}, SelfUpdating: true, Default: &Expression{Functions: []string{"NOW"}}},
		"INT DEFAULT q.nextval UNIQUE KEY":                   {Type: "int", Constrained: true, Default: &Expression{Functions: []string{"Q"}, Words: []string{"NEXTVAL"}}},
		"INT GENERATED ALWAYS AS (abs(`a`) + @v) PERSISTENT": {Type: "int", Stored: true, Generated: &Expression{[]string{"ABS"}, []string{"A", "V"}, []string{"+", "@"}}},
		"INT REFERENCES p (a) ON UPDATE SET DEFAULT":         {Type: "int", Constrained: true},
	} {
		want.Text, want.After = text, "first"
		clauses := Parse("ALTER TABLE t ADD c "+text+" AFTER first", "d", Dialect{}).Alteration().Clauses
		require.Len(t, clauses, 1, text)
		assert.Equal(t, want, clauses[0].Column)
	}
}

func TestEditsForOtherVersions(t *testing.T) {
	for text, want := range map[string]string{
		"CREATE TABLE t (CHECK (a), rank INT CHECK ((a)), CONSTRAINT c CHECK (rank)) COMMENT 'rank'": "CREATE TABLE t ( `rank` INT ) COMMENT 'rank'",
		"ALTER TABLE t ADD CHECK (a), ALGORITHM INSTANT, LOCK=NONE":                                  "ALTER TABLE t ALGORITHM=DEFAULT , ALGORITHM=DEFAULT, LOCK=DEFAULT",
		"ALTER TABLE t FORCE, ALGORITHM=COPY":                                                        "ALTER TABLE t FORCE, ALGORITHM=COPY",
	} {
		s := Parse(text, "d", Dialect{})
		s.FreeHints()
		s.DropChecks()
		s.QuoteWords([]string{"RANK"})
		assert.Equal(t, want, strings.Join(strings.Fields(s.Text()), " "))
	}
}

func FuzzAlteration(f *testing.F) {
	for text := range alterations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := Parse(text, "d", Dialect{Charset: "gbk"})
		for _, c := range s.Alteration().Clauses {
			require.LessOrEqual(t, c.start, c.end)
			require.LessOrEqual(t, c.end, len(text))
		}
		for _, literal := range s.TimeLiterals() {
			require.False(t, strings.ContainsAny(literal, `'\`), "it goes into SQL")
		}
		s.FreeHints()
		s.DropChecks()
		s.QuoteWords([]string{"A"})
		s.Text()
	})
}
