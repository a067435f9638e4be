package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

func TestACopyShowsItsProgressAndIsNoFault(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	source.Script("CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, text CHAR(100)); " +
		"INSERT INTO t SELECT seq, SHA2(seq, 384) FROM seq_1_to_100000; ANALYZE TABLE t")
	link := lab.NewLink(t, source.Address)
	link.Slow(1 << 19)
	config := strings.Replace(lab.Config(source), source.Address, link.Address, 1)
	e := startExporter(t, config+fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {copy: true}}]\n", target.Address),
		"--web.enable-admin-api")
	url := "--url=" + e.URL
	lab.Wait(t, "a time left", func() bool {
		progress := pipelineOf(e).Copy
		return progress != nil && progress.Remaining.Known
	})
	// The lock makes the copy last for as long as the test looks at it.
	lock := target.Session()
	defer lock.Close()
	lock.Exec("LOCK TABLES d.t WRITE")
	link.Heal()
	lab.Wait(t, "the source to answer at once", func() bool { return e.Status().Topologies[0].Servers[0].Up })

	watched := e.Replica("move").Watched
	metrics := e.Get("/metrics")
	assert.Contains(t, metrics, `truelag_pipeline_state{pipeline="move",state="copying",topology="lab"} 1`)
	assert.Regexp(t, `truelag_pipeline_copy_progress_ratio\S+ 0\.\d+\n`, metrics)
	assert.Regexp(t, `truelag_pipeline_copy_rows_total\S+ [1-9]`, metrics)
	assert.Regexp(t, `truelag_pipeline_copy_remaining_seconds\S+ \d`, metrics)
	assert.NotRegexp(t, `truelag_lag_(floor_|ceiling_)?seconds\S+server="move"`, metrics)
	assert.Regexp(t, `\d+%: 0 of 1 tables, [\d,]+ of about [\d,]+ rows, [\d,]+ rows a second, \w+ left\n  now: d.t\n`, truelag(t, "status", url).stdout)
	doctor := truelag(t, "doctor", url)
	assert.Zero(t, doctor.code, doctor.stdout)
	assert.Contains(t, doctor.stdout, "the pipeline is copying")
	assert.Contains(t, truelag(t, "pipeline", "cutover", "move", url).stderr, "the copy is not whole")
	assert.Equal(t, watched, e.Replica("move").Watched, "the copy counts against the SLO")

	lock.Exec("UNLOCK TABLES")
	waited := truelag(t, "pipeline", "wait", "move", "--timeout=1m", url)
	require.Zero(t, waited.code, waited.stderr)
	lab.Wait(t, "a lag of 0", func() bool { return e.Replica("move").State == lag.CaughtUp })
	assert.Equal(t, status.PipelineRunning, pipelineOf(e).State)
	metrics = e.Get("/metrics")
	assert.Contains(t, metrics, `truelag_pipeline_copy_progress_ratio{pipeline="move",topology="lab"} 1`+"\n")
	assert.Contains(t, metrics, `truelag_pipeline_copy_rows_total{pipeline="move",topology="lab"} 100000`+"\n")
	assert.NotContains(t, e.Log(), "replica is behind or broken")
}
