package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
)

// TestBinlogFindsAWindowByItself runs on a server whose clock is hours behind, so each time has to be moved to that clock.
func TestBinlogFindsAWindowByItself(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			testBinlogWindow(t, v)
		})
	}
}

func testBinlogWindow(t *testing.T, v lab.Version) {
	const skew = -3 * time.Hour
	s := lab.Prepare(t, v)
	s.FakeClock().Shift(skew)
	s.Launch()
	s.Await()
	// pause leaves a gap that whole seconds can tell, and returns its middle.
	pause := func() time.Time {
		start := time.Now()
		lab.Wait(t, "time to pass", func() bool { return time.Since(start) > 2400*time.Millisecond })
		return start.Add(1200 * time.Millisecond)
	}
	s.Exec("CREATE DATABASE shop; CREATE TABLE shop.stock (id INT PRIMARY KEY, pad LONGTEXT); FLUSH BINARY LOGS")
	s.Exec("INSERT INTO shop.stock VALUES (1, ''); FLUSH BINARY LOGS; INSERT INTO shop.stock VALUES (2, '')")
	file := filepath.Join(s.DataDir, s.BinlogFile().Name)
	since := pause()
	s.Exec("BEGIN; " + repeated(3, "INSERT INTO shop.stock VALUES (10 + %d, REPEAT('x', 900000))") + "COMMIT")
	committed := time.Now()
	s.Exec("FLUSH BINARY LOGS; DELETE FROM shop.stock WHERE id = 1")
	until := pause()
	s.Exec("UPDATE shop.stock SET pad = 'y' WHERE id = 2; FLUSH BINARY LOGS")

	config := "--config.file=" + lab.WriteFile(t, "truelag.yaml", lab.Config(s))
	live := []string{"binlog", config, "lab/" + s.Name()}
	window := []string{"--since=" + since.Format(time.RFC3339Nano), "--until=" + until.Format(time.RFC3339Nano)}
	report := func(t *testing.T, args ...string) (r inspect.Report) {
		out := truelag(t, append(args, "--json")...)
		require.Zero(t, out.code, out.stderr)
		require.NoError(t, json.Unmarshal([]byte(out.stdout), &r))
		return r
	}
	changes := func(r inspect.Report) [3]uint64 { return [3]uint64{r.Inserts, r.Updates, r.Deletes} }

	t.Run("between two times, across files", func(t *testing.T) {
		r := report(t, append(live, window...)...)
		assert.Equal(t, [3]uint64{3, 0, 1}, changes(r))
		assert.WithinDuration(t, committed.Add(skew), r.Biggest[0].At, 1500*time.Millisecond)

		out := truelagWith(t, []string{"TZ=UTC"}, append(live, window...)...)
		assert.Contains(t, out.stdout, "  "+r.Biggest[0].At.Format(time.DateTime)+"  3 ")
		assert.Contains(t, out.stderr, "is 3h0m0s behind this machine's")
	})
	t.Run("since a duration ago", func(t *testing.T) {
		r := report(t, "binlog", "--user=root", "--server="+s.Address, fmt.Sprint("--since=", time.Since(since)+time.Second))
		assert.EqualValues(t, 1, r.Updates)
		assert.GreaterOrEqual(t, r.Inserts, uint64(3))
	})
	t.Run("in a file, by its own clock", func(t *testing.T) {
		assert.Equal(t, [3]uint64{3, 0, 0}, changes(report(t, "binlog", file, "--since="+since.Add(skew).Format(time.RFC3339Nano))))
	})
	t.Run("wrong input", func(t *testing.T) {
		for _, c := range []struct {
			args []string
			code int
			says string
		}{
			{[]string{"binlog", config, "--since=1m"}, 2, "the config has: lab/" + s.Name()},
			{[]string{"binlog", config, "lab/other"}, 2, `no server "lab/other"`},
			{append(live, "--server=127.0.0.1:1"), 2, "leave out --server"},
			{append(live, "--since=soon"), 2, "--since: \"soon\" is neither"},
			{append(live, "--since=2999-01-01"), 2, "still to come"},
			{append(live, "--since=5m", "--until=10m"), 2, "before --since"},
			{append(live, "--until=10m"), 2, "give --since too"},
			{append(live, "--since=5m", "--gtid="), 2, "give one of them"},
			{append(live, "--since=5m", "--until=1m", "--follow"), 2, "leave out --until"},
		} {
			out := truelag(t, c.args...)
			assert.Equal(t, c.code, out.code, c.args)
			assert.Contains(t, out.stderr, c.says)
		}
	})
	t.Run("a purged time", func(t *testing.T) {
		lab.Wait(t, "the purge", func() bool {
			s.Exec("PURGE BINARY LOGS TO ?", s.BinlogFile().Name)
			return len(s.Rows("SHOW BINARY LOGS")) == 1
		})
		out := truelag(t, append(live, window...)...)
		assert.Equal(t, 1, out.code)
		assert.Contains(t, out.stderr, "has no binlog of that time")
		assert.Contains(t, truelag(t, append(live, window[0])...).stderr, "so the report starts there")
	})
}
