package replicator_test

import (
	"fmt"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestEverydayOperation(t *testing.T) {
	scenes(t, map[string]func(scene){
		"an altered event has the source's definer": testAlteredEventDefiner,
		"a grant on some columns is named":          testColumnGrant,
		"wait says why the pipeline retries":        testWaitSaysWhy,
	})
}

// ALTER EVENT makes whoever runs it the definer. On the target that must not be the pipeline's own account.
func testAlteredEventDefiner(s scene) {
	owner := s.db + "@'127.0.0.1'"
	s.both(fmt.Sprintf("CREATE USER %s; GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION", owner))
	options := s.options()
	options.Target.User = s.db
	r := s.run(s.T, options)
	const definers = "SELECT GROUP_CONCAT(event_name, ' ', definer) FROM information_schema.events WHERE event_schema = ?"
	for _, alter := range []string{
		"ALTER EVENT e DISABLE",
		"ALTER EVENT e ENABLE",
		"ALTER DEFINER = CURRENT_USER EVENT e COMMENT 'x'",
		"ALTER DEFINER = CURRENT_USER() EVENT e DO SELECT CURRENT_USER()",
		"ALTER DEFINER = other@localhost EVENT e ON SCHEDULE EVERY 2 YEAR",
		"ALTER EVENT e RENAME TO f",
	} {
		s.write("DROP EVENT IF EXISTS e; CREATE DEFINER = first@localhost EVENT e ON SCHEDULE EVERY 1 YEAR DO DO 1; %s", alter)
		r.catchUp()
		assert.Equal(s, s.source.Text(definers, s.db), s.target.Text(definers, s.db), alter)
	}
}

func testColumnGrant(s scene) {
	account := s.db + "@'127.0.0.1'"
	s.both("CREATE TABLE t (id INT PRIMARY KEY, hidden INT, n INT)")
	s.write("CREATE USER %s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT (id, n) ON t TO %[1]s", account)
	options, source := s.options(), s.source.Options()
	source.User = s.db
	s.write("INSERT INTO t VALUES (1, 2, 3)")
	r := runFrom(s.T, source, options)
	assert.Contains(s, r.await(status.PipelineFailed).Error, "on the source run GRANT SELECT ON `"+s.db+"`.*")
	r.stop()

	s.source.ExecUnlogged(fmt.Sprintf("GRANT SELECT ON %s.* TO %s", s.db, account))
	runFrom(s.T, source, options)
	lab.Wait(s.T, "the row to arrive", func() bool { return s.count("t") == 1 })
	s.same(s.T, s.db)
}

func testWaitSaysWhy(s scene) {
	options := s.options()
	options.Target.User = "nobody"
	r := s.run(s.T, options)
	lab.Wait(s.T, "the login to be refused", func() bool { return r.Stats().Error != "" })
	require.ErrorContains(s, waitBriefly(s.T, r), "check the pipeline's user and password")
}

// MySQL lets a grouped query name the columns that depend on the key. MariaDB does not, under ONLY_FULL_GROUP_BY.
func TestGroupedViewReachesMariaDB(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL84, lab.MariaDB)
	r := p.run(t, p.options())
	p.source.Exec(`CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, n INT); INSERT INTO d.t VALUES (1, 7);
		CREATE VIEW d.v AS SELECT id, n, COUNT(*) AS c FROM d.t GROUP BY id`)
	r.catchUp()
	assert.EqualValues(t, 7, p.target.Int("SELECT n FROM d.v"))
}

// undecided is a topology in which more than one server could be the origin.
type undecided struct{}

func (undecided) Source() (server.Options, bool) { return server.Options{}, false }
func (undecided) ServerIDs() []uint32            { return nil }

func TestUnknownSourceNamesTheWayOut(t *testing.T) {
	_, err := replicator.New(replicator.Options{Name: "p"}, undecided{}, zerolog.Nop()).Wait(t.Context())
	assert.ErrorContains(t, err, "name the server with the pipeline's key `source`")
}
