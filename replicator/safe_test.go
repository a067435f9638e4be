package replicator_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// overlapCase is a target that already has the overlap when the pipeline starts before it.
type overlapCase struct {
	tables, overlap string
	stop            string // a part of the message, if the pipeline cannot converge
}

const (
	family = `CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO p VALUES (1, 1), (2, 2);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, n INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO c VALUES (1, 1, 0), (2, 2, 0);
		CREATE TABLE nulled (id INT PRIMARY KEY, u INT, FOREIGN KEY (u) REFERENCES p (u) ON DELETE SET NULL);`
	grandchildren = family + "CREATE TABLE g (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE); INSERT INTO g VALUES (2, 2);"
	uniqueValues  = "CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, n INT); INSERT INTO t VALUES (1, 0, 7);"
	plainRows     = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2);"
)

func inSafeMode(o *replicator.Options) { o.SafeMode = true }

// overCases runs a test with a pipeline that starts before each case's overlap.
func (s scene) overCases(kind writer.Kind, cases map[string]overlapCase, test func(scene, *running, overlapCase)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		s.Run(name, func(t *testing.T) {
			s := scene{s.pair, t, s.db}
			s.both("DROP DATABASE " + s.db + "; CREATE DATABASE " + s.db + " CHARSET utf8mb4; USE " + s.db + ";" + cases[name].tables + "DO 0")
			options := s.options()
			options.Writer = kind
			options.SafeMode = true
			s.both(cases[name].overlap)
			test(s, s.run(t, options), cases[name])
		})
	}
}

func testSafeModeConverges(s scene, kind writer.Kind) {
	s.overCases(kind, map[string]overlapCase{
		"a child of a deleted parent": {tables: family, overlap: "INSERT INTO c VALUES (3, 1, 0); INSERT INTO nulled VALUES (1, 1); DELETE FROM p WHERE id = 1"},
		"a parent that comes back": {tables: family, overlap: `INSERT INTO c VALUES (3, 1, 0); INSERT INTO nulled VALUES (1, 1); DELETE FROM p WHERE id = 1;
			INSERT INTO p VALUES (1, 5); UPDATE c SET p = 1 WHERE id = 2; UPDATE p SET u = 1 WHERE id = 2`},
		"a unique value that moves on": {tables: uniqueValues, overlap: "INSERT INTO t VALUES (2, 1, 0); DELETE FROM t WHERE id = 2; UPDATE t SET u = 1"},
		"partial images": {tables: plainRows, overlap: minimalImages + `UPDATE t SET n = 3; INSERT INTO t (id) VALUES (3); DELETE FROM t WHERE id = 1;
			UPDATE t SET n = 4; REPLACE INTO t (id) VALUES (2)`},
		"local days": {tables: localDays, overlap: "SET time_zone = '+08:00'; INSERT INTO t (id, ts) VALUES (1, '2024-03-01 02:00'); UPDATE t SET ts = '2024-04-01 02:00'"},
	}, func(s scene, r *running, _ overlapCase) { s.converges(r) })
}

func testSafeModeStops(s scene, kind writer.Kind) {
	cases := map[string]overlapCase{
		"a unique value that moves on": {uniqueValues, minimalImages + "INSERT INTO t VALUES (2, 1, 0); DELETE FROM t WHERE id = 2; UPDATE t SET u = 1", "needs whole rows"},
		"keys that are swapped":        {plainRows, minimalImages + "UPDATE t SET id = 9 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 9", "a change of a key"},
	}
	// Later versions log the rows of a cascade, and safe mode repeats those like any others.
	if !s.source.Info.IsMySQL(9, 6, 0) {
		cases["a grandchild"] = overlapCase{grandchildren, "INSERT INTO g VALUES (1, 1); DELETE FROM p WHERE id = 1", "more than one level"}
		cases["a partial parent"] = overlapCase{family, minimalImages + "INSERT INTO c VALUES (3, 1, 0); DELETE FROM p WHERE id = 1", "needs whole rows"}
		cases["parents that are swapped"] = overlapCase{family, "UPDATE p SET id = 9 WHERE id = 1; UPDATE p SET id = 1 WHERE id = 2; UPDATE p SET id = 2 WHERE id = 9", "an update that cascades"}
	}
	s.overCases(kind, cases, func(_ scene, r *running, c overlapCase) { r.fails(c.stop, "turn safe_mode off") })
}

func testSafeModePastOverlap(s scene) {
	s.both(grandchildren + "CREATE TABLE keyless (n INT)")
	options := s.options()
	inSafeMode(&options)
	s.foresees(options, s.db+".keyless", "no key")
	s.foresees(options, s.db+".p", "cascade")
	r := s.run(s.T, options)
	r.await("running")
	s.write("UPDATE p SET id = 3 WHERE id = 1; DELETE FROM p WHERE id = 2")
	s.converges(r)
	assert.Zero(s, s.count("g"))
}
