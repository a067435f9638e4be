package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func pipelineOf(e *lab.Exporter) status.Pipeline { return e.Status().Topologies[0].Pipelines[0] }

func TestPipelineIsAReplica(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source := servers[0]
	target := servers[1]
	e := startExporter(t, lab.Config(source)+fmt.Sprintf(`    heartbeat: {table: percona.heartbeat, write: true, interval: 100ms}
    pipelines: [{name: copy, target: {address: %q}, start: {gtid: %q}}]
`, target.Address, source.GTIDs()))
	load := lab.StartLoad(t, source)
	series := []string{
		`truelag_lag_by_method_seconds{channel="",method="position",server="copy"`, `truelag_lag_by_method_seconds{channel="",method="heartbeat",server="copy"`,
		`truelag_lag_by_method_seconds{channel="",method="mysql",server="copy"`, `truelag_pipeline_ideal_qps{`, `truelag_pipeline_batch_rows{`,
		`truelag_clock_diff_at_connect_seconds{channel="",server="copy"`, `truelag_pipeline_binlog_file_gap{pipeline="copy",stage="apply"`,
	}
	for _, name := range series {
		lab.Wait(t, name, func() bool { return strings.Contains(e.Get("/metrics"), name) })
	}
	lock := target.Session()
	lab.Wait(t, "the table", func() bool { return lock.Try("LOCK TABLES "+load.Table+" WRITE") == nil })
	lab.Wait(t, "lag from the lock", func() bool {
		r := e.Replica("copy")
		return r.Lag.Value > 1 && r.Cause.String() == "lock_wait"
	})
}
