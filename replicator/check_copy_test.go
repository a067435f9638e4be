package replicator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestCheckForeseesACopy(t *testing.T) {
	scenes(t, map[string]func(scene){
		"all obstacles at once": testCopyObstacles,
		"wider rules":           testCheckOfWiderRules,
	})
}

// complaints returns each check that has not passed.
func (s scene) complaints(options replicator.Options) (all []string) {
	for _, check := range replicator.Check(patiently(s.T), options, s.source.Options()) {
		if check.Result != status.Passed {
			all = append(all, strings.ReplaceAll(check.What, s.db, "db"))
		}
	}
	return all
}

func testCopyObstacles(s scene) {
	s.write(`CREATE TABLE filled (id INT); CREATE TABLE fine (id INT); CREATE TABLE joined (id INT) ENGINE = MERGE;
		CREATE TRIGGER on_fine BEFORE INSERT ON fine FOR EACH ROW SET @a = 1`)
	s.on(s.target, "CREATE TABLE filled (id INT); INSERT INTO filled VALUES (1)")
	options := s.copyOptions(s.db)
	options.Writer = writer.SQL
	failed := failedChecks(s, options)
	assert.Contains(s, failed, "joined has the engine MRG_MYISAM")
	assert.Contains(s, failed, "the target has rows in "+s.db+".filled")

	r := s.run(s.T, options)
	assert.Contains(s, r.await(status.PipelineFailed).Error, "joined has the engine MRG_MYISAM")
	r.stop()
	assert.Len(s, s.target.Rows("SHOW TABLES IN "+s.db), 1, "neither has created anything")

	s.write("DROP TABLE joined")
	s.on(s.target, "DELETE FROM filled")
	require.Empty(s, s.complaints(options))
	s.converges(s.run(s.T, options))
}

func testCheckOfWiderRules(s scene) {
	s.write("CREATE TABLE a (id INT); CREATE TABLE b (id INT); CREATE TABLE joined (id INT) ENGINE = MERGE")
	options := s.copyOptions()
	options.Rules.Include = patterns(s.T, s.db+".a")
	r := s.run(s.T, options)
	r.catchUp()
	r.stop()

	options.Rules.Include = patterns(s.T, s.db+".a", s.db+".b")
	assert.Empty(s, s.complaints(options))
	options.Rules.Include = patterns(s.T, s.db+".*")
	assert.Contains(s, failedChecks(s, options), "joined has the engine MRG_MYISAM")
}

func TestCheckNamesTriggersOfATableThatAwaitsDDL(t *testing.T) {
	t.Parallel()
	s := newScene(t, startPair(t, lab.MariaDB, lab.MariaDB))
	s.both("CREATE TABLE t (id INT PRIMARY KEY); CREATE TRIGGER on_t BEFORE INSERT ON t FOR EACH ROW SET @a = 1")
	options := s.options()
	options.Writer = writer.SQL
	s.write("ALTER TABLE t ADD note TEXT")
	assert.Contains(t, failedChecks(s, options), "it has triggers on the target")
}
