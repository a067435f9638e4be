package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

func awaitReplica(t *testing.T, e *lab.Exporter, name, what string, holds func(status.Replica) bool) (r status.Replica) {
	t.Helper()
	require.True(t, lab.Poll(func() bool { r = e.Replica(name); return holds(r) }), "%s: %+v\n%s", what, r, e.Log())
	return r
}

func isCaughtUp(r status.Replica) bool { return r.State == lag.CaughtUp }

func request(t *testing.T, method, url string) (status int, body string) {
	t.Helper()
	status, body, err := lab.Request(method, url, nil)
	require.NoError(t, err)
	return status, body
}

func TestPrometheusScrapesAnExporterStartedWithFlagsAlone(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	down := lab.FreeAddress(t)
	e := lab.StartExporter(t, binary, "--config.my-cnf="+lab.WriteFile(t, "my.cnf", "[client]\nuser=root"),
		"--server="+p.Source.Address, "--server="+p.Replica.Address, "--server="+down)
	prometheus := lab.StartPrometheus(t, e.Address)
	awaitReplica(t, e, p.Replica.Address, "caught up", isCaughtUp)
	p.Link.Silence()
	lab.Wait(t, "Prometheus to have the false zero", func() bool {
		return len(prometheus.Query(`truelag_lag_seconds > 2 and ignoring(method) truelag_lag_by_method_seconds{method="mysql"} == 0
			and ignoring(anomaly) truelag_anomaly{anomaly="false_zero"} == 1`)) == 1
	})
	assert.Empty(t, prometheus.Query(fmt.Sprintf("truelag_lag_seconds{server=%q}", down)))
	assert.Len(t, prometheus.Query(fmt.Sprintf(`truelag_replica_state{server=%q, state="unknown"} == 1`, down)), 1)

	promtool := lab.Command(t, "promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(e.Get("/metrics"))
	assert.Empty(t, strings.TrimSpace(lab.Output(t, promtool)))

	var episodes []status.Episode
	require.NoError(t, json.Unmarshal([]byte(e.Get("/api/v1/episodes")), &episodes))
	// The server that is down has an outage too, once it has been silent for long enough.
	episodes = slices.DeleteFunc(episodes, func(e status.Episode) bool { return e.Server == down })
	require.Len(t, episodes, 2)
	assert.Equal(t, "default", episodes[0].Topology)
	assert.Equal(t, lag.CauseSilentLink, episodes[0].Cause)

	e.Signal(syscall.SIGTERM)
	assert.Zero(t, e.ExitCode(), e.Log())
}

func TestTheNumberOfSeriesStaysFlatUnderManyErrors(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	e := startExporter(t, lab.Config(p.Source, p.Replica))
	awaitReplica(t, e, p.Replica.Name(), "caught up", isCaughtUp)
	p.Replica.Exec("SET GLOBAL slave_ddl_exec_mode = STRICT")
	seen := map[string]bool{}
	var first int
	for i, fault := range []struct {
		errno                uint16
		onReplica, statement string
	}{
		{1007, "CREATE DATABASE a", "CREATE DATABASE a"},
		{1050, "CREATE TABLE a.t (k INT PRIMARY KEY)", "CREATE TABLE a.t (k INT PRIMARY KEY)"},
		{1062, "INSERT INTO a.t VALUES (1)", "INSERT INTO a.t VALUES (1)"},
		{1032, "DELETE FROM a.t", "DELETE FROM a.t"},
		{1146, "DROP TABLE a.t", "INSERT INTO a.t VALUES (2)"},
	} {
		p.Replica.ExecUnlogged(fault.onReplica)
		p.Source.Exec(fault.statement)
		awaitReplica(t, e, p.Replica.Name(), fault.statement, func(r status.Replica) bool {
			return r.ApplierErrno.Value == fault.errno && r.Errant.Known && r.Headroom.Known && r.FileGap.Known && r.Lag.Known
		})
		for line := range strings.Lines(e.Get("/probe?target=lab")) {
			// A reading that is late on a busy machine may change these two for a moment.
			if !strings.Contains(line, "lag_cause") && !strings.Contains(line, "replica_info") && !strings.Contains(line, "threads_running") {
				seen[line[:strings.LastIndexByte(line, ' ')]] = true
			}
		}
		if i == 0 {
			first = len(seen)
		}
		p.Replica.Exec("STOP SLAVE; SET GLOBAL sql_slave_skip_counter = 1; START SLAVE")
		awaitReplica(t, e, p.Replica.Name(), "caught up", isCaughtUp)
	}
	assert.Len(t, seen, first)
}

func TestReloadKeepsTimelinesAndPipelines(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	target := lab.Start(t, lab.MariaDB)
	config := lab.Config(p.Source, p.Replica) + fmt.Sprintf("    heartbeat: {write: true, interval: 200ms}\n    pipelines: [{name: copy, target: {address: %q, user: root}, start: {gtid: ''}}]\n", target.Address)
	path := lab.WriteFile(t, "truelag.yaml", config)
	e := lab.StartExporter(t, binary, "--config.file="+path, "--web.enable-admin-api")
	awaitReplica(t, e, "copy", "all three lags", func(r status.Replica) bool {
		return isCaughtUp(r) && r.Kind == status.KindPipeline && r.ByPosition.Known && r.ByHeartbeat.Known && r.ByMySQL.Known && r.ClockDiffAtConnect.Known
	})
	awaitReplica(t, e, p.Replica.Name(), "caught up", isCaughtUp)
	p.Replica.Replica("STOP REPLICA")
	awaitReplica(t, e, p.Replica.Name(), "behind", func(r status.Replica) bool { return r.Lag.Value > 1 })
	dumps := func() string {
		return p.Source.Text("SELECT MAX(id) FROM information_schema.processlist WHERE command = 'Binlog Dump'")
	}
	reader := dumps()

	// Another interval restarts every sampler.
	config += "    interval: 50ms\n  - {name: second, user: root, servers: [{name: dw, address: '" + target.Address + "'}]}\n"
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	e.Signal(syscall.SIGHUP)
	lab.Wait(t, "the reload", func() bool { return len(e.Status().Topologies) == 2 })
	// Only the old timeline can date what a stopped replica lacks.
	awaitReplica(t, e, p.Replica.Name(), "still dated", func(r status.Replica) bool { return r.ByPosition.Value > 1.5 })
	assert.Equal(t, reader, dumps(), "the pipeline reconnected")

	probe := e.Get("/probe?target=second")
	assert.Contains(t, probe, `server="dw"`)
	assert.NotContains(t, probe, `topology="lab"`)
	status, _ := request(t, http.MethodGet, e.URL+"/probe?target="+p.Source.Address)
	assert.Equal(t, http.StatusNotFound, status)

	assert.Contains(t, e.Get("/metrics"), "\ntruelag_config_last_reload_successful 1\n")
	require.NoError(t, os.WriteFile(path, []byte("topologies:\n  - nme: x"), 0o600))
	e.Signal(syscall.SIGHUP)
	lab.Wait(t, "the refusal", func() bool { return strings.Contains(e.Log(), "the old config stays") })
	status, body := request(t, http.MethodPost, e.URL+"/-/reload")
	assert.Equal(t, http.StatusInternalServerError, status)
	assert.Contains(t, body, `line 2: unknown key "nme"`)
	assert.Len(t, e.Status().Topologies, 2)
	assert.Contains(t, e.Get("/metrics"), "\ntruelag_config_last_reload_successful 0\n")
}
