package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func read(t require.TestingT, s *Store, section string) Records {
	records, _, err := s.Read(section)
	require.NoError(t, err)
	return records
}

// noise returns records that do not compress.
func noise(count, size int) Records {
	random, records := rand.NewChaCha8([32]byte{}), Records{}
	for i := range count {
		record := make([]byte, size)
		_, _ = random.Read(record)
		records[fmt.Sprint("record ", i)] = record
	}
	return records
}

// writtenFile returns the bytes of a state file with one section, "a".
func writtenFile(t *testing.T, records Records) []byte {
	s := open(t, t.TempDir())
	require.NoError(t, s.Write(Section{"a", records, time.Now()}))
	require.NoError(t, s.Close())
	file, err := os.ReadFile(s.path())
	require.NoError(t, err)
	return file
}

func dirWith(t testing.TB, file []byte) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), file, 0o644))
	return dir
}

func setAside(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, FileName+".damaged-*"))
	require.NoError(t, err)
	return paths
}

func TestASectionReadsAsItWasLastWritten(t *testing.T) {
	dir := t.TempDir()
	s, want := open(t, dir), map[string]Records{}
	keys := rapid.SampledFrom([]string{"a", "b", "c"})
	rapid.Check(t, func(t *rapid.T) {
		name := keys.Draw(t, "section")
		want[name] = rapid.MapOf(keys, rapid.SliceOfN(rapid.ByteMax(1), 1, 2)).Draw(t, "records")
		require.NoError(t, s.Write(Section{name, want[name], time.Now()}))
		if rapid.Bool().Draw(t, "restart") {
			require.NoError(t, s.Close())
			require.NoError(t, s.open())
		}
		other := keys.Draw(t, "read")
		if want[other] != nil {
			require.Equal(t, want[other], read(t, s, other))
		}
	})
}

func TestOnlyWhatHasChangedIsWritten(t *testing.T) {
	s, records := open(t, t.TempDir()), noise(1000, 1000)
	written := func() int64 {
		before := s.db.Stats().TxStats
		require.NoError(t, s.Write(Section{"a", records, time.Now()}))
		after := s.db.Stats().TxStats
		return after.GetPageAlloc() - before.GetPageAlloc()
	}
	assert.Greater(t, written(), int64(1000*1000))
	records["record 500"] = []byte("new")
	assert.Less(t, written(), int64(50*1000))
}

func TestTheFileIsPrivate(t *testing.T) {
	made := filepath.Join(t.TempDir(), "new", "truelag")
	widened := dirWith(t, writtenFile(t, nil))
	for path, want := range map[string]os.FileMode{open(t, made).path(): 0o600, made: 0o700, open(t, widened).path(): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
}

func TestAFileThatIsInUseIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := open(t, dir)
	_, err := Open(dir, zerolog.Nop())
	require.ErrorIs(t, err, ErrInUse)
	assert.Empty(t, setAside(t, dir))
	assert.NoError(t, first.Write(Section{Name: "a"}))
}

func TestAFileOfANewerFormatIsLeftAlone(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, s.db.Update(func(tx *bolt.Tx) error {
		require.NoError(t, tx.DeleteBucket(stampsBucket))
		return tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(Format+1)))
	}))
	require.NoError(t, s.Close())
	before, err := os.ReadFile(s.path())
	require.NoError(t, err)

	_, err = Open(s.dir, zerolog.Nop())
	require.ErrorIs(t, err, ErrNewerFormat)
	after, err := os.ReadFile(s.path())
	require.NoError(t, err)
	assert.True(t, bytes.Equal(before, after))
	assert.Empty(t, setAside(t, s.dir))
}

func TestADamagedFileIsSetAside(t *testing.T) {
	records := noise(100, 1000)
	whole := writtenFile(t, records)
	flipped := bytes.Clone(whole)
	flipped[bytes.Index(whole, records["record 7"][100:200])] ^= 1
	page := os.Getpagesize()
	for name, file := range map[string][]byte{
		"text":             []byte("not a database\n"),
		"zeros":            make([]byte, len(whole)),
		"cut short":        whole[:len(whole)/8],
		"only its headers": whole[:2*page],
		"pages wiped":      append(bytes.Clone(whole[:2*page]), make([]byte, len(whole)-2*page)...),
		"one bit":          flipped,
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, file)
			var log bytes.Buffer
			s, err := Open(dir, zerolog.New(&log))
			require.NoError(t, err)
			defer s.Close()
			assert.Empty(t, read(t, s, "a"))
			assert.NoError(t, s.Write(Section{"a", records, time.Now()}))

			aside := setAside(t, dir)
			require.Len(t, aside, 1)
			assert.Contains(t, log.String(), aside[0])
			kept, err := os.ReadFile(aside[0])
			require.NoError(t, err)
			assert.True(t, bytes.Equal(file, kept))
		})
	}
}

