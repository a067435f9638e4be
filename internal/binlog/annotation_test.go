package binlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCauseOfAnUpdate(t *testing.T) {
	table := &Table{Schema: "shop", Name: "order`s"}
	tests := []struct {
		statement string
		maps      int
		want      Cause
	}{
		{"REPLACE INTO `order``s` (id) VALUES (1)", 2, ByReplace},
		{"replace low_priority shop . `ORDER``S` set id = 1", 2, ByReplace},
		{"/* UPDATE **/ /**/ -- UPDATE\n # UPDATE\nREPLACE /* x */ INTO\"order`s\"(id) VALUES (1)", 2, ByReplace},
		{"SET STATEMENT max_statement_time=1 FOR REPLACE t SET id = 1", 1, ByReplace},
		{"LOAD DATA LOCAL INFILE 'it\\'s' REPLACE INTO TABLE `order``s`", 2, ByReplace},
		{"REPLACE INTO a_view SET id = 1", 1, ByReplace},
		{"UPDATE IGNORE `order``s` SET n = REPLACE(n, 1, 2)", 2, ByUpdate},
		{"INSERT INTO `order``s` SET id = 1 ON DUPLICATE KEY UPDATE n = 2", 2, ByUpdate},
		{"UPDATE other JOIN `order``s` SET n = 1", 1, ByUpdate},
		{"UPDATE other a LEFT JOIN shop.`order``s` b ON b.n = a.n SET b.n = 1", 2, ByUpdate},
		{"update other, `order``s` set n = 1", 2, ByUpdate},
		{"UPDATE other SET n = 1, `order``s` = 2", 2, ByEither},
		{"UPDATE other JOIN elsewhere.`order``s` SET n = 1", 2, ByEither},
		{"UPDATE other /* JOIN `order``s` */ SET n = 1", 2, ByEither},
		{"UPDATE other JOIN more USING (id, `order``s`) SET n = 1", 2, ByEither},
		{"REPLACE INTO other SET id = 1", 2, ByEither},
		{"UPDATE other.`order``s` SET id = 1", 2, ByEither},
		{"SELECT replaces()", 1, ByEither},
		{"/*! REPLACE t SET n = 1 */ -- UPDATE t", 1, ByEither},
		{"/*M! REPLACE t SET n = */ UPDATE t", 1, ByEither},
		{"/* a comment that was cut off", 1, ByEither},
		{"", 1, ByEither},
	}
	for _, test := range tests {
		var a annotation
		a.reset([]byte(test.statement))
		a.maps = test.maps
		assert.Equal(t, test.want, a.cause(table), test.statement)
	}
}

func FuzzAnnotation(f *testing.F) {
	f.Add("/* a */ REPLACE INTO `d`.\"t\" SET n = 1")
	f.Fuzz(func(t *testing.T, statement string) {
		a := annotation{head: []byte(statement), maps: 1}
		alone := a.cause(&Table{Schema: "d", Name: "t"})
		a.maps = 2
		assert.Contains(t, []Cause{alone, ByEither}, a.cause(&Table{Schema: "d", Name: "t"}), "another table can only add doubt")
	})
}
