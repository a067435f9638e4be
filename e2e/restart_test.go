package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// rememberingExporter is an exporter that keeps its config and its storage over restarts.
type rememberingExporter struct {
	*lab.Exporter
	dir  string
	args []string
}

func startRemembering(t *testing.T, config string) *rememberingExporter {
	e := &rememberingExporter{dir: t.TempDir()}
	e.args = []string{"--storage.path=" + e.dir, "--web.enable-admin-api", "--config.file=" + lab.WriteFile(t, "truelag.yaml", config)}
	e.Exporter = lab.StartExporter(t, binary, e.args...)
	return e
}

// restart kills it with SIGKILL, and returns once another serves.
func (e *rememberingExporter) restart() { e.Exporter = e.Restart(e.args...) }

// stop ends it with SIGTERM.
func (e *rememberingExporter) stop(t *testing.T) {
	e.Signal(syscall.SIGTERM)
	require.Zero(t, e.ExitCode(), e.Log())
}

func episodes(t *testing.T, e *lab.Exporter) (all []status.Episode) {
	require.NoError(t, json.Unmarshal([]byte(e.Get("/api/v1/episodes")), &all))
	return all
}

// counters returns the value of each series of the counters that are remembered.
func counters(t *testing.T, e *lab.Exporter) map[string]float64 {
	series := regexp.MustCompile(`(?m)^(truelag_(?:watched_seconds|lag_within_seconds|anomalies|throttle_checks)_total\S+) (\S+)$`)
	values := map[string]float64{}
	for _, match := range series.FindAllStringSubmatch(e.Get("/metrics"), -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		require.NoError(t, err)
		values[match[1]] = value
	}
	require.NotEmpty(t, values)
	return values
}

// leastGrantsConfig logs in with an account that can neither read a binlog nor see performance_schema.
func leastGrantsConfig(v lab.Version, servers ...*lab.Server) string {
	grants := "REPLICATION CLIENT"
	if v == lab.MariaDB {
		grants = "BINLOG MONITOR, SLAVE MONITOR"
	}
	for _, s := range servers {
		s.ExecUnlogged("CREATE USER least@'127.0.0.1' IDENTIFIED BY 'hushhush'; GRANT " + grants + " ON *.* TO least@'127.0.0.1'")
	}
	return strings.Replace(lab.Config(servers...), "user: root", "user: least\n    password: hushhush", 1)
}

func TestKillingTruelagInMidIncidentChangesNothing(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84) {
		t.Run(string(v), func(t *testing.T) { killInMidIncident(t, v) })
	}
}

func killInMidIncident(t *testing.T, v lab.Version) {
	p := lab.StartPair(t, v, lab.Channel{ByOffset: v == lab.MySQL57})
	name := p.Replica.Name()
	e := startRemembering(t, leastGrantsConfig(v, p.Source, p.Replica))
	prometheus := lab.StartPrometheus(t, e.Address)
	awaitReplica(t, e.Exporter, name, "caught up", isCaughtUp)
	p.Replica.Replica("STOP REPLICA")
	firing := func() []lab.Sample {
		return prometheus.Query(`ALERTS_FOR_STATE and ignoring (alertstate) ALERTS{alertstate="firing"}`)
	}
	lab.Wait(t, "the alerts for stopped replication and high lag", func() bool { return len(firing()) >= 2 && len(prometheus.Pages("lab")) > 0 })
	for _, path := range []string{"/throttle-app/archiver/ttl/30", "/skip-host/" + name + "/ttl/30"} {
		code, body := request(t, http.MethodPost, e.URL+path)
		require.Equal(t, http.StatusOK, code, body)
	}
	request(t, http.MethodGet, e.URL+"/check/archiver/mysql/lab")
	overrides := func() string { return e.Get("/throttled-apps") + e.Get("/skipped-hosts") }
	before, episodesBefore, overridesBefore, alertsBefore := e.Replica(name), episodes(t, e.Exporter), overrides(), firing()
	countersBefore := counters(t, e.Exporter)

	killedAt := time.Now()
	e.restart()
	after, truth := e.Replica(name), p.Load.Truth(p.Replica)
	t.Logf("served again after %v; lag %.3f s, truth %.3f s", time.Since(killedAt), after.Lag.Value, truth)
	require.True(t, after.Lag.Known, "the very first answer has the lag: %+v", after)
	assert.InDelta(t, float64(truth), float64(after.Lag.Value), float64(after.Uncertainty.Value)+0.1)
	assert.Less(t, after.Uncertainty.Value, reading.Seconds(0.5))
	assert.Equal(t, lag.CauseThreadStopped, after.Cause)
	assert.Equal(t, before.State, after.State)
	require.True(t, after.Headroom.Known)
	assert.InDelta(t, 0, min(1e9, float64(before.Headroom.Value+before.Lag.Value))-min(1e9, float64(after.Headroom.Value+after.Lag.Value)), 0.5)
	assert.Equal(t, overridesBefore, overrides())
	assertSameEpisodes(t, episodesBefore, episodes(t, e.Exporter))
	countersAfter := counters(t, e.Exporter)
	for series, value := range countersBefore {
		assert.GreaterOrEqual(t, countersAfter[series], value, series)
	}

	// The value of ALERTS_FOR_STATE is when the alert became active, so it changes if the alert has ended in between.
	scrapes := fmt.Sprintf("count_over_time((truelag_lag_seconds > %f)[1m:1s]) >= 5", after.Lag.Value)
	lab.Wait(t, "more scrapes", func() bool { return len(prometheus.Query(scrapes)) > 0 })
	assert.Subset(t, firing(), alertsBefore)
	assert.False(t, slices.ContainsFunc(prometheus.Notifications(), func(n lab.Notification) bool { return n.Status == "resolved" }))

	p.Replica.Replica("START REPLICA")
	lab.Wait(t, "the episode to end", func() bool {
		return slices.ContainsFunc(episodes(t, e.Exporter), func(now status.Episode) bool { return now.ID == episodesBefore[0].ID && !now.End.IsZero() })
	})
}

