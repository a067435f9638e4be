package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestCutOverBesideADeadReplica(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 3)
	source := servers[0]
	replica := servers[1]
	target := servers[2]
	replica.Follow(source)
	pipeline := fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {gtid: %q}}]\n", target.Address, source.GTIDs())
	e := startExporter(t, lab.Config(source, replica)+pipeline, "--web.enable-admin-api")
	wait := []string{"pipeline", "wait", "move", "--url=" + e.URL}
	rehearsed := truelag(t, append(wait, "--timeout=1m")...)
	require.Zero(t, rehearsed.code, rehearsed.stderr)

	replica.Kill()
	source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (1); SET GLOBAL read_only = ON")
	refused := truelag(t, wait...)
	assert.Equal(t, 1, refused.code)
	flag := "--ignore-server=" + replica.Name()
	require.Contains(t, refused.stderr, flag)

	waited := truelag(t, append(wait, flag)...)
	require.Zero(t, waited.code, waited.stderr)
	assert.Equal(t, fmt.Sprintf("move: applied up to %s\n", source.GTIDs()), waited.stdout)
	assert.EqualValues(t, 1, target.Int("SELECT COUNT(*) FROM d.t"))
}

func TestTargetLosesItsCheckpointWhileNoExporterRuns(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source := servers[0]
	target := servers[1]
	for _, each := range servers {
		each.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT)")
	}
	config := lab.Config(source) + fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {gtid: %q}}]\n", target.Address, source.GTIDs())
	storage := "--storage.path=" + t.TempDir()
	source.Exec("INSERT INTO d.t VALUES (1)")
	e := startExporter(t, config, storage)
	lab.Wait(t, "the row", func() bool { return target.Int("SELECT COUNT(*) FROM d.t") == 1 })

	e.Kill()
	target.Exec("DROP DATABASE truelag")
	e = startExporter(t, config, storage)
	lab.Wait(t, "the pipeline to stop", func() bool { return pipelineOf(e).State == status.PipelineFailed })
	assert.Contains(t, pipelineOf(e).Error, "its checkpoint has gone")
	assert.EqualValues(t, 1, target.Int("SELECT COUNT(*) FROM d.t"))
}
