package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestPipelineReset(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source := servers[0]
	target := servers[1]
	config := lab.Config(source) + fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {gtid: %q}}]\n", target.Address, source.GTIDs())
	byFile := []string{"pipeline", "reset", "lab/move", "--config.file=" + lab.WriteFile(t, "truelag.yaml", config)}
	source.Exec("CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (1)")

	e := startExporter(t, config, "--web.enable-admin-api")
	command := func(verb string) commandResult { return truelag(t, "pipeline", verb, "move", "--url="+e.URL) }
	caughtUp := func() {
		lab.Wait(t, "the pipeline to run", func() bool { return pipelineOf(e).State == status.PipelineRunning })
		waited := command("wait")
		require.Zero(t, waited.code, waited.stderr)
		assert.Contains(t, waited.stdout, "move: the source still takes writes")
		require.EqualValues(t, 1, target.Int("SELECT COUNT(*) FROM d.t"))
	}
	caughtUp()
	assert.Contains(t, command("reset").stderr, "pause it")
	assert.Contains(t, truelag(t, byFile...).stderr, "an exporter is running the pipeline")

	e.Kill()
	target.Exec("DELETE FROM truelag.checkpoint; DROP DATABASE d")
	e = startExporter(t, config, "--web.enable-admin-api")
	assert.Contains(t, command("reset").stdout, "begins again from `start`")
	caughtUp()

	e.Kill()
	target.Exec("DROP DATABASE d")
	assert.Contains(t, truelag(t, "pipeline", "reset", "typo", byFile[3]).stderr, `no pipeline called "typo"`)
	assert.Contains(t, truelag(t, byFile...).stdout, source.GTIDs().String())
	e = startExporter(t, config, "--web.enable-admin-api")
	caughtUp()
}
