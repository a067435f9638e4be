package relay

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The writer can start a file, and the purge remove the one before it, before a reader that waits at its end wakes.
func TestAFilePurgedUnderAWaitingReaderIsNotTheEndOfTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, err := os.Create(filepath.Join(t.TempDir(), "relay.000001"))
		require.NoError(t, err)
		defer file.Close()
		log := &Log{index: &index{Segments: []segment{{Number: 1}}}}
		reader := &tail{Log: log, ctx: t.Context(), follow: true, number: 1, file: file}
		go func() { _, err = reader.Read(make([]byte, 1)) }()
		synctest.Wait()
		log.update(func() { log.index.Segments = []segment{{Number: 2}} })
		synctest.Wait()
		require.ErrorIs(t, err, io.EOF)
		assert.False(t, reader.atEnd)
	})
}
