package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

func TestSafeModeAcrossAFailover(t *testing.T) {
	trios(t, []lab.Version{lab.MySQL84, lab.MariaDB}, []trioTest{
		{"the new source has the whole overlap", testOverlapSurvives},
		{"the new source has lost the overlap's end", testOverlapEndLost},
	})
}

// stopInOverlap returns the options of a pipeline that has applied row 1 of the table k, and whose overlap ends after row 2.
// The third server has followed the source up to row 1.
func (s trio) stopInOverlap() replicator.Options {
	s.third.Follow(s.source)
	s.write("CREATE TABLE k (id INT PRIMARY KEY, v INT); CREATE TABLE late LIKE k")
	s.on(s.target, "CREATE TABLE k (id INT PRIMARY KEY, v INT)")
	options := s.safeModeOptions(replicator.AutoWriter)
	s.write("INSERT INTO k VALUES (1, 1); INSERT INTO late VALUES (1, 1)")
	s.third.CatchUp(s.source)
	s.third.Replica("STOP REPLICA")
	s.write("INSERT INTO k VALUES (2, 2)")
	r := s.run(s.T, options)
	r.fails("late")
	r.stop()
	s.on(s.target, "CREATE TABLE late LIKE k; INSERT INTO k VALUES (2, 2)")
	return options
}

func testOverlapSurvives(s trio) {
	options := s.stopInOverlap()
	s.third.Replica("START REPLICA")
	s.third.CatchUp(s.source)
	s.third.Replica("STOP REPLICA")
	r := pair{s.third, s.target}.run(s.T, options)
	r.catchUp()

	s.on(s.target, "INSERT INTO k VALUES (3, 0)")
	s.on(s.third, "INSERT INTO k VALUES (3, 3)")
	r.fails("1062")
}

func testOverlapEndLost(s trio) {
	options := s.stopInOverlap()
	s.third.Replica("RESET REPLICA ALL")
	s.on(s.target, "INSERT INTO k VALUES (3, 0)")
	s.on(s.third, "INSERT INTO k VALUES (3, 3)")
	failedOver := pair{s.third, s.target}
	r := failedOver.run(s.T, options)
	_, err := r.Wait(patiently(s.T))
	require.ErrorContains(s, err, "the source lacks transactions that lie in safe mode's overlap")
	r.fails("run once with safe_mode off")
	assert.EqualValues(s, 0, s.target.Int("SELECT v FROM "+s.db+".k WHERE id = 3"))
	r.stop()

	s.on(s.target, "DELETE FROM k WHERE id > 1")
	options.SafeMode = false
	failedOver.run(s.T, options).catchUp()
	failedOver.same(s, s.db)
}
