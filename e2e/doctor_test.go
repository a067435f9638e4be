package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
)

// awaitDiagnosis waits for a first finding, and returns all of them as the command prints them.
func awaitDiagnosis(t *testing.T, e *lab.Exporter, code string) string {
	t.Helper()
	var found []doctor.Finding
	first := func() bool { return len(found) > 0 && found[0].Code == code }
	lab.Poll(func() bool {
		// The doctor is first called in this process, so that polling does not start hundreds of commands.
		found = doctor.Examine(e.Status())
		if first() {
			require.NoError(t, json.Unmarshal([]byte(truelag(t, "doctor", "--json", "--url="+e.URL).stdout), &found))
		}
		return first()
	})
	require.True(t, first(), "want %s first: %+v\n%s", code, found, e.Log())
	out := truelag(t, "doctor", "--url="+e.URL)
	t.Log(out.stdout)
	assert.Equal(t, 1, out.code)
	return fmt.Sprint(found[0])
}

func awaitNoFindings(t *testing.T, e *lab.Exporter, replica string) {
	t.Helper()
	lab.Wait(t, "a healthy start", func() bool {
		s := e.Status()
		inspections := s.Topologies[0].Inspections
		return e.Replica(replica).State == lag.CaughtUp && len(doctor.Examine(s)) == 0 && len(inspections) == 1 && inspections[0].Workload.Known
	})
}

// slowCommits makes each group of commits on a server take 50 ms, as a slow disk would.
func slowCommits(t *testing.T, s *lab.Server) {
	s.Exec("SET GLOBAL binlog_group_commit_sync_delay = 50000")
	t.Cleanup(func() { s.Exec("SET GLOBAL binlog_group_commit_sync_delay = 0") })
}

func repeated(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format+";", i+1)
	}
	return b.String()
}

func TestDoctorOnANativeReplica(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 2)
	source := servers[0]
	replica := servers[1]
	link := followOverLink(t, replica, source)
	source.Exec(`CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY); CREATE TABLE shop.stock (sku VARCHAR(20) PRIMARY KEY, n INT);
		INSERT INTO shop.stock VALUES ('secret-sku', 0); CREATE TABLE shop.log (n INT, seen INT); SET cte_max_recursion_depth = 100000;
		INSERT INTO shop.log WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 50000) SELECT n, 0 FROM r`)
	source.ExecUnlogged("ALTER TABLE shop.log ADD KEY (n)")
	load := lab.StartLoad(t, source)

	// Each fault gets a new exporter, which remembers nothing of the faults before it.
	fault := func(name string, play func(*testing.T, *lab.Exporter)) {
		t.Run(name, func(t *testing.T) {
			replica.CatchUp(source)
			e := startExporter(t, lab.Config(source, replica)+"    inspect: true\n")
			awaitNoFindings(t, e, replica.Name())
			play(t, e)
		})
	}
	fault("slow link", func(t *testing.T, e *lab.Exporter) {
		link.Slow(quarterRate)
		defer link.Heal()
		awaitDiagnosis(t, e, "slow_receive")
	})
	fault("silent link", func(t *testing.T, e *lab.Exporter) {
		link.Silence()
		defer link.Heal()
		awaitDiagnosis(t, e, "silent_link")
	})
	fault("lock", func(t *testing.T, e *lab.Exporter) {
		holder := replica.Session()
		defer holder.Close()
		holder.Exec("LOCK TABLES " + load.Table + " READ")
		assert.Regexp(t, `KILL \d+`, awaitDiagnosis(t, e, "lock_wait"))
	})
	load.Pause()
	fault("duplicate key", func(t *testing.T, e *lab.Exporter) {
		replica.ExecUnlogged("INSERT INTO shop.orders VALUES (0)")
		source.Exec("INSERT INTO shop.orders VALUES (0)")
		assert.Contains(t, awaitDiagnosis(t, e, "apply_error"), "1062")
		replica.ExecUnlogged("DELETE FROM shop.orders")
		replica.Replica("START REPLICA")
	})
	fault("flash sale", func(t *testing.T, e *lab.Exporter) {
		slowCommits(t, replica)
		source.Exec(repeated(1000, "UPDATE shop.stock SET n = %d"))
		assert.Contains(t, awaitDiagnosis(t, e, "hot_row"), "shop.stock takes 100%")
		for _, path := range []string{"/", "/metrics", "/api/v1/status", "/api/v1/episodes"} {
			assert.NotContains(t, e.Get(path), "secret-sku", path)
		}
		assert.Regexp(t, `truelag_binlog_hottest_row_ratio\{.*\} 1\n`, e.Get("/metrics"))
	})
	fault("keyless table", func(t *testing.T, e *lab.Exporter) {
		source.Exec(repeated(1000, "UPDATE shop.log SET seen = 1 WHERE n = 50001 - %d"))
		assert.Contains(t, awaitDiagnosis(t, e, "keyless_table"), "shop.log")
		replica.Replica("STOP REPLICA SQL_THREAD")
		replica.ExecUnlogged("ALTER TABLE shop.log ADD KEY (n)")
		replica.Replica("START REPLICA")
	})
	fault("serial applier, and its cure", func(t *testing.T, e *lab.Exporter) {
		slowCommits(t, replica)
		source.Exec(repeated(1000, "INSERT INTO shop.orders VALUES (%d)"))
		awaitDiagnosis(t, e, "serial_applier")
		lab.Wait(t, "advice that rests on the binlog", func() bool {
			found := doctor.Examine(e.Status())
			require.NotEmpty(t, found)
			statements, ok := strings.CutPrefix(found[0].Advice, "Run: ")
			ok = ok && strings.Contains(fmt.Sprint(found[0].Evidence), "the binlog allows")
			if ok {
				replica.Exec(statements)
			}
			return ok
		})
		assert.EqualValues(t, 16, replica.Int("SELECT @@replica_parallel_workers"))
	})
	fault("big transaction", func(t *testing.T, e *lab.Exporter) {
		replica.SetApplierWorkers(0)
		source.Exec(`CREATE TABLE shop.big (id INT PRIMARY KEY, pad CHAR(32), KEY (pad));
			INSERT INTO shop.big SELECT a.n * 4 + b.n + IF(a.n + b.n = 2, SLEEP(3), 0), MD5(RAND()) FROM shop.log a JOIN shop.log b ON b.n <= 4`)
		named := lab.Poll(func() bool { return strings.Contains(e.Get("/api/v1/episodes"), `"tables":["shop.big"]`) })
		require.True(t, named, "no episode names the table: %s", e.Get("/api/v1/episodes"))
		assert.Contains(t, e.Get("/"), "200,000 rows")
	})
	fault("stopped, without an exporter", func(t *testing.T, e *lab.Exporter) {
		assert.Equal(t, commandResult{stdout: "Nothing is wrong. Servers examined: 2; replicas and pipelines: 1.\n"}, truelag(t, "doctor", "--url="+e.URL))
		replica.Replica("STOP REPLICA SQL_THREAD")
		defer replica.Replica("START REPLICA")
		out := truelag(t, "doctor", "--user=root", "--server="+source.Address, "--server="+replica.Address)
		assert.Equal(t, 1, out.code)
		assert.Regexp(t, `^CRITICAL default/\S+: replication was stopped(.|\n)+Next: .*START REPLICA`, out.stdout)
	})
	fault("dead source, then a failover", func(t *testing.T, e *lab.Exporter) {
		source.Kill()
		assert.Contains(t, awaitDiagnosis(t, e, "server_unreachable"), source.Name())

		replica.Replica("STOP REPLICA")
		replica.Replica("RESET REPLICA ALL")
		replica.Exec("SET GLOBAL read_only = OFF")
		lab.Wait(t, "the inspector to follow the failover", func() bool {
			return strings.Contains(e.Get("/metrics"), fmt.Sprintf("truelag_binlog_hottest_row_ratio{server=%q", replica.Name()))
		})
	})
}

