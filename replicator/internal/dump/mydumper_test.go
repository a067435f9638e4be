package dump

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The directories in testdata hold what mydumper 0.10 wrote.
func TestReadMydumperDirectory(t *testing.T) {
	for path, want := range map[string][]string{
		"mydumper-0.10-mysql":            {"binlog.000001:907", "00000001-0000-0000-0000-000000000000:1,237b0cba-06aa-11f2-aa4c-02fc00000001:1-3"},
		"mydumper-0.10-mariadb":          {"binlog.000001:787", "0-8-3"},
		"mydumper-0.10-mariadb/metadata": {"binlog.000001:787", "0-8-3"},
	} {
		p, err := ReadFile(filepath.Join("testdata", path))
		require.NoError(t, err)
		assert.Equal(t, want, []string{p.File.String(), p.GTIDs.String()})
	}
}

const (
	started, finished = "# Started dump at: 2027-01-02 12:00:00\n", "# Finished dump at: 2027-01-02 12:00:09\n"

	oldForm = "Started dump at: 2027-01-02 12:00:00\nSHOW MASTER STATUS:\n\tLog: binlog.000002\n\tPos: 197\n\tGTID:" + first + ",\n" + second + "\n\n" +
		"SHOW SLAVE STATUS:\n\tHost: up\n\tLog: up.000009\n\tPos: 9\n\tGTID:" + first + "\n\nFinished dump at: 2027-01-02 12:00:09\n"
	masterForm = started + "[master]\n# Channel_Name = '' # a note\nFile = binlog.000002\nPosition = 197\nExecuted_Gtid_Set = " + first + "," + second + "\n\n" +
		"[replication]\nFile = up.000009\nPosition = 9\n\n[`shop`.`file`]\nrows = 3\n" + finished
	sourceForm = started + "[config]\nquote-character = BACKTICK\n\n[source]\n#SOURCE_HOST = \"db\"\n#SOURCE_PORT = \n" +
		"executed_gtid_set = \"" + first + "," + second + "\"\n#SOURCE_LOG_FILE = \"binlog.000002\"\n# SOURCE_LOG_POS = 197\n" + finished
)

func TestReadMetadata(t *testing.T) {
	for name, text := range map[string]string{
		"old": oldForm, "[master]": masterForm, "[source]": sourceForm, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(oldForm, "\n", "\r\n"),
	} {
		p, err := Read(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, []any{true, first + "," + second, "binlog.000002:197"}, []any{p.HasGTIDs, p.GTIDs.String(), p.File.String()}, name)
	}
	p, err := Read(strings.NewReader(strings.Replace(oldForm, first+",\n"+second, "(null)", 1)))
	require.NoError(t, err)
	assert.False(t, p.HasGTIDs)
}

func TestReadMetadataRefuses(t *testing.T) {
	for text, want := range map[string]string{
		strings.TrimSuffix(masterForm, finished):                 "incomplete",
		started + "[source]\n# Channel_Name = ''\n" + finished:   "records no position",
		strings.Replace(oldForm, "SHOW MASTER", "SHOW SLAVE", 1): "records no position",
		strings.Replace(masterForm, "= 197", "= x", 1):           "not a number",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestGTIDsThatWereReadLastAreLoose(t *testing.T) {
	for text, loose := range map[string]bool{
		mysql8:                               false,
		"CREATE TABLE t (n INT);\n" + mysql8: true,
		strings.Replace(mysql8, "10.13", "10.13  Distrib 5.7.35, for Linux", 1): false,
		strings.Replace(mysql8, "10.13", "10.13  Distrib 5.7.44, for Linux", 1): true,
		"CREATE TABLE t (n INT);\n" + mariaDB:                                   false,
	} {
		p, err := Read(strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, loose, p.Loose, text)
	}
}

func TestDumpsInOneFileMustAgree(t *testing.T) {
	_, err := Read(strings.NewReader(mysql8 + mysql8))
	require.NoError(t, err)
	for _, other := range []string{strings.Replace(mysql8, "197", "198", 1), strings.Replace(mysql8, ":7", ":8", 1)} {
		_, err = Read(strings.NewReader(mysql8 + other))
		assert.ErrorIs(t, err, errSeveral)
	}
	_, err = Read(strings.NewReader(mysql8 + "-- MySQL dump 10.13\n"))
	assert.ErrorContains(t, err, "incomplete")
}

func TestStamp(t *testing.T) {
	path, rows := filepath.Join(t.TempDir(), "dump.sql"), strings.Repeat("INSERT INTO t VALUES (1);\n", 10_000)
	stamp := func(text string) uint64 {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		n, err := Stamp(path)
		require.NoError(t, err)
		return n
	}
	original := stamp("a" + rows + "z")
	assert.Equal(t, original, stamp("a"+rows+"z"))
	for _, other := range []string{"b" + rows + "z", "a" + rows + "y", "a" + rows + rows + "z"} {
		assert.NotEqual(t, original, stamp(other))
	}
	assert.Zero(t, stamp(""))
}

func FuzzParseMetadata(f *testing.F) {
	for _, text := range []string{oldForm, masterForm, sourceForm} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parseMetadata(text); err == nil {
			assert.False(t, p.File.IsZero())
		}
	})
}
