package objects_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/objects"
)

func versionPairs() (pairs [][2]lab.Version) {
	if !lab.Full() {
		return [][2]lab.Version{{lab.MySQL57, lab.MySQL84}, {lab.MariaDB, lab.MySQL84}, {lab.MySQL84, lab.MariaDB}}
	}
	for _, from := range lab.AllVersions {
		for _, to := range lab.AllVersions {
			pairs = append(pairs, [2]lab.Version{from, to})
		}
	}
	return pairs
}

func TestBetweenVersions(t *testing.T) {
	t.Parallel()
	for _, versions := range versionPairs() {
		t.Run(fmt.Sprint(versions[0], " to ", versions[1]), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, versions[0], versions[1])
			p.run(t, "every kind of object arrives as the source has it", testEveryKind)
			p.run(t, "every spelling is understood", testSpellings)
			p.run(t, "the target's own defaults change no table", testTargetDefaults)
			p.run(t, "indexes are built afterwards", testIndexes)
			if !p.source.Info.IsMySQL(8, 0, 0) && p.target.Info.IsMySQL(8, 0, 0) {
				p.run(t, "utf8mb4 keeps its meaning in views and routines", testBareUTF8MB4)
			}
			if p.source.Version == lab.MariaDB {
				p.run(t, "what only MariaDB has", testMariaDBFeatures)
			} else if p.source.Version != lab.MySQL57 {
				p.run(t, "what only MySQL 8 has", testMySQL8Features)
			}
		})
	}
}

// anyParentKey lets a foreign key refer to an index that is not unique.
const anyParentKey = "SET @unused = 0 /*!80400 , restrict_fk_on_non_standard_key = OFF */;"

func (s *scene) createEveryKind() {
	s.on(s.source, anyParentKey+lab.ReadFile(s.t, "testdata/everywhere.sql"))
}

// createDefiner gives the target the account that defines the views. MySQL 8 does not show some of them without it.
func (s *scene) createDefiner() {
	s.target.Exec(s.named("CREATE USER DB@elsewhere; GRANT ALL ON DB.* TO DB@elsewhere"))
}

func testEveryKind(t *testing.T, s *scene) {
	s.createEveryKind()
	plan := s.copy()
	require.NoError(t, s.copier().Create(t.Context(), plan.Objects), "it can be repeated")
	s.createDefiner()
	assert.Empty(t, s.differences())
	assert.Empty(t, s.plan().Objects, "nothing is left to do")

	// These are beyond what `verify` sees.
	for _, end := range []*lab.Server{s.source, s.target} {
		s.on(end, "INSERT INTO unprintable (id, faces) VALUES (3, 6); INSERT INTO z_parent () VALUES (); INSERT INTO times (id, zero) VALUES (1, '2020-01-01')")
	}
	s.agree("SELECT CONCAT_WS(' ', HEX(face), HEX(faces), HEX(greeting), HEX(bytes), ratio * 1e0, below * 1e0, HEX(said)) FROM DB.unprintable WHERE id = 3")
	s.agree("SELECT id FROM DB.z_parent")
	s.agree("SELECT UNIX_TIMESTAMP(fixed) FROM DB.times")
	s.agree("SELECT CONCAT(DB.older(''), DB.`wÃ©stÃ©`(), `Ã©`) FROM DB.western")
	assert.Zero(t, s.target.Int(s.named("SELECT COUNT(*) FROM information_schema.events WHERE event_schema = 'DB' AND status = 'ENABLED'")))
}

// testSpellings takes the samples that `verify` is tested with.
func testSpellings(t *testing.T, s *scene) {
	script := "SET sql_mode = 'STRICT_ALL_TABLES';" + lab.ReadFile(t, "../../testdata/objects.sql")
	lines := func(name string) []string {
		return strings.Split(strings.TrimSpace(lab.ReadFile(t, "../../testdata/"+name)), "\n")
	}
	for i, expression := range lines("expressions.sql") {
		script += fmt.Sprintf("CREATE TABLE e%d (a INT, b INT, s VARCHAR(20), l VARCHAR(5) CHARSET latin1, d DATETIME, j JSON, e TEXT AS (%s));", i+1, expression)
	}
	for i, query := range lines("queries.sql") {
		script += fmt.Sprintf("CREATE VIEW v%d AS %s;", i+1, query)
	}
	s.on(s.source, script+"DO 0")
	s.copy()
	assert.Empty(t, s.differences())
}

