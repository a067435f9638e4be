package state

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeletedFileIsMadeAgainWithAllItsSections(t *testing.T) {
	for _, deleted := range []string{FileName, "."} {
		var log bytes.Buffer
		dir, records := filepath.Join(t.TempDir(), "state"), noise(3, 5000)
		s, err := Open(dir, zerolog.New(&log))
		require.NoError(t, err)
		require.NoError(t, s.Write(Section{"a", records, time.Now()}))
		_, err = s.KeepCopy()
		require.NoError(t, err)

		require.NoError(t, os.RemoveAll(filepath.Join(dir, deleted)))
		require.NoError(t, s.Write(Section{"b", records, time.Now()}))
		require.NoError(t, s.Close())
		assert.Contains(t, log.String(), "was deleted")
		restarted := open(t, dir)
		assert.Equal(t, records, read(t, restarted, "a"))
		assert.Equal(t, records, read(t, restarted, "b"))
	}
}

func TestAWriteFailsWhileAnotherFileIsInPlace(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, os.Remove(s.path()))
	open(t, s.Dir())
	assert.ErrorIs(t, s.Write(Section{"a", nil, time.Now()}), errReplaced)
}

func TestAFileThatIsCutShortDoesNotReadLikeACrash(t *testing.T) {
	file := writtenFile(t, noise(20, 5000))
	for _, size := range []int{100, 2 * os.Getpagesize(), 5 * os.Getpagesize(), len(file) / 4} {
		var log bytes.Buffer
		s, err := Open(dirWith(t, file[:size]), zerolog.New(&log))
		require.NoError(t, err)
		require.NoError(t, s.Close())
		assert.Contains(t, log.String(), "damaged", size)
		assert.NotContains(t, log.String(), "runtime error", size)
	}
}
