package replicator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestSafeModeOverwritesOnlyInTheOverlap(t *testing.T) {
	t.Parallel()
	tests := map[string]func(scene, writer.Kind){
		"a kept row's unique value":        testKeptUniqueValue,
		"a kept row's key":                 testKeptKey,
		"a kept row's key, in the overlap": testKeptKeyInOverlap,
		"a key changed to a kept row's":    testKeyChangedToKeptKey,
		"another shard's key":              testShardKeyInOverlap,
		"a row that a filter has left out": testLeftOutRowInOverlap,
		"a filtered table's own rows":      testSameRowsInOverlap,
		"a restart after a collision":      testRestartAfterCollision,
		"a batch across the overlap's end": testBatchAcrossOverlapEnd,
		"safe mode is turned on again":     testSafeModeTurnedOnAgain,
	}
	for _, version := range []lab.Version{lab.MySQL84, lab.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			p := startPair(t, version, version)
			for name, test := range tests {
				for _, kind := range []writer.Kind{writer.Rows, writer.SQL} {
					t.Run(name+", "+string(kind), func(t *testing.T) {
						s := scene{p, t, fmt.Sprint("d", pipelines.Add(1))}
						p.source.Exec("CREATE DATABASE " + s.db)
						p.target.Exec("CREATE DATABASE " + s.db)
						s.both("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO t VALUES (1, 10)")
						test(s, kind)
					})
				}
			}
		})
	}
}

func (s scene) safeModeOptions(kind writer.Kind) replicator.Options {
	options := s.options()
	options.Writer = kind
	options.SafeMode = true
	return options
}

func (s scene) safeArchiveOptions(kind writer.Kind) replicator.Options {
	options := s.safeModeOptions(kind)
	options.Rules.Filters = []rules.Filter{{Tables: patterns(s.T, s.db+".t")[0], Skip: []rules.Action{rules.Delete}}}
	return options
}

func (s scene) assertFirstRowStands() {
	assert.EqualValues(s, 1, s.target.Int("SELECT COUNT(*) FROM "+s.db+".t WHERE id = 1 AND u = 10"))
}

func testKeptUniqueValue(s scene, kind writer.Kind) {
	options := s.safeArchiveOptions(kind)
	s.write("DELETE FROM t; INSERT INTO t VALUES (2, 10)")
	s.run(s.T, options).fails("a filter has kept", "turn safe_mode off")
	s.assertFirstRowStands()
}

func testKeptKey(s scene, kind writer.Kind) {
	r := s.run(s.T, s.safeArchiveOptions(kind))
	r.await("running")
	s.write("DELETE FROM t; INSERT INTO t VALUES (1, 11)")
	r.fails("1062")
	s.assertFirstRowStands()
}

func testKeptKeyInOverlap(s scene, kind writer.Kind) {
	options := s.safeArchiveOptions(kind)
	s.write("DELETE FROM t; INSERT INTO t VALUES (1, 11)")
	s.run(s.T, options).fails("a filter has kept", "turn safe_mode off")
	s.assertFirstRowStands()
}

func testKeyChangedToKeptKey(s scene, kind writer.Kind) {
	options := s.safeArchiveOptions(kind)
	s.write("DELETE FROM t; INSERT INTO t VALUES (2, 20); UPDATE t SET id = 1")
	s.run(s.T, options).fails("a filter has kept")
	s.assertFirstRowStands()
	assert.EqualValues(s, 2, s.count("t"))
}

func testShardKeyInOverlap(s scene, kind writer.Kind) {
	s.write("CREATE TABLE shard LIKE t")
	options := s.safeModeOptions(kind)
	options.Rules.Routes = s.route("shard", "t")
	s.write("INSERT INTO shard VALUES (1, 11)")
	s.run(s.T, options).fails("another shard's")
	s.assertFirstRowStands()
}

func testLeftOutRowInOverlap(s scene, kind writer.Kind) {
	options := s.safeArchiveOptions(kind)
	options.Rules.Filters[0].Skip = []rules.Action{rules.Insert}
	s.write("INSERT INTO t VALUES (2, 20); UPDATE t SET u = 21 WHERE id = 2")
	s.run(s.T, options).fails("a filter has left out")
	assert.EqualValues(s, 1, s.count("t"))
}

func testSameRowsInOverlap(s scene, kind writer.Kind) {
	s.both("ALTER TABLE t ADD (note VARCHAR(9), doc JSON, ratio FLOAT, at TIMESTAMP(3) NULL, body LONGBLOB)")
	options := s.safeArchiveOptions(kind)
	s.both(`SET time_zone = '+02:00';
		INSERT INTO t VALUES (2, 20, 'é ', '{"b": [1.5, null], "a": "x"}', 0.1, '2020-02-03 04:05:06.7', REPEAT('x', 5000));
		INSERT INTO t (id) VALUES (3)`)
	s.write("INSERT INTO t (id) VALUES (4)")
	s.converges(s.run(s.T, options))
}

func testRestartAfterCollision(s scene, kind writer.Kind) {
	s.write("CREATE TABLE shard LIKE t")
	options := s.safeModeOptions(kind)
	options.Rules.Routes = []rules.Route{{From: patterns(s.T, s.db+".shard")[0], To: patterns(s.T, s.db+".t")[0]}}
	r := s.run(s.T, options)
	r.await("running")
	s.write("INSERT INTO shard VALUES (1, 11)")
	r.fails("keys collide")
	r.stop()
	s.run(s.T, options).fails("keys collide")
	s.assertFirstRowStands()
}

func testBatchAcrossOverlapEnd(s scene, kind writer.Kind) {
	options := s.safeArchiveOptions(kind)
	// The first run stops on the missing table, so the next one finds transactions from both sides of the overlap's end.
	s.write("CREATE TABLE late (id INT PRIMARY KEY)")
	options.Start = s.options().Start
	s.write("INSERT INTO late VALUES (1)")
	r := s.run(s.T, options)
	r.fails("late")
	r.stop()
	s.on(s.target, "CREATE TABLE late (id INT PRIMARY KEY); INSERT INTO late VALUES (1)")
	s.write("DELETE FROM t; INSERT INTO t VALUES (1, 11)")
	s.run(s.T, options).fails("1062")
	s.assertFirstRowStands()
}

func testSafeModeTurnedOnAgain(s scene, kind writer.Kind) {
	options := s.safeModeOptions(kind)
	r := s.run(s.T, options)
	r.await("running")
	r.stop()
	s.both("INSERT INTO t VALUES (2, 20)")
	options.SafeMode = false
	r = s.run(s.T, options)
	r.fails("1062")
	r.stop()
	options.SafeMode = true
	s.converges(s.run(s.T, options))
}