func testBareUTF8MB4(t *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE t (s VARCHAR(9) CHARSET latin1);
		CREATE VIEW bare AS SELECT CONVERT(s USING utf8mb4) AS s FROM t;
		CREATE VIEW named AS SELECT CONVERT(s USING utf8mb4) COLLATE utf8mb4_general_ci AS s FROM t;
		CREATE FUNCTION declares() RETURNS CHAR(30) DETERMINISTIC BEGIN DECLARE x CHAR(9) CHARSET utf8mb4 DEFAULT ''; RETURN COLLATION(x); END;
		CREATE FUNCTION takes(x VARCHAR(9) CHARSET utf8mb4) RETURNS VARCHAR(30) CHARSET utf8mb4 DETERMINISTIC RETURN COLLATION(x)`)
	s.says(s.plan().Problems, "view DB.bare: it names utf8mb4 with no collation", "function DB.declares: it names utf8mb4 with no collation")

	s.on(s.source, `DROP VIEW bare; DROP FUNCTION declares;
		CREATE FUNCTION declares() RETURNS CHAR(30) DETERMINISTIC BEGIN DECLARE x CHAR(9) CHARSET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT ''; RETURN COLLATION(x); END`)
	s.copy()
	s.agree("SELECT CONCAT_WS(' ', DB.declares(), DB.takes(''), COLLATION(DB.takes('')), COLLATION((SELECT s FROM DB.named)))")
	assert.Empty(t, s.differences())

	for _, end := range []*lab.Server{s.source, s.target} {
		s.on(end, "CREATE VIEW later AS SELECT CONVERT(s USING utf8mb4) AS s FROM t")
	}
	assert.Contains(t, fmt.Sprint(s.differences()), "view DB.later: it names utf8mb4 with no collation")
}

func testTargetDefaults(t *testing.T, s *scene) {
	s.on(s.source, "SET explicit_defaults_for_timestamp = ON; CREATE TABLE t (at TIMESTAMP NOT NULL, s VARCHAR(9)) CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
	s.target.Exec("SET GLOBAL explicit_defaults_for_timestamp = OFF /*!80030 , GLOBAL sql_require_primary_key = ON, GLOBAL sql_generate_invisible_primary_key = ON */")
	defer s.target.Exec("SET @unused = 0 /*!80030 , GLOBAL sql_require_primary_key = OFF, GLOBAL sql_generate_invisible_primary_key = OFF */")
	s.target.Exec(s.named("CREATE DATABASE DB COLLATE latin1_bin"))
	s.copy()
	assert.Empty(t, s.differences())
}

func testIndexes(t *testing.T, s *scene) {
	s.on(s.source, anyParentKey+`
		CREATE TABLE t (id INT, n INT AUTO_INCREMENT, a INT, b INT, p INT, r INT, s VARCHAR(20), PRIMARY KEY (id), UNIQUE (a, b),
			KEY early (b), KEY counter (n), KEY referred (r), KEY to_parent (p), KEY one (a) COMMENT 'é', KEY two (s(5), b), FULLTEXT (s),
			FOREIGN KEY (p) REFERENCES t (id));
		CREATE TABLE child (r INT, KEY (r), x INT, KEY (x), FOREIGN KEY (r) REFERENCES t (r));
		CREATE TABLE computed (id INT PRIMARY KEY, a INT, b INT AS (a + 1) STORED, KEY (a))`)
	s.copy()
	to := s.copier().Target
	name := ddl.Name{Schema: s.database, Table: "t"}
	for _, other := range []string{"child", "computed"} {
		indexes, err := objects.PlainIndexes(t.Context(), to, ddl.Name{Schema: s.database, Table: other})
		require.NoError(t, err)
		assert.Empty(t, indexes, other)
	}
	indexes, err := objects.PlainIndexes(t.Context(), to, name)
	require.NoError(t, err)
	require.Len(t, indexes, 2)

	definition := func() string { return s.target.Rows("SHOW CREATE TABLE " + name.Quoted())[0].Text("create table") }
	before := definition()
	conn, err := to.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	for range 2 {
		require.NoError(t, objects.DropIndexes(t.Context(), conn, name, indexes))
	}
	assert.Equal(t, []string{"DB.t: the target lacks index one", "DB.t: the target lacks index two"}, s.differences())
	for range 2 {
		require.NoError(t, objects.BuildIndexes(t.Context(), conn, name, indexes))
	}
	assert.Equal(t, before, definition())
}

func testMariaDBFeatures(t *testing.T, s *scene) {
	s.on(s.source, `CREATE SEQUENCE q START WITH 5; CREATE TABLE a_numbered (id INT DEFAULT NEXTVAL(q)); CREATE TABLE ids (id UUID);
		CREATE TABLE long_key (body TEXT, UNIQUE (body)); CREATE TABLE versioned (id INT) WITH SYSTEM VERSIONING;
		SET sql_mode = ORACLE; CREATE PACKAGE p AS FUNCTION f RETURN INT; END; CREATE PACKAGE BODY p AS FUNCTION f RETURN INT AS BEGIN RETURN 1; END; END`)
	if s.target.Version != lab.MariaDB {
		s.says(s.plan().Problems, "DB.long_key: its unique key body is a hash", "table DB.a_numbered: ", "has the type UUID", "has a sequence",
			"has system versioning", "package DB.p: ", "package body DB.p: ")
		s.source.Exec(s.named("DROP DATABASE DB; CREATE DATABASE DB"))
	}
	if s.target.Version == lab.MySQL57 {
		return
	}
	s.on(s.source, `CREATE TABLE defaults (id INT PRIMARY KEY, body TEXT DEFAULT 'none', token CHAR(36) DEFAULT UUID(), twice INT DEFAULT (id * 2),
			small TEXT COMPRESSED, hidden INT INVISIBLE, KEY (twice) IGNORED, CHECK (id > 0)) ENGINE = Aria PAGE_CHECKSUM = 1;
		CREATE TABLE checked (n INT CHECK (n < 9), CHECK (n > 0))`)
	s.copy()
	assert.Empty(t, s.differences())
}

func testMySQL8Features(t *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE by_expression (n INT, KEY ((n + 1))); CREATE TABLE modern (s VARCHAR(9)) COLLATE utf8mb4_0900_ai_ci;
		CREATE TABLE modern_default (n INT) COLLATE utf8mb4_0900_ai_ci;
		SET sql_generate_invisible_primary_key = ON; CREATE TABLE hidden (n INT, KEY (n) INVISIBLE)`)
	if s.target.Version != lab.MySQL57 {
		s.on(s.source, `CREATE TABLE quoted (s TEXT DEFAULT ('it''s'), CHECK (s <> 'a\\b''c'))`)
	}
	plan := s.plan()
	switch s.target.Version {
	case lab.MySQL57:
		s.says(plan.Problems, "DB.modern: the target lacks the collation utf8mb4_0900_ai_ci of column s", "an index on an expression", "an invisible column")
		s.on(s.source, "DROP TABLE by_expression, modern, hidden")
	case lab.MariaDB:
		s.says(plan.Problems, "table DB.by_expression: mariadb 10.11")
		s.says(plan.Warnings, "gets its nearest, utf8mb4_uca1400_nopad_ai_ci")
		s.on(s.source, "DROP TABLE by_expression")
	}
	s.copy()
	for _, difference := range s.differences() {
		assert.True(t, s.target.Version == lab.MariaDB && strings.HasPrefix(difference, "DB.modern: column s has collation"), difference)
	}
}