// assertSameEpisodes lets only the peaks rise.
func assertSameEpisodes(t *testing.T, before, after []status.Episode) {
	t.Helper()
	require.NotEmpty(t, before)
	require.Len(t, after, len(before))
	for i, e := range after {
		if e.End.IsZero() {
			assert.GreaterOrEqual(t, e.Peak.Value, before[i].Peak.Value)
			e.Peak = before[i].Peak
		}
		assert.Equal(t, before[i], e)
	}
}

func TestAFailoverAndItsAcknowledgementOutlastRestarts(t *testing.T) {
	t.Parallel()
	servers := startReplicated(t, 2)
	old, promoted, detached := servers[0], servers[1], servers[2]
	e := startRemembering(t, lab.Config(servers...))
	awaitReplica(t, e.Exporter, detached.Name(), "caught up", isCaughtUp)
	detached.Replica("STOP REPLICA")
	detached.Replica("RESET REPLICA ALL")
	removed := awaitReplica(t, e.Exporter, detached.Name(), "detached", func(r status.Replica) bool { return r.Cause == lag.CauseDetached })
	promoted.Replica("STOP REPLICA")
	old.Exec("INSERT INTO shop.orders VALUES (); INSERT INTO shop.orders VALUES (); INSERT INTO shop.orders VALUES ()")
	awaitReplica(t, e.Exporter, promoted.Name(), "three behind", func(r status.Replica) bool { return r.Behind == reading.Some[uint64](3) })

	// The failover happens while truelag is down.
	e.stop(t)
	old.Kill()
	promoted.Replica("RESET REPLICA ALL")
	promoted.Exec("SET GLOBAL read_only = OFF")
	lab.StartLoad(t, promoted)
	e.restart()
	described := func() []status.Server { return e.Status().Topologies[0].Servers }
	lab.Wait(t, "the promotion", func() bool { return described()[1].Role == status.RoleOrigin })
	assert.Equal(t, reading.Some[uint64](3), described()[1].Lost)
	assert.Equal(t, removed.Reason, e.Replica(detached.Name()).Reason)
	assert.Equal(t, "mariadb", described()[0].Flavor, "a server that is down is still described")
	isOutage := func(e status.Episode) bool { return e.Kind == lag.OutageEpisode && e.Server == old.Name() }
	lab.Wait(t, "the outage", func() bool { return slices.ContainsFunc(episodes(t, e.Exporter), isOutage) })

	require.Zero(t, acknowledge(t, e.Exporter, "lab/"+detached.Name()).code)
	e.restart()
	assert.NotContains(t, e.Get("/metrics"), `cause="detached"`)
	assert.Equal(t, reading.Some[uint64](3), described()[1].Lost)

	require.Zero(t, acknowledge(t, e.Exporter, "lab/"+promoted.Name()).code)
	e.restart()
	assert.Zero(t, described()[1].Lost.Value)
	assert.Equal(t, status.RoleOrigin, described()[1].Role)
	outages := slices.DeleteFunc(episodes(t, e.Exporter), func(e status.Episode) bool { return !isOutage(e) })
	require.Len(t, outages, 1)
	assert.Contains(t, outages[0].Reason, "refused")
}

