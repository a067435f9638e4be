package objects_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
)

func TestPlans(t *testing.T) {
	t.Parallel()
	for _, version := range lab.Versions(lab.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, version, version)
			p.run(t, "routes and merged shards", testRoutes)
			p.run(t, "shards that fit no one table", testUnequalShards)
			p.run(t, "what depends on something that is left out", testLeftOut)
			p.run(t, "what the target has already", testPresent)
			p.run(t, "the grants that it names are enough", testGrants)
			p.run(t, "triggers wait for the cut-over", testWaitingTriggers)
			p.run(t, "one table is planned again", testReplacing)
			p.run(t, "a crash at any object", testCrash)
		})
	}
}

func testRoutes(t *testing.T, s *scene) {
	s.on(s.source, `CREATE DATABASE DB_1; CREATE DATABASE DB_2; CREATE DATABASE DB_old COLLATE latin1_bin;
		CREATE TABLE DB_1.orders (id INT PRIMARY KEY, code INT, state ENUM('a'), UNIQUE (code), KEY (state));
		CREATE TABLE DB_2.orders (id BIGINT PRIMARY KEY, code INT, state ENUM('a'), note TEXT, UNIQUE (code));
		CREATE TABLE DB_1._orders_new LIKE DB_1.orders;
		CREATE TABLE DB_old.parent (id INT PRIMARY KEY); CREATE TABLE DB_old.child (p INT, FOREIGN KEY (p) REFERENCES DB_old.parent (id));
		CREATE VIEW of_routed AS SELECT * FROM DB_old.parent; CREATE VIEW of_that AS SELECT * FROM of_routed;
		CREATE TABLE secret (id INT); CREATE TRIGGER on_secret BEFORE INSERT ON secret FOR EACH ROW SET @a = 1`)
	s.rules.Exclude = []rules.Pattern{s.pattern("DB.secret")}
	s.route("DB_?.orders", "DB_all.orders")
	s.route("DB_old.*", "DB_new.*")
	plan := s.copy()
	s.says(plan.Warnings, "DB_1._orders_new: it is not replicated, because it is named like an online schema change's copy of DB_1.orders",
		"view DB.of_routed is not copied", "view DB.of_that is not copied")
	var tables []string
	for _, table := range plan.Tables {
		tables = append(tables, strings.ReplaceAll(fmt.Sprint(table.Sources, table.To), s.database, "DB"))
	}
	assert.Equal(t, []string{"[DB_1.orders DB_2.orders] DB_all.orders", "[DB_old.child] DB_new.child", "[DB_old.parent] DB_new.parent"}, tables)
	assert.Equal(t, []string{"DB_1._orders_new: the target has no such table"}, s.differences(), "a pipeline leaves out the working table of a shard")
}

func testUnequalShards(t *testing.T, s *scene) {
	s.on(s.source, "CREATE TABLE t_1 (id INT PRIMARY KEY, a INT); CREATE TABLE t_2 (id INT PRIMARY KEY, b INT)")
	s.route("DB.t_*", "DB.t")
	s.says(s.plan().Problems, "table DB.t: no shard has columns that can hold the rows of all the others")

	s.on(s.target, "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)")
	assert.True(t, s.copy().Tables[0].Kept)
}

func testLeftOut(_ *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES parent (id));
		CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1; CREATE VIEW calls AS SELECT f() AS n;
		CREATE TABLE t (a INT, b INT); CREATE VIEW broken AS SELECT b FROM t; ALTER TABLE t DROP b;
		CREATE TABLE joined (a INT) ENGINE = MERGE`)
	for i, name := range []string{"child", "calls", "t", "broken", "joined"} {
		s.rules.Include = append(s.rules.Include[:i], s.pattern("DB."+name))
	}
	s.says(s.plan().Problems, "table DB.joined has the engine MRG_MYISAM", "table DB.child: its foreign key refers to DB.parent, which the rules leave out",
		"view DB.calls calls the function DB.f, which the rules leave out", "view DB.broken is broken on the source")
}

func testPresent(t *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE collated (s VARCHAR(9)); CREATE TABLE filled (id INT); CREATE TABLE indexed (id INT); CREATE TABLE taken (id INT);
		CREATE TABLE narrow (id BIGINT); CREATE TABLE old_engine (id INT); CREATE VIEW v AS SELECT 1 AS n`)
	s.on(s.target, `CREATE TABLE collated (s VARCHAR(9) COLLATE utf8mb4_bin); CREATE TABLE filled (id INT); INSERT INTO filled VALUES (1);
		CREATE TABLE indexed (id INT, KEY (id)); CREATE VIEW taken AS SELECT 1 AS id; CREATE VIEW v AS SELECT 2 AS n;
		CREATE TABLE narrow (id INT); CREATE TABLE old_engine (id INT) ENGINE = MyISAM`)
	plan := s.plan()
	s.says(plan.Problems, "DB.taken is a view on the target", "DB.collated is on the target already, and column s has collation",
		"DB.narrow is on the target already, and column id is bigint", "DB.old_engine is on the target already, and its engine on the target, MyISAM",
		"view DB.v is on the target already, and it has another definition")
	s.says(plan.Warnings, "DB.indexed is on the target already, and only the target has index id")

	tables := []ddl.Name{{Schema: s.database, Table: "missing"}, {Schema: s.database, Table: "indexed"}}
	require.NoError(t, s.copier().CheckEmpty(t.Context(), tables))
	err := s.copier().CheckEmpty(t.Context(), append(tables, ddl.Name{Schema: s.database, Table: "filled"}))
	assert.ErrorContains(t, err, s.named("the target has rows in DB.filled;"))
}

