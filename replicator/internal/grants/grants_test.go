package grants

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

func TestOnTable(t *testing.T) {
	for name, c := range map[string]struct {
		set   Set
		lines string
		want  bool
	}{
		"no grant":               {lines: "GRANT USAGE ON *.* TO `u`@`%`"},
		"global":                 {lines: "GRANT PROCESS, SELECT, SHOW VIEW ON *.* TO 'u'@'%' IDENTIFIED BY PASSWORD '*00'", want: true},
		"all":                    {lines: "GRANT ALL PRIVILEGES ON `my_db`.* TO `u`@`%` WITH GRANT OPTION", want: true},
		"another privilege":      {lines: "GRANT INSERT, SHOW VIEW ON *.* TO `u`@`%`"},
		"partly revoked":         {lines: "GRANT SELECT ON *.* TO `u`@`%`\nREVOKE SELECT, INSERT ON `my_db`.* FROM `u`@`%`"},
		"revoked elsewhere":      {lines: "GRANT SELECT ON *.* TO `u`@`%`\nREVOKE SELECT ON `other`.* FROM `u`@`%`", want: true},
		"a wildcard":             {lines: "GRANT SELECT ON `my\\_%`.* TO `u`@`%`", want: true},
		"wildcards are off":      {lines: "GRANT SELECT ON `my%`.* TO `u`@`%`", set: Set{noWildcards: true}},
		"a closer grant hides":   {lines: "GRANT SELECT ON `my%`.* TO `u`@`%`\nGRANT INSERT ON `my\\_db`.* TO `u`@`%`"},
		"the closer grant gives": {lines: "GRANT INSERT ON `my%`.* TO `u`@`%`\nGRANT SELECT ON `my\\_db`.* TO `u`@`%`", want: true},
		"a role adds":            {lines: "GRANT `r` TO `u`@`%`\nGRANT INSERT ON `my\\_db`.* TO `u`@`%`\nGRANT SELECT ON `my%`.* TO `r`", want: true},
		"another case":           {lines: "GRANT SELECT ON `MY_DB`.* TO `u`@`%`"},
		"case is folded":         {lines: "GRANT SELECT ON `MY_DB`.* TO `u`@`%`", set: Set{foldsNames: true}, want: true},
		"the table":              {lines: "GRANT SELECT ON `my_db`.`t` TO `u`@`%`", want: true},
		"a table named *":        {lines: "GRANT SELECT ON `my_db`.`*` TO `u`@`%`"},
		"some columns":           {lines: "GRANT SELECT (`a`, `SELECT`, `b`), TRIGGER ON `my_db`.`t` TO `u`@`%`"},
		"a routine":              {lines: "GRANT ALL PRIVILEGES ON PROCEDURE `my_db`.`t` TO `u`@`%`"},
	} {
		for line := range strings.Lines(c.lines) {
			c.set.add(line)
		}
		assert.Equal(t, c.want, c.set.OnTable("SELECT", ddl.Name{Schema: "my_db", Table: "t"}), name)
	}
}

func FuzzAdd(f *testing.F) {
	f.Add("GRANT SELECT (`a`), TRIGGER ON `d\\_%`.* TO `u`@`%`")
	f.Fuzz(func(t *testing.T, line string) {
		var s Set
		s.add(line)
		if s.OnDatabase("SELECT", "d_1") {
			assert.True(t, strings.Contains(line, "SELECT") || strings.Contains(line, "ALL"))
		}
	})
}
