package replicator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// testServerDefaults gives new sessions on both servers settings that change what a query returns or stores.
func testServerDefaults(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, text VARCHAR(9)); CREATE TABLE `é?` LIKE t")
	options := s.options()
	options.Target, options.Writer = s.target.TableAccount(), writer.SQL // init_connect spares an administrator
	options.Rules.Include = patterns(s.T, s.db+".*")
	s.write("INSERT INTO t VALUES (1, 2, 3, 'é'); INSERT INTO `é?` SELECT * FROM t")
	for _, setting := range []string{"init_connect = 'SET NAMES latin1'", "sql_select_limit = 2", "max_join_size = 1", "completion_type = 'RELEASE'"} {
		name := strings.Fields(setting)[0]
		s.Run(name, func(t *testing.T) {
			s.on(s.target, "DELETE FROM t; DELETE FROM `é?`")
			for _, server := range []*lab.Server{s.source, s.target} {
				session := server.Session()
				session.Exec("SET GLOBAL " + setting)
				t.Cleanup(func() { session.Exec("SET GLOBAL " + name + " = DEFAULT"); session.Close() })
			}
			options.Name += "x"
			r := s.run(t, options)
			r.catchUp()
			assert.Empty(t, scene{s.pair, t, s.db}.differences(r))
			assert.Zero(t, r.Stats().Totals.Retries["target"])
		})
		s.same(s.T, s.db)
	}
}

// TestLowerCaseTarget has a target that keeps all names in lower case.
func TestLowerCaseTarget(t *testing.T) {
	t.Parallel()
	s := scene{pair{lab.Start(t, lab.MariaDB), lab.Start(t, lab.MariaDB, "--lower-case-table-names=1")}, t, "Shop"}
	r := s.start(func(o *replicator.Options) { o.Rules.Include = patterns(t, "Shop.Orders") })
	s.source.Exec("CREATE DATABASE Shop; CREATE TABLE Shop.Orders (n INT); INSERT INTO Shop.Orders VALUES (1)")
	r.catchUp()
	assert.EqualValues(t, 1, s.count("orders"))
	s.on(s.target, "CREATE TABLE own (n INT)")
	s.source.Exec("DROP DATABASE Shop")
	r.catchUp()
	assert.Equal(t, "own", s.target.Text("SELECT IFNULL(GROUP_CONCAT(table_name), '') FROM information_schema.tables WHERE table_schema = 'shop'"))
}

// testGeneratedKey has a target that would add a column of its own, in front, to a table without a key.
func testGeneratedKey(s scene) {
	if !s.target.Info.IsMySQL(8, 0, 30) {
		return
	}
	s.target.Exec("SET GLOBAL sql_generate_invisible_primary_key = ON")
	defer s.target.Exec("SET GLOBAL sql_generate_invisible_primary_key = OFF")
	r := s.start()
	s.write("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
	s.converges(r)
}
