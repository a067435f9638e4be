package replicator_test

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// These histories are valid, though rare. The pipeline must not stop on them.

func testCompositeKeys(s scene, kind writer.Kind) {
	var members []string
	for i := range 64 {
		members = append(members, fmt.Sprintf("'m%d'", i))
	}
	keys := [][3]string{
		{"ENUM('b', 'a', '1')", "'a'", "'1'"}, {"SET('x', 'y')", "'x,y'", "''"}, {"SET(" + strings.Join(members, ",") + ")", "'m63'", "'m0,m63'"},
		{"BIT(64)", "~0", "1"}, {"YEAR", "0", "2024"}, {"FLOAT", "0.1", "-1e30"}, {"DOUBLE", "0.1", "1e300"}, {"TIME(3)", "'-1:00:00.5'", "'800:00:00'"},
		{"BIGINT UNSIGNED", "~0", "~1"}, {"DECIMAL(40,20)", "1.00000000000000000001", "1.00000000000000000002"},
		{"DATE", "'0000-00-00'", "'2024-02-29'"}, {"DATETIME(6)", "'2024-00-00'", "'2024-01-01 00:00:00.000001'"}, {"TIMESTAMP(2)", "'2024-11-03 05:30:00.25'", "'2024-11-03 06:30:00.25'"},
		{"CHAR(3) CHARSET latin1", "'é'", "'z'"}, {"VARCHAR(3) CHARSET utf16 COLLATE utf16_bin", "'a'", "'A'"}, {"BINARY(3)", "'a'", "x'ff'"},
	}
	if s.fromMariaDB() {
		keys = append(keys, [3]string{"UUID", "UUID()", "UUID()"}, [3]string{"INET6", "'::1'", "'1::'"})
	}
	r := s.start(using(kind))
	for i, key := range keys {
		s.write("SET sql_mode = ''; CREATE TABLE t%d (k %s NOT NULL, n INT, v INT, PRIMARY KEY (k, n)); INSERT INTO t%[1]d VALUES (%[3]s, 1, 0), (%[4]s, 1, 0), (%[3]s, 2, 0)", i, key[0], key[1], key[2])
	}
	r.catchUp()
	for i := range keys {
		s.write("SET sql_mode = ''; DELETE FROM t%d WHERE n = 1; UPDATE t%[1]d SET v = 1", i)
	}
	s.converges(r)
}

func testDeleteParentAndChild(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE p (id INT PRIMARY KEY);
		CREATE TABLE c (p INT, q INT, n INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL, FOREIGN KEY (q) REFERENCES p (id) ON DELETE SET NULL)`)
	r := s.start(using(kind))
	for _, remove := range []string{"p, c FROM p STRAIGHT_JOIN c WHERE p.id = 1 AND c.n < 4", "p, c FROM p JOIN c ON c.p = p.id", "c, p FROM c STRAIGHT_JOIN p WHERE p.id = 1"} {
		s.write("DELETE FROM c; DELETE FROM p; INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 2, 1), (2, 1, 2), (1, 1, 3), (1, NULL, 4); DELETE %s", remove)
		s.converges(r)
	}

	// A row that is really missing still stops it.
	s.write("DELETE FROM c; INSERT INTO c VALUES (2, 2, 1), (NULL, NULL, 1)")
	r.catchUp()
	s.on(s.target, "DELETE FROM c WHERE p = 2")
	s.write("DELETE FROM c WHERE p = 2")
	r.fails("1032")
}

func testOldTemporalFormat(s scene, kind writer.Kind) {
	s.needs(s.fromMariaDB(), "MariaDB's old temporal format")
	columns, values := "id INT PRIMARY KEY", ""
	for scale := range 7 {
		columns += fmt.Sprintf(", d%d DATETIME(%[1]d), t%[1]d TIME(%[1]d), s%[1]d TIMESTAMP(%[1]d) NULL", scale)
		values += ", @d, @t, @s"
	}
	s.source.Exec("SET GLOBAL mysql56_temporal_format = OFF")
	s.both("CREATE TABLE t (" + columns + "); CREATE TABLE left_out (d DATETIME(3)); CREATE TABLE timed (d DATETIME(3) PRIMARY KEY, n INT)")
	s.source.Exec("SET GLOBAL mysql56_temporal_format = ON")
	r := s.start(using(kind), func(o *replicator.Options) { o.Rules.Exclude = patterns(s.T, s.db+".left_out") })
	for id, row := range []string{
		"@d = '2024-01-02 03:04:05.678912', @t = '-01:02:03.456789', @s = '2024-01-02 03:04:05.678912'",
		"@d = '9999-12-31 23:59:59.999999', @t = '838:59:59.999999', @s = '2038-01-19 03:14:07.000001'",
		"@d = '0000-00-00', @t = '-838:59:59', @s = '0000-00-00'", "@d = NULL, @t = '-00:00:00.5', @s = NULL",
	} {
		s.write("SET sql_mode = '', %s; INSERT INTO t VALUES (%d%s)", row, id, values)
	}
	s.write(`UPDATE t SET id = id + 10; INSERT INTO left_out VALUES (NOW(3)), (NOW(3)); DELETE FROM left_out;
		INSERT INTO timed VALUES ('2024-01-01 00:00:00.001', 1), ('2024-01-01 00:00:00.002', 2); UPDATE timed SET n = 3; DELETE FROM timed LIMIT 1`)
	r.catchUp()
	assert.Equal(s, contents(s, s.source, s.db, false), contents(s, s.target, s.db, false))
	assert.EqualValues(s, 4, r.Stats().Totals.Skipped["excluded"])
}

func testHiddenGeneratedKey(s scene, kind writer.Kind) {
	s.needs(s.source.Info.IsMySQL(8, 0, 30), "generated invisible primary keys")
	const generate = "SET sql_generate_invisible_primary_key = ON;"
	s.both(generate + "CREATE TABLE loaded (n INT)")
	for _, server := range []*lab.Server{s.source, s.target} {
		server.Exec("SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF")
		defer server.Exec("SET GLOBAL show_gipk_in_create_table_and_information_schema = ON")
	}
	r := s.start(using(kind))
	s.write(generate + "CREATE TABLE live (n INT)")
	for _, table := range []string{"loaded", "live"} {
		s.write("INSERT INTO %s VALUES (1), (1), (2); UPDATE %[1]s SET n = 3 LIMIT 1; DELETE FROM %[1]s WHERE n = 1", table)
		r.catchUp()
		assert.Equal(s, "1:3,3:2", s.target.Text(fmt.Sprintf("SELECT GROUP_CONCAT(my_row_id, ':', n ORDER BY my_row_id) FROM %s.%s", s.db, table)))
	}
}

func testConstraintWithoutIndex(s scene) {
	s.needs(s.fromMariaDB(), "a constraint that can outlive its index")
	s.both("CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO t VALUES (1, NULL), (2, 1)")
	options := s.options()
	s.write(`SET foreign_key_checks = 0; ALTER TABLE t RENAME COLUMN p TO q; ALTER TABLE t DROP PRIMARY KEY; REPLACE INTO t VALUES (3, 1); TRUNCATE t;
		INSERT INTO t VALUES (4, NULL)`)
	s.converges(s.run(s.T, options))
}
