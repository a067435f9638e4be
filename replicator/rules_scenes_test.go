package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// ruleScenarios need more than a ruleCase can say.
var ruleScenarios = map[string]func(scene){
	"the real pt-online-schema-change on an archive": bothWriters(testArchiveUnderPercona),
	"a temporary table older than the pipeline":      testOldTemporaryTable,
	"the inventory outlives a run":                   testInventoryOutlivesRun,
	"an account that cannot see triggers":            testHiddenTriggers,
	"a reply is lost in each step":                   testLostRepliesUnderRules,
	"safe mode meets a swap":                         testSwapInOverlap,
}

func testArchiveUnderPercona(s scene, kind writer.Kind) {
	r := s.start(using(kind), withRules(s, "skip @.t delete truncate drop"))
	s.write("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3); DELETE FROM t WHERE id < 3")
	s.runPercona("t", "ADD added INT DEFAULT 7")
	r.catchUp()
	assert.Equal(s, "17,27,37", s.target.Text("SELECT GROUP_CONCAT(n, added ORDER BY id) FROM "+s.db+".t"))
}

func testOldTemporaryTable(s scene) {
	s.both(tableWith("t", 1) + "DO 0")
	session := s.source.Session()
	defer session.Close()
	session.Exec("USE " + s.db + "; " + logStatements + "CREATE TEMPORARY TABLE t (n INT); FLUSH BINARY LOGS")
	r := s.start()
	session.Exec("TRUNCATE t")
	s.converges(r)
}

func testInventoryOutlivesRun(s scene) {
	options := s.options()
	withRules(s, "route @_old.* @.*")(&options)
	s.on(s.target, tableWith("mine", 1)+"DO 0")
	r := s.run(s.T, options)
	s.write("CREATE DATABASE IF NOT EXISTS %s_old; USE %[1]s_old; %s RENAME TABLE t TO u", s.db, tableWith("t", 2))
	r.catchUp()
	r.stop()
	s.write("DROP DATABASE %s_old", s.db)
	s.run(s.T, options).catchUp()
	assert.Equal(s, "mine", s.target.Text("SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = ?", s.db))
}

// testLostRepliesUnderRules checks that the target and the inventory both take each statement once.
func testLostRepliesUnderRules(s scene) {
	trap := lab.NewTrap(s.T, s.target.Address)
	options := s.options()
	options.Target.Address = trap.Address
	withRules(s, "route @_a.* @_b.*; skip @_a.t delete")(&options)
	s.on(s.target, strings.ReplaceAll("CREATE DATABASE @_b; "+tableWith("@_b.mine", 9)+"DO 0", "@", s.db))
	s.write("CREATE DATABASE %s_a", s.db)
	r := s.run(s.T, options)
	for _, step := range []struct{ lost, history, want string }{
		{"CREATE TABLE  `", tableWith("t", 1, 2) + "DELETE FROM t WHERE id = 1", "b b.mine=9 b.t=1,2"},
		{"INSERT INTO `" + s.db + "_b`.`_t_new` (`id`) SELECT", onlineChange("ADD c INT") + tableWith("u") + "DO 0", "b b.mine=9 b.t=1,2 b.u="},
		{"RENAME TABLE", "RENAME TABLE u TO v", "b b.mine=9 b.t=1,2 b.v="},
		{"DROP TABLE IF EXISTS `" + s.db, "DROP DATABASE " + s.db + "_a", "b b.mine=9"},
	} {
		trap.LoseReplyTo(step.lost)
		s.write("USE %s_a; %s", s.db, step.history)
		r.catchUp()
		require.True(s, trap.ReplyLost(), step.lost)
		require.Equal(s, step.want, objectsIn(s.target, s.db+"_"))
	}
}

func testHiddenTriggers(s scene) {
	s.write("CREATE TABLE x (n INT)")
	account := s.db + "@'127.0.0.1'"
	s.source.ExecUnlogged(fmt.Sprintf("CREATE USER %s; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", account))
	options := s.options()
	source := s.source.Options()
	withRules(s, "exclude @.x")(&options)
	source.User = s.db
	r := runFrom(s.T, source, options)
	s.write("%s INSERT INTO x VALUES (1)", logStatements)
	r.fails("cannot see", "grant TRIGGER")
	s.source.ExecUnlogged(fmt.Sprintf("GRANT TRIGGER ON %s.* TO %s", s.db, account))
	require.NoError(s, r.Resume())
	r.catchUp()
}

