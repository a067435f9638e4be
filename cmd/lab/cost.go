package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("cost", "Measure what monitoring costs: each reading, a large fleet, and the source's own work.",
	func(cmd *kingpin.CmdClause) func(*run) {
		parts := cmd.Arg("part", "Which to run. The default is all.").Default("reading", "fleet", "source").Enums("reading", "fleet", "source")
		fleet := newFleetBench(cmd)
		return func(r *run) {
			benchmarks := map[string]func(*run){
				"reading": benchReading,
				"source":  benchSource,
				"fleet":   fleet.run,
			}
			for _, part := range *parts {
				r.part(benchmarks[part])
			}
		}
	})

const samplesTotal = "truelag_server_samples_total{"

// benchReading compares the CPU that one reading costs truelag and mysqld_exporter. Both read ten times a second. It uses MySQL
// 8.0, the newest version that Debian's mysqld_exporter can read.
func benchReading(r *run) {
	const length = 10 * time.Second
	p := startSerialPair(r, lab.MySQL80)
	tableHead("CPU for one reading", "monitor", "its own", "on the source", "on the replica")

	for _, pairs := range []int{1, 5} {
		r.part(func(r *run) { costOfTruelag(r, p, pairs, length) })
	}

	address := lab.FreeAddress(r)
	cmd := lab.Command(r, "prometheus-mysqld-exporter", "--web.listen-address="+address, "--collect.slave_status",
		"--no-collect.global_status", "--no-collect.global_variables", "--no-collect.info_schema.innodb_cmp",
		"--no-collect.info_schema.innodb_cmpmem", "--no-collect.info_schema.query_response_time")
	cmd.Env = append(cmd.Env, "DATA_SOURCE_NAME=truelag:"+lab.MonitorPassword+"@tcp("+p.Replica.Address+")/")
	peer := lab.Background(r, cmd)
	url := "http://" + address + "/metrics"
	lab.Wait(r, "mysqld_exporter to read the replica", func() bool {
		_, page, _ := lab.Request(http.MethodGet, url, nil)
		return strings.Contains(page, "mysql_slave_status_seconds_behind_master")
	})
	const readings = length / (100 * time.Millisecond)
	before := processCPU(r, peer.PID())
	ticks := time.Tick(100 * time.Millisecond)
	for range readings {
		<-ticks
		fetch(r, url)
	}
	tableRow("mysqld_exporter, replica status only", milliseconds((processCPU(r, peer.PID())-before)/readings), "-", "-")
}

// costOfTruelag lists the same pair in several topologies. Waking the process costs the same for any number of servers, so the
// cost of one reading falls as that number grows.
func costOfTruelag(r *run, p lab.Pair, pairs int, length time.Duration) {
	e := startTruelag(r, pairsConfig(p, pairs))
	lab.Wait(r, "truelag to warm up", func() bool { return sumOf(e.Get("/metrics"), samplesTotal) > float64(30*pairs) })
	spent := func() (cpu [3]time.Duration) {
		cpu[0] = processCPU(r, e.PID())
		for i, s := range []*lab.Server{p.Source, p.Replica} {
			for _, thread := range s.Rows("SELECT thread_os_id FROM performance_schema.threads WHERE processlist_user = 'truelag'") {
				cpu[i+1] += threadCPU(r, s.PID(), thread.Uint("thread_os_id"))
			}
		}
		return cpu
	}
	readingsBefore := sumOf(e.Get("/metrics"), samplesTotal)
	before := spent()
	time.Sleep(length)
	after := spent()
	readings := sumOf(e.Get("/metrics"), samplesTotal) - readingsBefore
	each := func(i int, n float64) string { return milliseconds((after[i] - before[i]) / time.Duration(n)) }
	if pairs == 1 {
		tableRow("truelag, 2 servers", each(0, readings), each(1, readings/2), each(2, readings/2))
	} else {
		// The servers' cost is left out. A server that answers several readings at once has a warm cache, and would look too cheap.
		tableRow(fmt.Sprintf("truelag, %d servers", 2*pairs), each(0, readings), "-", "-")
	}
}

// benchSource measures what monitoring costs the source's own clients. It compares many pairs of short periods. truelag is
// suspended in one period of each pair, chosen at random, so that any drift affects both sides alike.
func benchSource(r *run) {
	p := startSerialPair(r, lab.MySQL84, "--innodb-buffer-pool-size=512M", "--innodb-redo-log-capacity=1G")
	sysbench := func(args ...string) *exec.Cmd {
		return lab.Command(r, "sysbench", p.Source.SysbenchArgs("oltp_write_only", append(args, "--table-size=20000")...)...)
	}
	// The replica stays listed but idle, so that it takes no CPU from the source.
	p.Replica.Replica("STOP REPLICA")
	p.Source.Exec("CREATE DATABASE sbtest")
	lab.Output(r, sysbench("prepare"))
	update := lab.LongUpdate(p.Source, 17, 0)
	e := startTruelag(r, lab.Config(p.Source, p.Replica))
	signals := [2]syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}

	const pairs = 100
	const period = 300 * time.Millisecond
	load := lab.Background(r, sysbench("run", "--threads=4", "--time=0"))
	var sum, squares float64
	for range pairs {
		var rates [2]float64
		for _, watched := range rand.Perm(2) {
			e.Signal(signals[watched])
			start := time.Now()
			before := p.Source.GTIDs().Count()
			time.Sleep(period)
			rates[watched] = float64(p.Source.GTIDs().Count()-before) / time.Since(start).Seconds()
		}
		change := 200 * (rates[1] - rates[0]) / (rates[1] + rates[0])
		sum += change
		squares += change * change
	}
	load.Kill()
	var stalls [2][]time.Duration
	for round := range 12 {
		e.Signal(signals[round%2])
		stalls[round%2] = append(stalls[round%2], longestCommitBeside(p.Source, update))
	}
	mean := sum / pairs
	tableHead("The source's own work", "figure", "monitored, against unmonitored")
	tableRow(fmt.Sprintf("sysbench `oltp_write_only` in %d pairs of %v: mean and 95%% interval", pairs, period),
		fmt.Sprintf("%+.1f%% ± %.1f%%", mean, 2*math.Sqrt((squares/pairs-mean*mean)/pairs)))
	tableRow("slowest small commit beside an UPDATE of 131,072 rows: median of 6",
		milliseconds(quantile(stalls[1], 0.5))+" against "+milliseconds(quantile(stalls[0], 0.5)))
}

func longestCommitBeside(source *lab.Server, large string) (longest time.Duration) {
	done := make(chan struct{})
	go func() {
		source.Exec(large)
		close(done)
	}()
	for {
		select {
		case <-done:
			return longest
		case <-time.After(2 * time.Millisecond):
			start := time.Now()
			source.Exec("UPDATE sbtest.sbtest1 SET k = k + 1 WHERE id = 1")
			longest = max(longest, time.Since(start))
		}
	}
}
