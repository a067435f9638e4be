package replicator_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/replicator"
)

func TestTargetRestoredWhileNothingRuns(t *testing.T) {
	scenes(t, map[string]func(scene){
		"with its checkpoint":                testRestoredWhole,
		"without the database truelag":       testRestoredWithoutCheckpoint,
		"without it, and with a new start":   testRestoredWithNewStart,
		"without it, and the note is broken": testRestoredWithBrokenNote,
		"only its tables":                    testRestoredTablesOnly,
	})
}

// runOnce returns the options of a pipeline that has applied one row to a table without a key, and has ended.
func (s scene) runOnce() replicator.Options {
	s.both("CREATE TABLE t (n INT)")
	options := s.options()
	options.StorageDir = filepath.Join(s.TempDir(), "pipelines")
	s.applyThenStop(options, 1)
	return options
}

func testRestoredWhole(s scene) {
	options := s.runOnce()
	s.target.Backup()
	s.applyThenStop(options, 2)
	s.target.Restore()
	require.EqualValues(s, 1, s.count("t"))
	s.converges(s.run(s.T, options))
}

func testRestoredWithoutCheckpoint(s scene) {
	options := s.runOnce()
	s.target.Exec("DROP DATABASE truelag")
	s.stopsAtEachStart(options, "its checkpoint has gone")
	assert.EqualValues(s, 1, s.count("t"))

	s.on(s.target, "DELETE FROM t")
	_, err := replicator.ResetStopped(s.Context(), options)
	require.NoError(s, err)
	s.converges(s.run(s.T, options))
}

func testRestoredWithNewStart(s scene) {
	options := s.runOnce()
	s.target.Exec("DROP DATABASE truelag")
	options.Start = s.options().Start
	s.insert(2)
	s.converges(s.run(s.T, options))
}

func testRestoredWithBrokenNote(s scene) {
	options := s.runOnce()
	s.target.Exec("DROP DATABASE truelag")
	notes, err := filepath.Glob(filepath.Join(options.StorageDir, "*"))
	require.NoError(s, err)
	require.Len(s, notes, 1)
	require.NoError(s, os.Truncate(notes[0], 3))
	s.run(s.T, options).fails("its checkpoint has gone")
}

// Nothing but the rows shows this restore, so it takes verify to find it.
func testRestoredTablesOnly(s scene) {
	options := s.runOnce()
	s.ownDatabase(&options)
	s.on(s.target, "DROP TABLE t; CREATE TABLE t (n INT)")
	r := s.run(s.T, options)
	r.catchUp()
	assert.NotEmpty(s, s.differences(r))
}
