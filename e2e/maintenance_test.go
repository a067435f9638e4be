package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// wrappedScript is a shell script that runs under `truelag maintenance`.
type wrappedScript struct {
	*lab.Process
	stdin          io.Writer
	stdout, stderr lab.LogBuffer
}

// startWrapped returns once the script has printed "started".
func startWrapped(t *testing.T, script string, args ...string) *wrappedScript {
	w := &wrappedScript{}
	cmd := lab.Command(t, binary, append(append([]string{"maintenance"}, args...), "--", "sh", "-c", script)...)
	cmd.Stdout = &w.stdout
	cmd.Stderr = &w.stderr
	cmd.WaitDelay = time.Second // If the test fails, the script is left behind with the pipes open.
	var err error
	w.stdin, err = cmd.StdinPipe()
	require.NoError(t, err)
	w.Process = lab.Background(t, cmd)
	lab.Wait(t, "the script", func() bool { return w.stdout.String() != "" || w.Exited() })
	require.Equal(t, "started\n", w.stdout.String(), w.stderr.String())
	return w
}

func askThrottle(t *testing.T, e *lab.Exporter) (code int, reply string) {
	code, reply, err := lab.Request(http.MethodGet, e.URL+"/check/archiver/mysql/lab", nil)
	require.NoError(t, err)
	return code, reply
}

func TestABackupInMaintenancePagesNobodyUnlessItOutlastsIt(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 3)
	source, replica, below := servers[0], servers[1], servers[2]
	link := followOverLink(t, replica, source)
	below.Follow(replica)
	lab.StartLoad(t, source)
	config := lab.Config(servers...) + "    throttle: {max_lag: 3s}\n"
	scraped, twin := startRemembering(t, config), startRemembering(t, config)
	prometheus := lab.StartPrometheus(t, scraped.Address)
	prometheus.AwaitScrape()
	lab.Wait(t, "a healthy start", func() bool { return scraped.Replica(below.Name()).State == lag.CaughtUp })
	name := "lab/" + replica.Name()
	// meanwhile waits as a bulk job would, which keeps asking both throttles.
	meanwhile := func(what string, done func() bool) {
		lab.Wait(t, what, func() bool {
			admitted := true
			for _, e := range []*rememberingExporter{scraped, twin} {
				code, reply := askThrottle(t, e.Exporter)
				require.NotContains(t, reply, "Threshold exceeded", what)
				admitted = admitted && code == http.StatusOK
			}
			return admitted && done()
		})
	}

	backup := startWrapped(t, "echo started; read done", name, "--for=10m", "--reason=nightly backup", "--url="+scraped.URL, "--url="+twin.URL)
	replica.Replica("STOP REPLICA")
	meanwhile("lag over every limit", func() bool { return scraped.Replica(below.Name()).Lag.Value > 5 })
	checkMaintenanceIsShown(t, scraped.Exporter, replica.Name(), below.Name())

	until := scraped.Replica(replica.Name()).Maintenance.Until
	scraped.restart()
	code, reply, _ := lab.Request(http.MethodPost, scraped.URL+"/-/reload", nil)
	require.Equal(t, http.StatusOK, code, reply)
	require.NotNil(t, scraped.Replica(replica.Name()).Maintenance, scraped.Log())
	assert.WithinDuration(t, until, scraped.Replica(replica.Name()).Maintenance.Until, time.Millisecond)
	meanwhile("Prometheus has seen the stop for longer than a page takes", func() bool {
		return len(prometheus.Query(`sum_over_time(truelag_replica_state{state="stopped"}[1m]) >= 12`)) > 0
	})

	link.Slow(quarterRate)
	replica.Replica("START REPLICA")
	fmt.Fprintln(backup.stdin)
	require.Zero(t, backup.ExitCode())
	assert.Equal(t, 2, strings.Count(backup.stderr.String(), name+" is catching up after maintenance (nightly backup)"), backup.stderr.String())
	meanwhile("a slow start at catching up", func() bool {
		m := scraped.Replica(replica.Name()).Maintenance
		require.NotNil(t, m, scraped.Log())
		return time.Since(m.Until) > 5*time.Second
	})
	link.Heal()
	meanwhile("the end of the maintenance", func() bool {
		return len(prometheus.Query("max(truelag_maintenance) == 0")) > 0 && twin.Replica(replica.Name()).Maintenance == nil
	})
	assert.Contains(t, scraped.Log(), "it has caught up")
	listed := truelag(t, "episodes", "--url="+scraped.URL).stdout
	assert.Regexp(t, name+` +thread_stopped .*  in maintenance \(nightly backup\)`, listed)
	assert.Regexp(t, below.Name()+` +upstream .*in the maintenance of `+replica.Name(), listed)
	assert.Empty(t, prometheus.EverReturned(`ALERTS{topology="lab", alertstate="firing", severity=~"critical|warning"}`))
	require.Empty(t, prometheus.Pages("lab"))

	out := truelag(t, "maintenance", name, "--for=5s", "--reason=overrun", "--url="+scraped.URL)
	require.Zero(t, out.code, out.stderr)
	replica.Replica("STOP REPLICA")
	lab.Wait(t, "the page", func() bool { return len(prometheus.Pages("lab")) > 0 })
	page := prometheus.Pages("lab")[0]
	require.Len(t, page.Alerts, 1)
	assert.Equal(t, "TruelagReplicationStopped", page.Alerts[0].Labels["alertname"])
	assert.Equal(t, replica.Name(), page.Alerts[0].Labels["server"])
	assert.Contains(t, scraped.Log(), "its replication is stopped")
	scraped.stop(t)
	scraped.restart()
	assert.Regexp(t, `partly in maintenance \((overrun|nightly backup)\)`, scraped.Get("/?view=episodes"), "it is remembered, and is no excuse")
	code, reply = askThrottle(t, scraped.Exporter)
	assert.Equal(t, http.StatusTooManyRequests, code, reply)
}

