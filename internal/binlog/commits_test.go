package binlog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

func scanCommits(data []byte) ([]reading.Commit, error) {
	file, err := NewFile(bytes.NewReader(data))
	var scanner CommitScanner
	for err == nil {
		var event []byte
		event, err = file.Next()
		if err == nil {
			err = scanner.Add(event)
		}
	}
	if errors.Is(err, io.EOF) {
		return scanner.Commits, nil
	}
	return scanner.Commits, err
}

func realLogs(t testing.TB) (logs [][]byte) {
	for _, name := range []string{"mysql.binlog", "mysql-checksums.binlog", "mariadb.binlog"} {
		data, err := os.ReadFile(filepath.Join("../inspect/testdata", name))
		require.NoError(t, err)
		logs = append(logs, data)
	}
	return logs
}

func TestTheCommitScannerAgreesWithTheReader(t *testing.T) {
	for _, data := range realLogs(t) {
		var want []*Transaction
		require.NoError(t, readLog(data, func(tx *Transaction) { want = append(want, tx) }))
		got, err := scanCommits(data)
		require.NoError(t, err)
		require.NotEmpty(t, got)
		require.Len(t, got, len(want))
		for i, tx := range want {
			assert.Equal(t, tx.GTID, got[i].GTID)
			assert.Equal(t, tx.End.Offset, got[i].End.Offset)
			assert.Equal(t, tx.End.Offset-tx.Start.Offset, got[i].Size)
			assert.Equal(t, timeOfMicros(tx.CommitMicros), got[i].Logged)
			assert.EqualValues(t, tx.Timestamp, got[i].Second.Unix())
		}
	}
}

func FuzzCommitScanner(f *testing.F) {
	for _, data := range realLogs(f) {
		f.Add(data)
	}
	f.Add(newLog().insert().commit().begin(1, 0, 1).add(taggedGTIDEvent, []byte{2}).data)
	f.Fuzz(func(t *testing.T, data []byte) {
		commits, _ := scanCommits(data)
		assert.LessOrEqual(t, len(commits), len(data)/headerSize)
	})
}
