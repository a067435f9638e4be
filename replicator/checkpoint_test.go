package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// TestLongGTIDSet has a source that has had many UUIDs. The table has no key, so a transaction applied twice would show.
func TestLongGTIDSet(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MySQL84, lab.MySQL84), t, "d"}
	options := s.options()
	s.source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT)")
	for round := range 3 {
		r := s.run(t, options)
		for i := range 25 {
			s.write("SET gtid_next = '%08d-0000-0000-0000-000000000000:1'; INSERT INTO t VALUES (1); SET gtid_next = 'AUTOMATIC'", round*25+i+1)
			r.catchUp()
			require.LessOrEqual(t, s.target.Int("SELECT LENGTH(gtids) FROM truelag.checkpoint"), int64(512))
		}
		s.converges(r)
		r.stop()
	}

	s.target.Exec("DELETE FROM truelag.settled")
	r := s.run(t, options)
	assert.Contains(t, r.await(status.PipelineFailed).Error, "truelag.settled")
	r.stop()

	// A new start owes nothing to what the last checkpoint has left.
	s.target.Exec("INSERT INTO truelag.settled VALUES (?, ?); DROP DATABASE d", options.Name, s.source.GTIDs().String())
	_, err := replicator.ResetStopped(patiently(t), options)
	require.NoError(t, err)
	s.converges(s.run(t, options))
}

// TestStoredFormats opens tables as they are on disk today. A later release must keep this passing as it stands.
func TestStoredFormats(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MySQL84, lab.MySQL84), t, "d"}
	s.source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT)")
	s.target.Exec(`CREATE DATABASE d; CREATE TABLE d.t (n INT); CREATE DATABASE truelag;
		CREATE TABLE truelag.checkpoint (pipeline VARBINARY(255) PRIMARY KEY, format INT NOT NULL, lineage VARCHAR(32) NOT NULL,
			owner BIGINT UNSIGNED NOT NULL, commits BIGINT UNSIGNED NOT NULL, flavor VARCHAR(16) NOT NULL, gtids MEDIUMTEXT, server VARCHAR(64) NOT NULL,
			file VARBINARY(512) NOT NULL, file_offset BIGINT UNSIGNED NOT NULL, intent MEDIUMBLOB) CHARSET=ascii`)
	stored := func(format int, gtids string) *running {
		options := s.options()
		s.write("INSERT INTO t VALUES (%d)", format)
		s.target.Exec("INSERT INTO truelag.checkpoint VALUES (?, ?, 'L', 7, 9, 'mysql', ?, '', '', 0, NULL)", options.Name, format, gtids)
		if format == 2 {
			s.target.Exec("INSERT INTO truelag.settled VALUES (?, ?)", options.Name, s.source.Info.UUID+":1-2")
		}
		return s.run(t, options)
	}
	for i, gtids := range []string{":1-2", ":3"} {
		r := stored(i+1, s.source.Info.UUID+gtids)
		s.converges(r)
		r.stop()
	}
	assert.Contains(t, stored(3, "").await(status.PipelineFailed).Error, "format 3")
	assert.Contains(t, stored(5, "").await(status.PipelineFailed).Error, "knows none past 4")
}
