package replicator_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

// TestWhatAnOlderBuildStored goes on from the files in testdata/stored. The source has purged all that they hold,
// so the rows 3 and 4 can only come from the stored relay log.
func TestWhatAnOlderBuildStored(t *testing.T) {
	t.Parallel()
	for version, names := range map[lab.Version][]string{lab.MySQL84: {"mysql-format-1", "mysql-format-2"}, lab.MariaDB: {"mariadb-format-1"}} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, version, version)
			for _, name := range names {
				t.Run(name, func(t *testing.T) { testStored(scene{p, t, "old"}, name) })
			}
		})
	}
}

func testStored(s scene, name string) {
	stored := filepath.Join("testdata", "stored", name)
	options := replicator.Options{Name: name, Target: s.target.Options(), Start: replicator.Start{ByGTID: true}, Relay: replicator.Relay{Dir: s.TempDir()}}
	require.NoError(s, os.CopyFS(options.Relay.Dir, os.DirFS(filepath.Join(stored, "relay"))))
	s.target.Exec("DROP DATABASE IF EXISTS truelag; DROP DATABASE IF EXISTS old")
	s.target.Script(lab.ReadFile(s.T, filepath.Join(stored, "target.sql")))

	s.source.Exec("DROP DATABASE IF EXISTS old; CREATE DATABASE old")
	s.write("CREATE TABLE t (n INT, m INT); INSERT INTO t VALUES (1, NULL), (2, NULL), (3, NULL), (4, 4)")
	s.resetSource()
	purged := "gtid_purged"
	if s.source.Version == lab.MariaDB {
		purged = "gtid_binlog_state"
	}
	s.source.Exec("SET GLOBAL "+purged+" = ?", strings.TrimSpace(lab.ReadFile(s.T, filepath.Join(stored, "source.gtids"))))

	for range 2 {
		r := s.run(s.T, options)
		s.write("INSERT INTO t VALUES (5, 5)")
		_, err := r.Wait(patiently(s.T))
		require.NoError(s, err)
		r.stop()
		require.Equal(s, rows(s, s.source, "old", "t", true), rows(s, s.target, "old", "t", true))
	}
	assert.EqualValues(s, 3, s.target.Int("SELECT format FROM truelag.checkpoint"))

	// From now on it is guarded like any other.
	s.target.Exec("DELETE FROM truelag.checkpoint")
	s.stopsAtEachStart(options, "checkpoint has gone")
}
