package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/snapshot"
)

func pipelineOf(e *lab.Exporter) snapshot.Pipeline { return e.Status().Topologies[0].Pipelines[0] }

// migrationExamples gives the examples of docs/migration.md for these servers, changed as the page says for their version.
func migrationExamples(t *testing.T, source, target *lab.Server) func(language string) string {
	const replay = "REPLICATION_APPLIER, SESSION_VARIABLES_ADMIN"
	changes := map[lab.Version][]string{
		lab.MariaDB: {"REPLICATION CLIENT", "BINLOG MONITOR, SLAVE MONITOR", replay, "BINLOG REPLAY", "--source-data", "--master-data", "--set-gtid-purged=OFF", ""},
		lab.MySQL57: {replay, "SUPER", "--source-data", "--master-data"},
	}[source.Version]
	changes = append(changes, "shop", "lab", "old:3306", source.Address, "new:3306", target.Address, "password_env: MOVER_PASSWORD", "password: '...'")
	return func(language string) string {
		return strings.NewReplacer(changes...).Replace(lab.FirstExample(t, "../docs/migration.md", language))
	}
}

// TestMigration follows docs/migration.md, while the source is written to.
func TestMigration(t *testing.T) {
	for _, version := range lab.Versions(lab.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, version, 2)
			source, target := servers[0], servers[1]
			example := migrationExamples(t, source, target)
			onOld, onNew, _ := strings.Cut(example("sql"), "-- on new")
			source.Script(onOld)
			target.Script(onNew)
			load := lab.StartLoad(t, source)
			source.Exec("CREATE TABLE lab.orders (id INT AUTO_INCREMENT PRIMARY KEY, n INT); INSERT INTO lab.orders VALUES (1, 0), (2, 0)")

			options := regexp.MustCompile(`mysqldump -h old (.*) >`).FindStringSubmatch(example("sh"))[1]
			dump := lab.WriteFile(t, "lab.sql", "")
			lab.Output(t, lab.Command(t, version.Tool(t, "mysqldump"), append(source.ClientArgs(), strings.Fields("--result-file="+dump+" "+options)...)...))
			target.Script(lab.ReadFile(t, dump))

			config := strings.Replace(example("yaml"), "lab.sql", dump, 1)
			checked := truelag(t, "check", "--config.file="+lab.WriteFile(t, "truelag.yaml", config))
			require.Zero(t, checked.code, checked.stdout)
			require.Contains(t, checked.stdout, "lab.orders -> lab.orders")
			e := export(t, config, "--web.enable-admin-api")
			command := func(args ...string) outcome {
				return truelag(t, append([]string{"pipeline"}, append(args, "move", "--url="+e.URL)...)...)
			}
			lab.Wait(t, "the pipeline to run", func() bool { return pipelineOf(e).State == snapshot.PipelineRunning })
			assert.Equal(t, "rows", pipelineOf(e).Writer)
			source.Exec("ALTER TABLE lab.orders ADD note TEXT; BEGIN; INSERT INTO lab.orders (id) VALUES (70); ROLLBACK")
			verified := command("verify")
			assert.Zero(t, verified.code, verified)
			assert.Contains(t, verified.stdout, "the same")

			require.Zero(t, command("pause").code)
			source.Exec("UPDATE lab.orders SET n = 1")
			late := command("wait", "--timeout=200ms")
			assert.Equal(t, 1, late.code)
			assert.Contains(t, late.stderr, "paused")
			target.Exec("DELETE FROM lab.orders WHERE id = 2")
			require.Zero(t, command("resume").code)
			lab.Wait(t, "the missing row to stop it", func() bool { return pipelineOf(e).State == snapshot.PipelineFailed })
			assert.Contains(t, e.Get("/metrics"), `truelag_pipeline_state{pipeline="move",state="failed",topology="lab"} 1`)
			require.Zero(t, command("skip", "--gtid="+pipelineOf(e).FailedAt).code)
			verified = command("verify")
			assert.Equal(t, 1, verified.code)
			assert.Contains(t, verified.stdout, "differs: lab.orders: `id` <= 2")
			target.Exec("REPLACE INTO lab.orders (id, n) VALUES (1, 1), (2, 1)")

			load.Pause()
			require.Zero(t, command("wait", "--timeout=1m").code)
			assert.EqualValues(t, load.Rows(), target.Int("SELECT COUNT(*) FROM "+load.Table))
			assert.Zero(t, command("verify").code)
			assert.Contains(t, truelag(t, "status", "--url="+e.URL).stdout, pipelineOf(e).Checkpoint.Value.String())
			e.Signal(syscall.SIGTERM)
			assert.Zero(t, e.ExitCode())
			target.Exec("INSERT INTO lab.orders () VALUES ()")
			assert.EqualValues(t, 71, target.Int("SELECT MAX(id) FROM lab.orders"))
		})
	}
}

func TestPipelineIsAReplica(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	e := export(t, lab.Config(source)+fmt.Sprintf(`    heartbeat: {table: percona.heartbeat, write: true, interval: 100ms}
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
