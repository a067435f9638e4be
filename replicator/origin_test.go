package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

// TestObjectsOfUnknownOrigin has the backlog drop or create objects with IF EXISTS and the like, before the source is first listed.
func TestObjectsOfUnknownOrigin(t *testing.T) {
	tests := map[string]func(scene){
		"the dump shows where objects came from":       testOriginInDump,
		"MySQL 8 logs whether a drop found its object": testOriginInStatement,
	}
	for name, c := range unknownOriginCases {
		tests[name] = c.play
	}
	scenes(t, tests)
}

const (
	unlogged    = "SET sql_log_bin = 0; "
	oneOfEach   = "CREATE TABLE e (id INT); CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1; CREATE TRIGGER g AFTER INSERT ON e FOR EACH ROW DO 1"
	dropOneEach = "DROP TRIGGER IF EXISTS g; DROP TABLE IF EXISTS e; DROP VIEW IF EXISTS v; DROP PROCEDURE IF EXISTS p; "
	deployment  = "CREATE TABLE IF NOT EXISTS e (id INT); CREATE OR REPLACE VIEW v AS SELECT 2; " + dropOneEach + "CREATE PROCEDURE p() DO 2"
	unknown     = "or is the target's own"
)

var unknownOriginCases = map[string]ruleCase{
	"an own empty table is not dropped": {
		onTarget: tableWith("mine"), backlog: "DROP TABLE IF EXISTS mine",
		stop: unknown, want: "a a.mine=",
	},
	"an own empty table is not taken over": {
		onTarget: tableWith("mine"), backlog: createIfMissing + "INSERT INTO mine VALUES (2)",
		stop: unknown, want: "a a.mine=",
		beforeResume: "RENAME TABLE mine TO saved", wantAfterSkip: "a a.mine=2 a.saved=",
	},
	"an own view is not dropped": {
		onTarget: "CREATE VIEW v AS SELECT 1", backlog: "DROP VIEW IF EXISTS v",
		stop: unknown, want: "a a.v(view)",
		afterSkip: "DO 0", wantAfterSkip: "a a.v(view)",
	},
	"an own view is not replaced": {
		onTarget: "CREATE VIEW v AS SELECT 1", backlog: "CREATE OR REPLACE VIEW v AS SELECT 2",
		stop: unknown, want: "a a.v(view)",
		beforeResume: "RENAME TABLE v TO saved", wantAfterSkip: "a a.saved(view) a.v(view)",
	},
	"an own procedure is not dropped and made anew": {
		onTarget: "CREATE PROCEDURE p() DO 1", backlog: "DROP PROCEDURE IF EXISTS p; CREATE PROCEDURE p() DO 2",
		stop: unknown, want: "a a.p()",
	},
	"an own procedure is not taken over": {
		onTarget: "CREATE PROCEDURE p() DO 1", backlog: "CREATE PROCEDURE IF NOT EXISTS p() DO 2",
		stop: unknown, want: "a a.p()",
	},
	"an own trigger is not dropped": {
		onBoth: tableWith("t"), onTarget: "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DO 1", backlog: "DROP TRIGGER IF EXISTS g",
		stop: unknown, want: "a a.g(trigger) a.t=",
	},
	"an own view is not dropped with the database": {
		onTarget: "CREATE VIEW v AS SELECT 1", backlog: "DROP DATABASE @a",
		stop: unknown, want: "a a.v(view)",
	},
	"the source dropped its view of that name before the start": {
		onSource: "CREATE VIEW v AS SELECT 1; DROP VIEW v", onTarget: "CREATE VIEW v AS SELECT 1", backlog: "DROP VIEW IF EXISTS v",
		stop: unknown, want: "a a.v(view)",
	},
	"the earlier binlog shows where objects came from": {
		onBoth:  oneOfEach + "; CREATE VIEW old AS SELECT 1; RENAME TABLE old TO w",
		backlog: deployment + "; DROP VIEW IF EXISTS w",
		want:    "a a.p()",
	},
}

func testOriginInStatement(s scene) {
	c := ruleCase{onBoth: unlogged + oneOfEach, backlog: dropOneEach + "CREATE PROCEDURE p() DO 2", want: "a a.p()"}
	if !s.source.Info.IsMySQL(8, 0, 0) {
		c.stop = unknown
		c.want = "a a.e= a.g(trigger) a.p() a.v(view)"
	}
	c.play(s)
}

func testOriginInDump(s scene) {
	s.write("%s", unlogged+oneOfEach)
	from := trio{scene: s}
	dump := lab.WriteFile(s.T, "dump.sql", from.mysqldump(s.source, from.withOffset(), "--routines"))
	s.write("%s", deployment)
	s.converges(s.start(func(o *replicator.Options) { o.Start = replicator.Start{Dump: dump} }))
	assert.Equal(s, "DO 2", s.target.Text("SELECT routine_definition FROM information_schema.routines WHERE routine_schema = ?", s.db))
}