func TestAPipelineIsAsItWasInTheFirstAnswerAfterARestart(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	source.Exec("CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY)")
	e := startRemembering(t, lab.Config(source)+pipelineKeys(target.Address))
	state := func() status.PipelineState { return e.Status().Topologies[0].Pipelines[0].State }
	awaitReplica(t, e.Exporter, "dw", "lacking nothing", func(r status.Replica) bool { return isCaughtUp(r) && r.Behind == reading.Some[uint64](0) })
	episodesBefore := episodes(t, e.Exporter)
	e.stop(t)
	e.restart()
	assert.Equal(t, lag.CaughtUp, e.Replica("dw").State)
	assert.Len(t, episodes(t, e.Exporter), len(episodesBefore), "the stop itself is no episode")

	target.Exec("INSERT INTO shop.orders VALUES (1)")
	source.Exec("INSERT INTO shop.orders VALUES (1)")
	before := awaitReplica(t, e.Exporter, "dw", "behind", func(r status.Replica) bool { return r.Lag.Value > 2 })
	require.Equal(t, status.PipelineFailed, state())
	e.restart()
	after := e.Replica("dw")
	assert.Equal(t, status.PipelineFailed, state())
	assert.Equal(t, before.State, after.State)
	assert.Equal(t, before.Cause, after.Cause)
	assert.Greater(t, after.Lag.Value, before.Lag.Value)
}

func TestWhatHappensWhileTruelagIsDownNeverLooksHealthy(t *testing.T) {
	t.Parallel()
	servers := startReplicated(t, 1)
	source, replica := servers[0], servers[1]
	e := startRemembering(t, leastGrantsConfig(lab.MariaDB, servers...))
	awaitReplica(t, e.Exporter, replica.Name(), "caught up", isCaughtUp)

	t.Run("commits that the replica lacks", func(t *testing.T) {
		e.stop(t)
		lock := replica.Session()
		defer lock.Close()
		lock.Exec("LOCK TABLES shop.orders READ")
		source.Exec("INSERT INTO shop.orders VALUES ()")
		committedAt := time.Now()
		e.restart()
		r := e.Replica(replica.Name())
		assert.Equal(t, reading.Some[uint64](1), r.Behind)
		assert.NotEqual(t, reading.Some[reading.Seconds](0), r.Lag)
		assert.LessOrEqual(t, r.Floor.Value, reading.InSeconds(time.Since(committedAt)))
	})
	t.Run("a reset of the source", func(t *testing.T) {
		awaitReplica(t, e.Exporter, replica.Name(), "caught up", isCaughtUp)
		e.stop(t)
		replica.Replica("STOP REPLICA")
		source.Replica("RESET BINARY LOGS AND GTIDS")
		source.Exec("INSERT INTO shop.orders VALUES ()")
		e.restart()
		assert.Equal(t, lag.CauseDiverged, e.Replica(replica.Name()).Cause)
	})
	t.Run("other servers under the same names", func(t *testing.T) {
		lab.Wait(t, "an episode", func() bool { return len(episodes(t, e.Exporter)) > 0 })
		e.stop(t)
		others := startReplicated(t, 1)
		config := strings.NewReplacer(others[0].Name(), source.Name(), others[1].Name(), replica.Name()).Replace(lab.Config(others...))
		other := e.Restart("--storage.path="+e.dir, "--config.file="+lab.WriteFile(t, "truelag.yaml", config))
		assert.Equal(t, lag.CaughtUp, other.Replica(replica.Name()).State)
		assert.Empty(t, episodes(t, other))
	})
}

func TestTruelagRunsFromMemoryWhenItMust(t *testing.T) {
	t.Parallel()
	server := "--server=" + lab.FreeAddress(t)
	first := startRemembering(t, "topologies: [{name: lab, user: a, servers: [{address: "+strconv.Quote(lab.FreeAddress(t))+"}]}]")
	assert.Contains(t, first.Get("/metrics"), "\ntruelag_storage_up 1\n")
	notADirectory := filepath.Join(lab.WriteFile(t, "file", ""), "state")

	for dir, reason := range map[string]string{first.dir: "another truelag is using it", notADirectory: "not a directory"} {
		named := truelag(t, "run", server, "--user=a", "--web.listen-address="+lab.FreeAddress(t), "--storage.path="+dir)
		assert.Equal(t, 1, named.code)
		assert.Regexp(t, "--storage.path: .*"+reason, named.stderr)

		byDefault := lab.StartExporterWith(t, binary, []string{"STATE_DIRECTORY=" + dir}, server, "--user=a", "--web.enable-admin-api")
		assert.Contains(t, byDefault.Get("/metrics"), "\ntruelag_storage_up 0\n")
		assert.Regexp(t, "running from memory.*"+reason, byDefault.Log())
		code, _ := request(t, http.MethodPost, byDefault.URL+"/throttle-app/archiver/ttl/30")
		assert.Equal(t, http.StatusOK, code)
	}

	first.Kill()
	require.NoError(t, os.WriteFile(filepath.Join(first.dir, state.FileName), []byte("damage"), 0o600))
	first.restart()
	assert.Contains(t, first.Get("/metrics"), "\ntruelag_storage_up 1\n")
	assert.Contains(t, first.Log(), "state.db.damaged-")
}
