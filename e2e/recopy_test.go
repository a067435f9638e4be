package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// startCopy runs an exporter whose pipeline `move` begins with a copy, and returns a function that runs a pipeline command for it.
func startCopy(t *testing.T, source, target *lab.Server, moreKeys string) (*lab.Exporter, func(verb string, args ...string) commandResult) {
	config := lab.Config(source) + fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {copy: true}, %s}]\n", target.Address, moreKeys)
	e := startExporter(t, config, "--web.enable-admin-api")
	return e, func(verb string, args ...string) commandResult {
		return truelag(t, append([]string{"pipeline", verb, "move", "--url=" + e.URL}, args...)...)
	}
}

func TestRecopyCommand(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (1)")
	_, command := startCopy(t, source, target, "")
	isWhole := func() {
		waited := command("wait", "--timeout=1m")
		require.Zero(t, waited.code, waited.stderr)
		require.EqualValues(t, 1, target.Int("SELECT COUNT(*) FROM d.t"))
	}
	isWhole()

	target.Exec("DELETE FROM d.t")
	assert.Contains(t, command("recopy", "d.t").stdout, "move: copying d.t again")
	isWhole()
	target.Exec("DELETE FROM d.t")
	assert.Contains(t, command("recopy").stdout, "move: copying everything again")
	isWhole()

	for _, table := range []string{"", "t"} {
		refused := command("recopy", table)
		assert.NotZero(t, refused.code)
		assert.Contains(t, refused.stderr, "is not DATABASE.TABLE")
	}
}

func TestCopyOfHugeRowsStaysUnder300MiB(t *testing.T) {
	if !lab.Full() {
		t.Skip("it copies 1 GB; run by `make test-full`")
	}
	servers := lab.StartAll(t, lab.MySQL84, 2, "--max-allowed-packet=256M")
	source, target := servers[0], servers[1]
	source.Exec("CREATE DATABASE d; CREATE TABLE d.a (id INT PRIMARY KEY, b LONGBLOB); CREATE TABLE d.b (id INT, b LONGTEXT)")
	for id := range 2 {
		source.ExecUnlogged(fmt.Sprintf("INSERT INTO d.a VALUES (%d, REPEAT(RANDOM_BYTES(1024), 65536)); INSERT INTO d.b VALUES (%[1]d, REPEAT('x', 64 << 20))", id))
	}
	for _, writer := range []string{"rows", "sql"} {
		e, command := startCopy(t, source, target, "writer: "+writer)
		waited := command("wait", "--timeout=3m")
		require.Zero(t, waited.code, waited.stderr)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", e.PID()))
		require.NoError(t, err)
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib int
		_, err = fmt.Sscan(peak, &kib)
		require.NoError(t, err)
		t.Logf("the %s writer's peak is %d MiB", writer, kib>>10)
		assert.Less(t, kib>>10, 300, writer)
		const sums = "SELECT (SELECT SUM(CRC32(b)) FROM d.a) + (SELECT SUM(CRC32(b)) FROM d.b)"
		assert.Equal(t, source.Text(sums), target.Text(sums))
		e.Kill()
		target.Exec("DROP DATABASE d; DROP DATABASE truelag")
	}
}