func TestRandomDamageNeverGivesAWrongRecord(t *testing.T) {
	records := noise(40, 300)
	whole := writtenFile(t, records)
	random, page := rand.New(rand.NewPCG(1, 2)), os.Getpagesize()
	for range 300 {
		file := bytes.Clone(whole)
		// The structure of a page is at its start.
		file[random.IntN(14)*page+random.IntN(100)] = byte(random.Uint32())
		s := open(t, dirWith(t, file))
		got, _, _ := s.Read("a")
		for key, record := range got {
			require.Equal(t, records[key], record)
		}
		require.NoError(t, s.Write(Section{"b", records, time.Now()}))
		require.NoError(t, s.Close())
	}
}

func TestAFileThatIsDamagedWhileItIsOpenIsReplaced(t *testing.T) {
	s, records := open(t, t.TempDir()), noise(100, 1000)
	require.NoError(t, s.Write(Section{"a", records, time.Now()}))
	require.NoError(t, os.Truncate(s.path(), int64(2*os.Getpagesize())))
	require.NoError(t, s.Write(Section{"a", records, time.Now()}))
	assert.Len(t, setAside(t, s.dir), 1)
	assert.Equal(t, records, read(t, s, "a"))
}

func TestSectionsThatAreNoLongerUsedExpire(t *testing.T) {
	s, records, old := open(t, t.TempDir()), noise(1, 1), time.Now().Add(-2*time.Hour)
	require.NoError(t, s.Write(Section{"used", records, old}, Section{"old", records, old}, Section{"recent", records, time.Now()}))
	require.NoError(t, s.Prune(time.Hour, func(section string) bool { return section == "used" }))
	for section, want := range map[string]int{"used": 1, "old": 0, "recent": 1} {
		assert.Len(t, read(t, s, section), want, section)
	}
}

func TestDowntime(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	saved := Stamp{noon, "first boot", time.Hour}
	for name, c := range map[string]struct {
		now  Stamp
		want lag.Downtime
	}{
		"the clock was stepped back":    {Stamp{noon.Add(-time.Hour), "first boot", time.Hour + time.Minute}, lag.Downtime{Length: time.Minute, Exact: true}},
		"the clock was stepped forward": {Stamp{noon.Add(time.Hour), "first boot", time.Hour + time.Minute}, lag.Downtime{Length: time.Minute, Exact: true}},
		"after a reboot":                {Stamp{noon.Add(time.Hour), "second boot", 2 * time.Hour}, lag.Downtime{Length: time.Hour}},
		"a reboot, and a step back":     {Stamp{noon.Add(-time.Hour), "second boot", time.Minute}, lag.Downtime{}},
	} {
		assert.Equal(t, c.want, saved.until(c.now), name)
	}
	now := time.Now()
	onThisHost := stampOf(now.Add(-time.Minute)).Elapsed(now)
	assert.True(t, onThisHost.Exact)
	assert.InDelta(t, 60, onThisHost.Length.Seconds(), 0.5)
}

func TestDefaultDir(t *testing.T) {
	for _, c := range []struct{ systemd, xdg, home, want string }{
		{"/var/lib/truelag:/var/lib/other", "/xdg", "/home/a", "/var/lib/truelag"},
		{"", "/xdg", "/home/a", "/xdg/truelag"},
		{"", "relative", "/home/a", "/home/a/.local/state/truelag"},
		{"", "", "", ""},
	} {
		t.Setenv("STATE_DIRECTORY", c.systemd)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		t.Setenv("HOME", c.home)
		dir, err := DefaultDir()
		assert.Equal(t, c.want, dir)
		assert.Equal(t, c.want == "", err != nil)
	}
}
