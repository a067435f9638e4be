package replicator_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/snapshot"
	"github.com/truelag/truelag/replicator"
)

func TestRelay(t *testing.T) {
	scenes(t, map[string]func(scene){
		"outlives the target and the source's log": testRelayOutlives,
		"torn and damaged":                         testRelayDamage,
		"max_size":                                 testRelayLimit,
		"a disk that refuses":                      testRelayDisk,
		"another's directory":                      testRelayOwner,
	})
}

// relayed starts a pipeline with a relay log, and has it learn table t.
func (s scene) relayed(maxSize int64) (*running, replicator.Options) {
	options := s.options()
	options.Relay = replicator.Relay{Dir: s.TempDir(), MaxSize: maxSize}
	r := s.run(s.T, options)
	s.write("CREATE TABLE t (n INT, pad TEXT); INSERT INTO t VALUES (0, '')")
	r.catchUp()
	return r, options
}

func (s scene) fetched(r *running) {
	want := s.source.GTIDs()
	lab.Wait(s.T, "the relay log to have it all", func() bool {
		c, _ := r.Channel()
		return c.Received.GTIDs.Contains(want) && r.Stats().Relay.FileGap.Value == 0
	})
}

func relayFiles(t *testing.T, o replicator.Options) []string {
	files, err := filepath.Glob(filepath.Join(o.Relay.Dir, "relay.[0-9]*"))
	require.NoError(t, err)
	return files
}

func testRelayOutlives(s scene) {
	r, options := s.relayed(0)
	s.target.Kill()
	s.write("INSERT INTO t VALUES (1, 'only in the relay log')")
	s.fetched(r)
	r.stop()
	read := lab.Output(s.T, lab.Command(s.T, s.source.Version.Tool(s.T, "mysqlbinlog"),
		append([]string{"--no-defaults", "--verbose", "--verify-binlog-checksum"}, relayFiles(s.T, options)...)...))
	assert.Contains(s, read, "only in the relay log")
	purge(s.T, s.source)
	s.target.Restart()
	s.write("INSERT INTO t VALUES (2, '')")
	s.converges(s.run(s.T, options))
}

func testRelayDamage(s scene) {
	r, options := s.relayed(0)
	for _, damage := range []func([]byte) []byte{
		func(data []byte) []byte { return data[:len(data)-7] },
		func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("sound"), []byte("sOund")) },
	} {
		require.NoError(s, r.Pause(patiently(s.T)))
		s.write("INSERT INTO t VALUES (1, 'sound'); FLUSH BINARY LOGS; INSERT INTO t VALUES (2, 'sound')")
		s.fetched(r)
		r.stop()
		for _, file := range relayFiles(s.T, options) {
			data, err := os.ReadFile(file)
			require.NoError(s, err)
			require.NoError(s, os.WriteFile(file, damage(data), 0o600))
		}
		r = s.run(s.T, options)
		s.converges(r)
	}
}

func testRelayLimit(s scene) {
	const limit = 1 << 20
	r, options := s.relayed(limit)
	require.NoError(s, r.Pause(patiently(s.T)))
	s.write("%s INSERT INTO t SELECT n, REPEAT('l', 3000) FROM %s", strings.Repeat("INSERT INTO t VALUES (1, REPEAT('x', 20000));", 200), thousand)
	lab.Wait(s.T, "the log to fill", func() bool { return strings.Contains(r.Stats().Relay.Waiting, "max_size") })
	assert.Less(s, r.Stats().Relay.Bytes, int64(limit*3/2))
	c, _ := r.Channel()
	assert.True(s, c.Full, "the link is not to blame for what has not arrived")
	require.NoError(s, r.Resume())
	s.write("INSERT INTO t VALUES (2, '')")
	s.converges(r)
	lab.Wait(s.T, "the purge", func() bool { return len(relayFiles(s.T, options)) == 1 })
}

// testRelayDisk puts a directory where the next file must go, so that writing fails as it would on a full disk.
func testRelayDisk(s scene) {
	r, options := s.relayed(0)
	obstacle := filepath.Join(options.Relay.Dir, "relay.json.new")
	lab.Wait(s.T, "the obstacle to be in place", func() bool { return os.Mkdir(obstacle, 0o700) == nil })
	s.write("FLUSH BINARY LOGS; INSERT INTO t VALUES (1, '')")
	lab.Wait(s.T, "it to say so", func() bool { return strings.Contains(r.Stats().Relay.Waiting, "cannot write") })
	require.NoError(s, os.Remove(obstacle))
	s.converges(r)
}

func testRelayOwner(s scene) {
	_, options := s.relayed(0)
	other := s.start(func(o *replicator.Options) { o.Relay = options.Relay })
	assert.Contains(s, other.await(snapshot.PipelineFailed).Error, "belongs to pipeline")
}
