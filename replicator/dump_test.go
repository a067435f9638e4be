package replicator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestDumps(t *testing.T) {
	trios(t, []lab.Version{lab.MySQL57, lab.MariaDB}, []trioTest{
		{"GTIDs alone", testDumpWithGTIDsAlone},
		{"GTIDs that were read last", testDumpWithLateGTIDs},
		{"positions that disagree", testDumpDisagrees},
		{"a dump of a replica", testDumpOfReplica},
		{"a dump that is deleted, or replaced", testDumpReplaced},
		{"mydumper", testMydumper},
	})
}

// mysqldump dumps the scene's database, and loads it into the target without its GTIDs.
func (s trio) mysqldump(from *lab.Server, flags ...string) string {
	args := append(append(from.ClientArgs(), flags...), "--single-transaction", "--databases", s.db)
	text, err := lab.Command(s.T, from.Version.Tool(s.T, "mysqldump"), args...).Output()
	require.NoError(s, err)
	s.target.Script(purgedLine.ReplaceAllString(string(text), ""))
	return string(text)
}

var purgedLine = regexp.MustCompile(`(?s)SET @@GLOBAL.GTID_PURGED=.*?;\n`)

func (s trio) withOffset() string {
	if s.source.Info.IsMySQL(8, 0, 26) {
		return "--source-data=2"
	}
	return "--master-data=2"
}

func (s trio) fromDump(text string) replicator.Options {
	options := s.options()
	options.Start = replicator.Start{Dump: lab.WriteFile(s.T, "dump.sql", text)}
	return options
}

func (s trio) onlyMySQL() {
	if s.source.Version == lab.MariaDB {
		s.Skip("MariaDB's dump works its GTIDs out from its offset")
	}
}

func testDumpWithGTIDsAlone(s trio) {
	s.onlyMySQL()
	s.insert(1)
	text := s.mysqldump(s.source)
	quiet := s.fromDump(text)
	r := s.run(s.T, quiet)
	r.catchUp()

	s.insert(1) // for all that the file says, this was during the dump
	s.converges(r)
	r.stop()
	busy := s.fromDump(text)
	require.NoError(s, os.Chtimes(busy.Start.Dump, time.Time{}, time.Now().Add(time.Second)))
	s.stopsAtEachStart(busy, "not known to be that of its data")
}

// From 5.7.36 on, mysqldump ends with the GTIDs of that moment. The lab's is older, so the line is moved here.
func testDumpWithLateGTIDs(s trio) {
	s.onlyMySQL()
	s.insert(1)
	text := purgedLine.ReplaceAllString(s.mysqldump(s.source, s.withOffset()), "")
	s.insert(3)
	late := strings.Replace(text, "-- Dump completed", fmt.Sprintf("SET @@GLOBAL.GTID_PURGED='%s';\n-- Dump completed", s.source.GTIDs()), 1)
	s.stopsAtEachStart(s.fromDump(regexp.MustCompile(`-- CHANGE .*`).ReplaceAllString(late, "")), "not known to be that of its data")
	s.converges(s.run(s.T, s.fromDump(late)))
}

func testDumpDisagrees(s trio) {
	s.insert(1)
	recorded := s.source.GTIDs().String()
	text := s.mysqldump(s.source, s.withOffset())
	s.insert(3)
	require.Contains(s, text, recorded)
	s.stopsAtEachStart(s.fromDump(strings.Replace(text, recorded, s.source.GTIDs().String(), 1)), "two positions disagree")
}

func testDumpOfReplica(s trio) {
	s.third.Exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
	s.third.Follow(s.source)
	s.insert(2)
	s.third.CatchUp(s.source)
	options := s.fromDump(s.mysqldump(s.third, s.withOffset()))
	s.insert(2)
	s.converges(s.run(s.T, options))
}

func testDumpReplaced(s trio) {
	s.insert(1)
	options := s.fromDump(s.mysqldump(s.source, s.withOffset()))
	s.applyThenStop(options, 1)
	require.NoError(s, os.Remove(options.Start.Dump))
	s.applyThenStop(options, 1)

	s.insert(2)
	require.NoError(s, os.WriteFile(options.Start.Dump, []byte(s.mysqldump(s.source, s.withOffset())), 0o600))
	s.stopsAtEachStart(options, "`start:` is now the dump dump.sql")
	_, err := replicator.ResetStopped(patiently(s.T), options)
	require.NoError(s, err)
	s.insert(1)
	s.converges(s.run(s.T, options))
}

// testMydumper writes the metadata as mydumper 0.10 does; package dump has files from the real program.
func testMydumper(s trio) {
	s.both("INSERT INTO t VALUES (1)")
	options, at := s.options(), s.source.BinlogFile()
	options.Start = replicator.Start{Dump: s.TempDir()}
	metadata := fmt.Sprintf("Started dump at: 2027-01-02 12:00:00\nSHOW MASTER STATUS:\n\tLog: %s\n\tPos: %d\n\tGTID:%s\n\n", at.Name, at.Offset, s.source.GTIDs())
	s.insert(2)
	require.NoError(s, os.WriteFile(filepath.Join(options.Start.Dump, "metadata.partial"), []byte(metadata), 0o600))
	r := s.run(s.T, options)
	assert.Contains(s, r.await(status.PipelineFailed).Error, "not a complete dump")

	metadata += "Finished dump at: 2027-01-02 12:00:01\n"
	require.NoError(s, os.WriteFile(filepath.Join(options.Start.Dump, "metadata"), []byte(metadata), 0o600))
	require.NoError(s, r.Resume())
	s.converges(r)
}
