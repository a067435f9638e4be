package dump

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	first, second = "11111111-1111-1111-1111-111111111111:1-5", "22222222-2222-2222-2222-222222222222:7"

	mysql8 = "-- MySQL dump 10.13\nSET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '" + first + ",\n" + second + "';\n" +
		"-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='binlog.000002', SOURCE_LOG_POS=197;\n-- Dump completed on 2027\n"
	mariaDB = "-- MariaDB dump 10.19\n-- CHANGE MASTER TO MASTER_LOG_FILE='binlog.000002', MASTER_LOG_POS=197;\n" +
		"-- SET GLOBAL gtid_slave_pos='0-1-5';\n-- Dump completed\n"
)

func TestRead(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(mysql8))
	require.NoError(t, zipper.Close())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(mysql8)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain": mysql8, "gzip": zipped.String(), "UTF-16": wide, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(mysql8, "\n", "\r\n"),
		"after a long line": "INSERT INTO t VALUES ('" + strings.Repeat("SET @@GLOBAL.GTID_PURGED='x' ", 1<<17) + "');\n" + mysql8,
		"MariaDB":           mariaDB,
	} {
		p, err := Read(strings.NewReader(text))
		require.NoError(t, err, name)
		want := map[bool]string{false: first + "," + second, true: "0-1-5"}[name == "MariaDB"]
		assert.Equal(t, []any{true, want, "binlog.000002", uint64(197)}, []any{p.HasGTIDs, p.GTIDs.String(), p.File.Name, p.File.Offset}, name)
	}
}

func TestReadRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "records no position",
		"CREATE TABLE t (n INT);\n":      "--source-data",
		mysql8[:len(mysql8)-30]:          "incomplete",
		strings.Split(mysql8, second)[0]: "no end",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(mysql8)
	f.Add(mariaDB)
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Read(strings.NewReader(text)); err == nil {
			assert.True(t, p.HasGTIDs || !p.File.IsZero())
		}
	})
}