func testSwapInOverlap(s scene) {
	const ids = "SELECT CONCAT((SELECT CONCAT(id, a, b) FROM %s.t), (SELECT id FROM %[1]s.u))"
	for _, swap := range []string{
		"RENAME TABLE t TO x, u TO t, x TO u",
		"RENAME TABLE t TO x; RENAME TABLE u TO t; ALTER TABLE x RENAME u",
		"DROP TABLE u; RENAME TABLE t TO u; CREATE TABLE t LIKE u; INSERT INTO t VALUES (7, 8, 9)",
		"ALTER TABLE t MODIFY b INT AFTER id",
		"ALTER TABLE t CHANGE a b INT, CHANGE b a INT",
	} {
		s.both(`DROP TABLE IF EXISTS t, u; CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); CREATE TABLE u LIKE t;
			INSERT INTO t VALUES (1, 2, 3); INSERT INTO u VALUES (4, 5, 6)`)
		options := s.options()
		options.SafeMode = true
		s.both(swap)
		r := s.run(s.T, options)
		r.fails("safe mode cannot tell")
		r.stop()
		assert.Equal(s, s.source.Text(fmt.Sprintf(ids, s.db)), s.target.Text(fmt.Sprintf(ids, s.db)), swap)
	}
	options := s.options()
	options.SafeMode = true
	s.write("RENAME TABLE u TO renamed")
	r := s.run(s.T, options)
	r.catchUp()
	s.write("RENAME TABLE t TO x, renamed TO t, x TO u") // it comes after the overlap
	s.converges(r)
}

// TestMemoryTableAfterRestart has a source that logs DELETE FROM for each MEMORY table that a restart has emptied.
func TestMemoryTableAfterRestart(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MySQL57, lab.MySQL57), t, "d"}
	s.source.Exec("CREATE DATABASE d")
	s.target.Exec("CREATE DATABASE d")
	for _, table := range []string{"plain", "kept", "excluded"} {
		s.write("CREATE TABLE %s (id INT PRIMARY KEY) ENGINE=MEMORY; INSERT INTO %[1]s VALUES (1)", table)
		s.on(s.target, tableWith(table, 1)+"DO 0")
	}
	r := s.start(withRules(s, "exclude d.excluded; skip d.kept delete"))
	r.catchUp()
	s.source.Restart()
	s.write("SELECT * FROM plain, kept, excluded; INSERT INTO plain VALUES (2)")
	lab.Wait(t, "the new row", func() bool {
		return s.target.Int("SELECT COUNT(*) FROM d.plain WHERE id = 2") == 1 || r.Stats().FailedAt != ""
	})
	r.catchUp()
	assert.Equal(t, " .excluded=1 .kept=1 .plain=2", objectsIn(s.target, "d"))
}

// TestLowerCaseSource has a source that stores all names in lower case, and logs them as they were typed.
func TestLowerCaseSource(t *testing.T) {
	t.Parallel()
	s := scene{pair{lab.Start(t, lab.MariaDB, "--lower-case-table-names=1"), lab.Start(t, lab.MariaDB)}, t, "shop"}
	r := s.start()
	s.source.Exec(strings.Join([]string{
		"CREATE DATABASE Shop", "USE SHOP", "CREATE TABLE Invoices (Id INT PRIMARY KEY)", "INSERT INTO INVOICES VALUES (1)",
		"CREATE TABLE Shop.Items (Id INT, FOREIGN KEY (Id) REFERENCES InVoices (Id))", "CREATE INDEX ById ON ITEMS (Id)", "RENAME TABLE Items TO Parts",
		"CREATE VIEW Due AS SELECT INVOICES.Id FROM Invoices LEFT JOIN Shop.PARTS P ON p.Id = Shop.invoices.Id",
		"CREATE TRIGGER Stamp BEFORE INSERT ON Parts FOR EACH ROW DO 1", "CREATE PROCEDURE Shop.Bill() DO 1",
		"CREATE TABLE Scrap LIKE PARTS", "TRUNCATE SCRAP", "DROP TABLE Scrap", "INSERT INTO Parts VALUES (1)",
	}, ";"))
	s.converges(r)
	assert.Equal(t, objectsIn(s.source, "shop"), objectsIn(s.target, "shop"))
	assert.EqualValues(t, 1, s.target.Int("SELECT Id FROM shop.due"))
}
