package e2e

import (
	"bufio"
	bin "encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
)

func TestBinlogCommand(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MySQL84)
	const hostile = "shop.`\x1b[2J\ttea`"
	s.Exec("CREATE DATABASE shop; CREATE TABLE shop.stock (id INT PRIMARY KEY, n INT); CREATE TABLE " + hostile + " (n INT); FLUSH BINARY LOGS")
	before := s.GTIDs()
	first := filepath.Join(s.DataDir, s.BinlogFile().Name)
	s.Exec(repeated(100, "INSERT INTO shop.stock VALUES (%d, 0)") + "INSERT INTO " + hostile + " VALUES (1); FLUSH BINARY LOGS")
	second := filepath.Join(s.DataDir, s.BinlogFile().Name)
	s.Exec(repeated(99, "UPDATE shop.stock SET n = %d WHERE id = 42") + "FLUSH BINARY LOGS")
	live := []string{"binlog", "--user=root", "--server=" + s.Address}

	report := func(t *testing.T, args ...string) (r inspect.Report) {
		out := truelag(t, append(args, "--json")...)
		require.Zero(t, out.code, out.stderr)
		require.NoError(t, json.Unmarshal([]byte(out.stdout), &r))
		return r
	}
	t.Run("files", func(t *testing.T) {
		out := truelag(t, append(live, first, second)...)
		t.Log(out.stdout)
		assert.Equal(t, "", out.stderr)
		assert.Contains(t, out.stdout, "200 row changes: 101 inserts, 99 updates, 0 deletes")
		assert.Regexp(t, `shop.stock +id=42 +99 +49.5%`, out.stdout)
		assert.Regexp(t, `without a primary key\n.*\n  shop.\\x1b\[2J\\ttea +1 `, out.stdout)
		assert.NotContains(t, out.stdout, "\x1b")
		assert.Contains(t, truelag(t, "binlog", first).stdout, "Keys unknown for 2 of 2 tables")
	})
	t.Run("parallelism across a rotation", func(t *testing.T) {
		assert.Greater(t, report(t, "binlog", first).Speedups[1].Factor, 3.0)
		assert.Equal(t, 1.0, report(t, "binlog", second).Speedups[3].Factor)
		assert.InDelta(t, 1.9, report(t, "binlog", first, second).Speedups[3].Factor, 0.1)
		groups := truelag(t, "binlog", "--groups", first, second).stdout
		assert.Contains(t, groups, "# "+second+": last_committed, transactions, running total\n0\t1\t102\n1\t1\t103\n")
		assert.Contains(t, groups, "\n98\t1\t200\n")
	})
	t.Run("a server gives what its files do", func(t *testing.T) {
		assert.Equal(t, report(t, append(live, first, second)...), report(t, append(live, "--gtid="+before.String())...))
	})
	t.Run("from now", func(t *testing.T) {
		assert.Equal(t, "No transactions.\n\n", truelag(t, append(live, "--duration=100ms")...).stdout)
	})
	t.Run("follow", func(t *testing.T) {
		cmd := lab.Command(t, binary, append(live, "--follow", "--json", "--duration=200ms")...)
		cmd.Env = append(cmd.Env, "HOME="+t.TempDir())
		pipe, err := cmd.StdoutPipe()
		require.NoError(t, err)
		process := lab.Background(t, cmd)
		reports := json.NewDecoder(bufio.NewReader(pipe))
		var r inspect.Report
		require.NoError(t, reports.Decode(&r))
		s.Exec("DELETE FROM shop.stock")
		lab.Wait(t, "a report of the delete", func() bool { return reports.Decode(&r) == nil && r.Deletes == 100 })
		require.NoError(t, reports.Decode(&r))
		assert.Zero(t, r.Rows, "each report starts afresh")
		process.Signal(syscall.SIGINT)
		assert.Zero(t, process.ExitCode())
	})
	t.Run("a truncated file", func(t *testing.T) {
		whole, err := os.ReadFile(second)
		require.NoError(t, err)
		cut := lab.WriteFile(t, "cut", string(whole[:len(whole)/2]))
		out := truelag(t, "binlog", first, cut)
		assert.Equal(t, 1, out.code)
		assert.Regexp(t, `^truelag: `+cut+`, offset \d{5}: .*truncated`, out.stderr)
		assert.True(t, strings.HasPrefix(out.stdout, "150 transactions"), out.stdout)
	})
	t.Run("no logical clock", func(t *testing.T) {
		// No server here is old enough, so the two numbers are blanked in a log without checksums.
		const gtidEvent = 33
		log := []byte(lab.ReadFile(t, "../internal/inspect/testdata/mysql.binlog"))
		for event := log[4:]; len(event) > 0; event = event[bin.LittleEndian.Uint32(event[9:]):] {
			if event[4] == gtidEvent {
				clear(event[45:61])
			}
		}
		assert.Contains(t, truelag(t, "binlog", lab.WriteFile(t, "old", string(log))).stdout, "has no logical clock")
	})
	t.Run("wrong input", func(t *testing.T) {
		for _, c := range []struct {
			args []string
			code int
			says string
		}{
			{[]string{"binlog"}, 2, "give binlog files"},
			{[]string{"binlog", first, "--follow"}, 2, "leave out the files"},
			{append(live, "--gtid=nonsense"), 2, "--gtid"},
			{append(live, "--duration=0s"), 2, "--duration"},
			{append(live, "--gtid=0-1-5"), 1, "other flavour"},
			{[]string{"binlog", first + ".missing"}, 1, "no such file"},
			{[]string{"binlog", s.DataDir}, 1, "is a directory"},
			{[]string{"binlog", filepath.Join(s.DataDir, "binlog.index")}, 1, "binlog.index, offset 0: not a binlog file"},
		} {
			out := truelag(t, c.args...)
			assert.Equal(t, c.code, out.code, c.args)
			assert.Contains(t, out.stderr, c.says)
			assert.Empty(t, out.stdout)
		}
	})
}