// checkMaintenanceIsShown expects the marks beside the true state and lag.
func checkMaintenanceIsShown(t *testing.T, e *lab.Exporter, replica, below string) {
	const note = "in maintenance (nightly backup)"
	r := e.Replica(replica)
	assert.Equal(t, lag.Stopped, r.State)
	assert.Greater(t, float64(r.Lag.Value), 4.0)
	require.NotNil(t, r.Maintenance)
	assert.Equal(t, replica, e.Replica(below).UpstreamMaintenance)

	metrics := e.Get("/metrics")
	assert.Contains(t, metrics, fmt.Sprintf("truelag_maintenance{server=%q,topology=\"lab\"} 1\n", replica))
	assert.Contains(t, metrics, fmt.Sprintf("truelag_maintenance{server=%q,topology=\"lab\"} 0\n", below))
	assert.Contains(t, e.Get("/"), note)
	assert.Contains(t, truelag(t, "doctor", "--url="+e.URL).stdout, note)

	tree := truelag(t, "status", "--url="+e.URL)
	assert.Regexp(t, replica+` +\d\S*s +stopped .* in maintenance \(nightly backup\)`, tree.stdout)
	assert.Regexp(t, below+` .* behind because of the maintenance of `+replica, tree.stdout)
	assert.Equal(t, 1, tree.code, "a script must not take the replica for caught up")
}

func TestCommandsTakeNamesWithSlashes(t *testing.T) {
	t.Parallel()
	e := startExporter(t, fmt.Sprintf(`topologies:
  - {name: eu, user: root, servers: [{name: rack/db, address: %q}]}
  - {name: eu/shop, user: root, servers: [{name: rack/db, address: %q}]}
`, lab.FreeAddress(t), lab.FreeAddress(t)), "--web.enable-admin-api")
	for i, name := range []string{"eu/rack/db", "eu/shop/rack/db"} {
		out := truelag(t, "maintenance", name, "--for=1h", "--reason="+name, "--url="+e.URL)
		require.Equal(t, 0, out.code, out.stderr)
		assert.Contains(t, e.Status().Topologies[i].Servers[0].Maintenance.String(), "("+name+")")
		assert.Contains(t, acknowledge(t, e, name).stderr, "has no fault that can be acknowledged")
	}
}

