package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestTheWayBackThatACutOverPrintsRuns(t *testing.T) {
	t.Parallel()
	const secret = "s3cret of the new one"
	servers := lab.StartAll(t, lab.MariaDB, 2)
	old, next := servers[0], servers[1]
	next.Exec("CREATE USER mover IDENTIFIED BY '" + secret + "'; GRANT ALL ON *.* TO mover; CREATE DATABASE store; CREATE DATABASE own; CREATE TABLE own.t (n INT)")
	pipeline := fmt.Sprintf(`    pipelines:
      - name: move
        target: {address: %q, user: mover, password: %q}
        start: {gtid: %q}
        routes: [{from: "shop.*", to: "store.*"}]
`, next.Address, secret, old.GTIDs())
	e := startExporter(t, lab.Config(old)+pipeline, "--web.enable-admin-api")
	old.Exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO shop.t VALUES (), ()")
	lab.Wait(t, "the pipeline to run", func() bool { return pipelineOf(e).State == status.PipelineRunning })

	cutOver := []string{"pipeline", "cutover", "move", "--timeout=1m", "--url=" + e.URL}
	refused := truelag(t, cutOver...)
	assert.Equal(t, 1, refused.code)
	assert.Contains(t, refused.stderr, "the source is not read-only")
	assert.Empty(t, refused.stdout)

	old.Exec("SET GLOBAL read_only = ON")
	done := truelag(t, cutOver...)
	require.Zero(t, done.code, done.stderr)
	t.Log(done.stderr, done.stdout)
	assert.Contains(t, done.stderr, "the rows are the same: 2 rows in 1 table")
	assert.NotContains(t, done.stdout+done.stderr, "s3cret")
	assert.Equal(t, done.stdout, truelag(t, cutOver...).stdout)

	// The ended pipeline is no replica, so no alert and no command finds fault with it.
	lab.Wait(t, "the end to show", func() bool { return pipelineOf(e).State == status.PipelineEnded })
	assert.NotContains(t, e.Get("/metrics"), `server="move"`)
	assert.Zero(t, truelag(t, "status", "--url="+e.URL).code)
	assert.Zero(t, truelag(t, "doctor", "--url="+e.URL).code)

	// What is written before the way back starts must reach the old server too.
	next.Exec("INSERT INTO store.t VALUES (); INSERT INTO own.t VALUES (1)")
	config := "--config.file=" + lab.WriteFile(t, "back.yaml", done.stdout)
	back := lab.StartExporterWith(t, binary, []string{"TRUELAG_NEW_PASSWORD=" + secret}, config, "--web.enable-admin-api")
	next.Exec("DELETE FROM store.t WHERE id = 1; CREATE TABLE store.later (n INT); INSERT INTO store.later VALUES (7)")
	waited := truelag(t, "pipeline", "wait", "move-back", "--timeout=1m", "--url="+back.URL)
	require.Zero(t, waited.code, waited.stderr)
	assert.Equal(t, "2,3", old.Text("SELECT GROUP_CONCAT(id) FROM shop.t"))
	assert.EqualValues(t, 7, old.Int("SELECT n FROM shop.later"))
	assert.Equal(t, status.PipelineEnded, pipelineOf(e).State)
}