// advice matches a statement that a problem tells the operator to run.
var advice = regexp.MustCompile(`on the (source|target): (GRANT .*)|(SET GLOBAL .* = ON)`)

// testGrants starts with accounts that can hardly do anything, and follows only the plan's own advice.
func testGrants(t *testing.T, s *scene) {
	s.createEveryKind()
	s.rules.Include = []rules.Pattern{s.pattern("DB.*")}
	s.from = s.account(s.source, "SELECT ON DB.*")
	s.to = s.account(s.target)
	defer s.target.Exec("SET GLOBAL log_bin_trust_function_creators = OFF")
	for round := range 4 {
		problems := s.plan().Problems
		require.True(t, round > 0 || len(problems) > 0)
		for _, problem := range problems {
			parts := advice.FindStringSubmatch(problem.Fix)
			require.NotNil(t, parts, problem.Error())
			end := map[bool]*lab.Server{true: s.source, false: s.target}[parts[1] == "source"]
			end.Exec(parts[2] + parts[3])
		}
	}
	s.copy()
	s.from, s.to = s.source.Options(), s.target.Options()
	s.createDefiner()
	assert.Empty(t, s.differences())
}

func testWaitingTriggers(t *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE t (id INT); CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET @a = 1;
		CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW PRECEDES a SET @b = 1`)
	s.to = s.account(s.target, "ALL ON DB.*")
	copier := s.copier()
	copier.NoTriggers = true
	plan, err := copier.Plan(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, plan.Err())
	s.says(plan.Warnings, "may not name its definer", "the target has a binlog")
	require.NoError(t, copier.Create(t.Context(), plan.Objects))
	_, err = copier.CreateTriggers(t.Context())
	require.ErrorContains(t, err, "may not name its definer")

	s.to = s.target.Options()
	for _, want := range [][]ddl.Name{{{Schema: s.database, Table: "b"}, {Schema: s.database, Table: "a"}}, nil} {
		created, err := s.copier().CreateTriggers(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, created)
	}
	assert.Empty(t, s.differences())
}

func testReplacing(t *testing.T, s *scene) {
	s.on(s.source, `CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9)); CREATE TRIGGER on_t BEFORE INSERT ON t FOR EACH ROW SET @a = 1;
		CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES t (id)); CREATE VIEW v AS SELECT id FROM t`)
	s.copy()
	s.on(s.source, "ALTER TABLE t MODIFY s VARCHAR(9) COLLATE utf8mb4_bin")
	copier := s.copier()
	copier.Replaces = true
	plan, err := copier.Plan(t.Context(), func(o ddl.Object) bool { return o.Table == "t" })
	require.NoError(t, err)
	require.NoError(t, plan.Err())
	require.Len(t, plan.Objects, 2)
	for range 2 {
		require.NoError(t, copier.Drop(t.Context(), []ddl.Object{plan.Objects[0].Object, plan.Objects[1].Object}))
	}
	require.NoError(t, copier.Create(t.Context(), plan.Objects))
	assert.Empty(t, s.differences())
}

// testCrash ends Create at each view and program in turn, by spoiling that one's last statement.
func testCrash(t *testing.T, s *scene) {
	s.createEveryKind()
	plan := s.plan()
	copier := s.copier()
	for i, o := range plan.Objects {
		if o.Type == ddl.DatabaseObject || o.Type == ddl.TableObject {
			continue
		}
		spoiled := append([]objects.Object(nil), plan.Objects...)
		spoiled[i].Text = []byte("CREATE nonsense")
		require.ErrorContains(t, copier.Create(t.Context(), spoiled), "the target refused to create "+strings.ToLower(string(o.Type)))
	}
	require.NoError(t, copier.Create(t.Context(), plan.Objects))
	s.createDefiner()
	assert.Empty(t, s.differences())
}