func TestDoctorOnAPipeline(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 2)
	source := servers[0]
	target := servers[1]
	source.Exec("CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY AUTO_INCREMENT, pad LONGTEXT)")
	fromSource := lab.NewLink(t, source.Address)
	toTarget := lab.NewLink(t, target.Address)
	config := strings.Replace(lab.Config(source), source.Address, fromSource.Address, 1) + "    inspect: true\n"

	fault := func(name, keys string, play func(*testing.T, *lab.Exporter)) {
		t.Run(name, func(t *testing.T) {
			e := startExporter(t, config+pipelineKeys(toTarget.Address, keys), "--web.enable-admin-api")
			awaitNoFindings(t, e, "dw")
			defer fromSource.Heal()
			defer toTarget.Heal()
			play(t, e)
		})
	}
	fault("paused", "workers: 4", func(t *testing.T, e *lab.Exporter) {
		require.Zero(t, truelag(t, "pipeline", "pause", "dw", "--url="+e.URL).code)
		awaitDiagnosis(t, e, "pipeline_paused")
		require.Zero(t, truelag(t, "pipeline", "resume", "dw", "--url="+e.URL).code)
	})
	fault("small batches", "batch: 5", func(t *testing.T, e *lab.Exporter) {
		// The pause makes a backlog, however slowly the source writes.
		require.Zero(t, truelag(t, "pipeline", "pause", "dw", "--url="+e.URL).code)
		source.Exec(repeated(3000, "INSERT INTO shop.orders (pad) VALUES (%d)"))
		toTarget.Delay(10 * time.Millisecond)
		require.Zero(t, truelag(t, "pipeline", "resume", "dw", "--url="+e.URL).code)
		assert.Contains(t, awaitDiagnosis(t, e, "raise_batch"), "batch: 20")
	})
	fault("distant target", "workers: 4", func(t *testing.T, e *lab.Exporter) {
		toTarget.Delay(200 * time.Millisecond)
		lab.StartLoad(t, source)
		awaitDiagnosis(t, e, "distant_target")
	})
	fault("slow source", "workers: 4", func(t *testing.T, e *lab.Exporter) {
		fromSource.Slow(100_000)
		source.Exec(repeated(500, "INSERT INTO shop.orders (pad) VALUES (RPAD(%d, 10000, 'x'))"))
		assert.Contains(t, awaitDiagnosis(t, e, "slow_receive"), "More workers or a faster target will not help")
	})
	fault("missing row", "workers: 4", func(t *testing.T, e *lab.Exporter) {
		target.Exec("DELETE FROM shop.orders WHERE id = 1")
		source.Exec("DELETE FROM shop.orders WHERE id = 1")
		assert.Contains(t, awaitDiagnosis(t, e, "pipeline_failed"), "pipeline skip --gtid=")
	})
}
