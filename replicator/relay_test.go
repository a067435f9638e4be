package replicator_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestRelay(t *testing.T) {
	scenes(t, map[string]func(scene){
		"outlives the target and the source's log": testRelayOutlives,
		"torn and damaged":                         testRelayDamage,
		"max_size":                                 testRelayLimit,
		"a disk that refuses":                      testRelayDisk,
		"another's directory":                      testRelayOwner,
		"a checkpoint from another history":        testRelayOtherHistory,
		"GTIDs that go back":                       testRelayGTIDsGoBack,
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
		func(data []byte) []byte { // a power cut can empty a file that is not the last
			if bytes.Contains(data, []byte("first")) {
				return nil
			}
			return data
		},
		func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("sound"), []byte("sOund")) },
	} {
		require.NoError(s, r.Pause(patiently(s.T)))
		s.write("FLUSH BINARY LOGS; INSERT INTO t VALUES (1, 'first and sound'); FLUSH BINARY LOGS; INSERT INTO t VALUES (2, 'sound')")
		s.fetched(r)
		r.stop()
		for _, file := range relayFiles(s.T, options) {
			data, err := os.ReadFile(file)
			require.NoError(s, err)
			require.NoError(s, os.WriteFile(file, damage(data), 0o600))
		}
		r = s.resumed(options)
		s.converges(r)
	}
}

// resumed starts a pipeline that was paused when it last ran, and ends the pause.
func (s scene) resumed(options replicator.Options) *running {
	r := s.run(s.T, options)
	r.await(status.PipelinePaused)
	require.NoError(s, r.Resume())
	return r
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
	obstacle := filepath.Join(options.Relay.Dir, "relay.000002")
	require.NoError(s, os.MkdirAll(filepath.Join(obstacle, "not empty"), 0o700))
	s.write("FLUSH BINARY LOGS; INSERT INTO t VALUES (1, '')")
	lab.Wait(s.T, "it to say so", func() bool { return strings.Contains(r.Stats().Relay.Waiting, "cannot write") })
	require.NoError(s, os.RemoveAll(obstacle))
	s.converges(r)
}

// TestRelayOnFullDisk has a file system of 2 MiB, far under max_size, so it is the log's own files that fill it.
func TestRelayOnFullDisk(t *testing.T) {
	if !lab.Full() {
		t.Skip("it needs user namespaces; run by `make test-full`")
	}
	t.Parallel()
	mountPoint := t.TempDir()
	holder := lab.Background(t, lab.Command(t, "unshare", "--map-root-user", "--mount", "sh", "-ec",
		`mount -t tmpfs -o size=2m relay "$0"; mkdir "$0/log"; exec sleep infinity`, mountPoint))
	dir := fmt.Sprintf("/proc/%d/root%s/log", holder.PID(), mountPoint)
	lab.Wait(t, "the small file system", func() bool { _, err := os.Stat(dir); return err == nil })

	s := scene{startPair(t, lab.MySQL84, lab.MySQL84), t, "d"}
	r := s.start(func(o *replicator.Options) { o.Relay.Dir = dir })
	s.source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT, pad TEXT)")
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	s.write("%s", strings.Repeat("INSERT INTO t VALUES (1, REPEAT('x', 500));", 10_000))
	lab.Wait(t, "it to say so", func() bool { return strings.Contains(r.Stats().Relay.Waiting, "no space left") })
	require.NoError(t, r.Resume())
	s.converges(r)
}

func testRelayOwner(s scene) {
	_, options := s.relayed(0)
	other := s.start(func(o *replicator.Options) { o.Relay = options.Relay })
	assert.Contains(s, other.await(status.PipelineFailed).Error, "belongs to pipeline")
}

// testRelayGTIDsGoBack has the numbers of a MariaDB replica that took writes of its own, and restarts among them.
func testRelayGTIDsGoBack(s scene) {
	if s.source.Version != lab.MariaDB {
		return
	}
	s.source.Exec("SET GLOBAL gtid_strict_mode = OFF")
	defer s.source.Exec("SET GLOBAL gtid_strict_mode = DEFAULT")
	r, options := s.relayed(0)
	insert := func(server int, numbers ...int) {
		for _, n := range numbers {
			s.write("SET gtid_domain_id = 7, server_id = %d, gtid_seq_no = %d; INSERT INTO t VALUES (%[1]d, %[2]d)", server, n)
		}
	}
	// A position cannot tell when all has arrived, so each step ends with a write in another domain.
	mark := func() { s.write("INSERT INTO t VALUES (0, '')") }
	insert(901, 1)
	insert(902, 2, 3, 4, 5)
	mark()
	s.converges(r)

	require.NoError(s, r.Pause(patiently(s.T)))
	insert(901, 2)
	s.write("FLUSH BINARY LOGS")
	insert(901, 3)
	mark()
	s.fetched(r)
	r.stop()
	r = s.resumed(options)
	s.converges(r)

	insert(902, 6, 7, 8)
	insert(901, 4)
	mark()
	s.converges(r)
	r.stop()
	mark()
	r = s.run(s.T, options)
	s.converges(r)
	r.stop()

	// A start by offset must find the last number too, in the file itself and in the list at the head of the next.
	for range 2 {
		r = s.start()
		mark()
		s.converges(r)
		r.stop()
		s.write("FLUSH BINARY LOGS")
	}
}

// testRelayOtherHistory has the checkpoint that another instance leaves if it applied what a MariaDB failover then lost.
func testRelayOtherHistory(s scene) {
	if s.source.Version != lab.MariaDB {
		return // MySQL's GTIDs name their server, so none can pass for another
	}
	r, options := s.relayed(0)
	require.NoError(s, r.Pause(patiently(s.T)))
	lost := s.source.GTIDs().Last(position.Domain(0))
	lost.Server, lost.Seq = lost.Server+1000, lost.Seq+1
	s.write("INSERT INTO t VALUES (1, ''); INSERT INTO t VALUES (2, '')")
	s.fetched(r)
	r.stop()
	s.target.Exec("UPDATE truelag.checkpoint SET gtids = ? WHERE pipeline = ?", lost.String(), options.Name)
	assert.Contains(s, s.resumed(options).await(status.PipelineFailed).Error, "new dump")
	assert.EqualValues(s, 1, s.count("t"))
}
