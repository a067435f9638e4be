package replicator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// In each of these states, the pipeline itself has made the target's definition differ from a source table's.
func TestVerifyAcceptsWhatThePipelineMade(t *testing.T) {
	tests := map[string]func(scene){
		"a kept partition":               testVerifyKeptPartition,
		"the old copy of a filtered one": testVerifyOldCopy,
	}
	for name, c := range map[string]struct{ alter, column string }{
		"a column renamed on one shard": {"ALTER TABLE s1 CHANGE b bb VARCHAR(10)", "bb"},
		"a key renamed on one shard":    {"ALTER TABLE s2 CHANGE id k INT", "b"},
		"a wider character set":         {"ALTER TABLE s1 MODIFY b VARCHAR(10) CHARACTER SET utf8mb4", "b"},
		"a wider column":                {"ALTER TABLE s2 MODIFY b VARCHAR(20)", "b"},
		"a column on one shard":         {"ALTER TABLE s1 ADD c INT", "b"},
		"columns in another order":      {"ALTER TABLE s1 ADD c INT; ALTER TABLE s2 ADD d INT; ALTER TABLE s1 ADD d INT; ALTER TABLE s2 ADD c INT", "b"},
	} {
		tests[name] = func(s scene) { testVerifyRollOut(s, c.alter, c.column) }
	}
	scenes(t, tests)
}

func testVerifyRollOut(s scene, alter, column string) {
	const columns = " (id INT PRIMARY KEY, b VARCHAR(10), KEY (b)) CHARSET utf8mb3;"
	s.on(s.source, "CREATE TABLE s1"+columns+"CREATE TABLE s2"+columns)
	s.on(s.target, "CREATE TABLE merged"+columns)
	r := s.start(s.ownDatabase, func(o *replicator.Options) {
		o.Rules.Routes = []rules.Route{{From: patterns(s.T, s.db+".s?")[0], To: patterns(s.T, s.db+".merged")[0]}}
	})
	s.write("INSERT INTO s1 VALUES (1, 'é'), (2, 'b'); INSERT INTO s2 VALUES (11, 'é'), (12, 'd'); %s", alter)
	r.catchUp()
	s.provesEqual(r)
	var rows int64
	require.NoError(s, r.Verify(patiently(s.T), func(p replicator.VerifyProgress) { rows = p.Rows }))
	assert.EqualValues(s, 4, rows)

	for _, value := range []string{"b", "d"} {
		s.on(s.target, "UPDATE merged SET "+column+" = 'x' WHERE "+column+" = '"+value+"'")
		assert.NotEmpty(s, s.verdict(r).differs, "a changed row is still found")
		s.on(s.target, "UPDATE merged SET "+column+" = '"+value+"' WHERE "+column+" = 'x'")
	}
	s.on(s.target, "ALTER TABLE merged MODIFY "+column+" VARCHAR(99)")
	assert.NotEmpty(s, s.verdict(r).differs, "a type that no shard has is still found")
}

func (s scene) archiveT(o *replicator.Options) {
	o.Rules.Filters = []rules.Filter{{Tables: patterns(s.T, s.db+".t")[0], Skip: []rules.Action{rules.Delete, rules.Truncate, rules.Drop}}}
}

func testVerifyKeptPartition(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (9))")
	r := s.start(s.ownDatabase, s.archiveT)
	s.write("ALTER TABLE t DROP PARTITION a")
	assert.Contains(s, strings.Join(s.provesEqual(r).notes, "\n"), "a filter keeps the partitions")
}

func testVerifyOldCopy(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY)")
	r := s.start(s.ownDatabase, s.archiveT)
	s.write(`INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1;
		CREATE TABLE _t_new LIKE t; INSERT INTO _t_new SELECT * FROM t; RENAME TABLE t TO _t_old, _t_new TO t`)
	assert.Contains(s, s.provesEqual(r).notes, "the rows of _t_old are not compared: a filter makes them differ")
}