func TestTheMaintenanceCommand(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MariaDB)
	nowhere := lab.FreeAddress(t)
	e := startRemembering(t, lab.Config(s)+pipelineKeys(nowhere))
	name, url := "lab/"+s.Name(), "--url="+e.URL
	current := func() *status.Maintenance { return e.Status().Topologies[0].Servers[0].Maintenance }
	maintain := func(t *testing.T, args ...string) commandResult {
		return truelag(t, append([]string{"maintenance", url}, args...)...)
	}
	lab.Wait(t, "a reading", func() bool { return e.Status().Topologies[0].Servers[0].Up })

	t.Run("wrong usage changes nothing and runs nothing", func(t *testing.T) {
		for says, args := range map[string][]string{
			"how long":         {name, "--reason=a"},
			"give a reason":    {name, "--for=1h"},
			"not a length":     {name, "--for=90", "--reason=a"},
			"cannot both":      {name, "--for=1h", "--end"},
			"TOPOLOGY/SERVER":  {s.Name(), "--end"},
			"in quotes":        {name, "--for=1h", "--reason=planned", "true"},
			"takes no command": {name, "--end", "--", "true"},
			"cannot run":       {name, "--for=1h", "--reason=a", "--", filepath.Join(t.TempDir(), "missing")},
			"not an address":   {name, "--for=1h", "--reason=a", "--url=http://"},
		} {
			out := maintain(t, args...)
			assert.Equal(t, 2, out.code, says)
			assert.Contains(t, out.stderr, says)
		}
		out := maintain(t, "lab/typo", "--for=1h", "--reason=a")
		assert.Equal(t, 1, out.code)
		assert.Contains(t, out.stderr, `topology lab has no "typo"`)
		assert.Nil(t, current())
	})
	t.Run("an exporter that is down does not keep the other from hearing", func(t *testing.T) {
		out := truelagWith(t, []string{"TRUELAG_URL=http://dba:hushhush@" + nowhere + " " + e.URL}, "maintenance", name, "--for=1d", "--reason=new disks")
		assert.Equal(t, 1, out.code)
		assert.Contains(t, out.stderr, nowhere+": cannot reach the exporter")
		assert.NotContains(t, out.stderr, "hushhush")
		assert.Contains(t, out.stdout, e.Address+": "+name+" is in maintenance (new disks), 24h0m0s left")
	})
	t.Run("other commands read from the exporter that answers, and do not guess where to act", func(t *testing.T) {
		both := []string{"TRUELAG_URL=" + nowhere + " " + e.URL}
		assert.Contains(t, truelagWith(t, both, "status").stdout, "new disks")
		assert.Contains(t, truelagWith(t, both, "acknowledge", name).stderr, "choose one with --url")
	})
	t.Run("a script needs no #! line", func(t *testing.T) {
		script := lab.WriteFile(t, "backup.sh", "echo ran $1\n")
		require.NoError(t, os.Chmod(script, 0o700))
		assert.Equal(t, "ran db2\n", maintain(t, name, "--for=1h", "--reason=backup", "--catch-up=0", "--", script, "db2").stdout)
	})
	t.Run("a command keeps its arguments, output and exit code, and ends only its own maintenance", func(t *testing.T) {
		out := maintain(t, name, "--for=1h", "--reason=backup", "--url="+nowhere, "--", "sh", "-c", `echo "$@"; exit 7`, "sh", "@file", "--end", "--", "")
		assert.Equal(t, commandResult{stdout: "@file --end -- \n", stderr: out.stderr, code: 7}, out)
		assert.Contains(t, out.stderr, "the command runs anyway")
		assert.Equal(t, "new disks", current().Reason)
	})
	t.Run("an end is on disk when it is answered", func(t *testing.T) {
		for range 2 {
			assert.Equal(t, commandResult{stdout: e.Address + ": " + name + " is not in maintenance\n"}, maintain(t, name, "--end", "--catch-up=0"))
		}
		e.restart()
		assert.Nil(t, current())
	})
	t.Run("a signal reaches the command, and the maintenance ends after it", func(t *testing.T) {
		script := startWrapped(t, "echo started; read never", name, "--for=1h", "--reason=backup", "--catch-up=0", url)
		assert.NotNil(t, current())
		script.Signal(syscall.SIGTERM)
		assert.Equal(t, 128+int(syscall.SIGTERM), script.ExitCode())
		assert.Nil(t, current())
	})
	t.Run("a pipeline", func(t *testing.T) {
		assert.Zero(t, maintain(t, "lab/dw", "--for=1h", "--reason=new target").code)
		assert.Contains(t, e.Get("/metrics"), `truelag_maintenance{server="dw",topology="lab"} 1`)
	})
	t.Run("it needs the admin API", func(t *testing.T) {
		e.Exporter = e.Restart("--config.file=" + lab.WriteFile(t, "truelag.yaml", lab.Config(s)))
		out := maintain(t, name, "--for=1h", "--reason=backup")
		assert.Equal(t, 1, out.code)
		assert.Contains(t, out.stderr, "--web.enable-admin-api")
	})
}
