package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"golang.org/x/sys/unix"

	"github.com/truelag/truelag/internal/lab"
)

// pipelineConfig returns the flag for one pipeline, on default settings, from the source's present position.
func pipelineConfig(r *run, source, target *lab.Server) string {
	config := lab.Config(source) + fmt.Sprintf("    pipelines: [{name: bench, target: {address: %q}, start: {gtid: %q}}]\n", target.Address, source.GTIDs())
	return "--config.file=" + lab.WriteFile(r, "truelag.yaml", config)
}

func exportPipeline(r *run, config string) *lab.Exporter {
	e := lab.StartExporter(r, truelag(), config, "--web.enable-admin-api")
	lab.Wait(r, "the pipeline to run", func() bool { return e.Status().Topologies[0].Pipelines[0].State == "running" })
	return e
}

var _ = register("apply-memory", "Measure a pipeline's memory under one 2 GiB transaction, and under a 2 GiB backlog.", func(*kingpin.CmdClause) func(*run) {
	return func(r *run) {
		servers := lab.StartAll(r, lab.MySQL84, 2, tuned(lab.MySQL84)...)
		source := servers[0]
		target := servers[1]
		for _, s := range servers {
			s.Exec("CREATE DATABASE sbtest; CREATE TABLE sbtest.t (id INT PRIMARY KEY, n INT, pad BLOB);" +
				"INSERT INTO sbtest.t SELECT n, 0, REPEAT('m', 4000) FROM " + numbers(4))
		}
		// Each pass logs both images of 10,000 rows: 80 MB.
		const passes = 27
		config := pipelineConfig(r, source, target) // The second run goes on from the checkpoint, so its `start` must stay the same.
		measure := func(what string, write func()) {
			r.part(func(r *run) {
				e := exportPipeline(r, config)
				before := binlogBytes(source)
				write()
				for want := checksums(source); !slices.Equal(checksums(target), want); time.Sleep(time.Second) {
					p := e.Status().Topologies[0].Pipelines[0]
					if p.FailedAt != "" {
						r.Fatalf("%s", p.Error)
					}
				}
				fmt.Printf("%s, %.2f GiB of binlog: peak resident memory %.0f MiB\n", what, float64(binlogBytes(source)-before)/(1<<30), peakMiB(r, e.PID()))
			})
		}
		measure("one transaction", func() { source.Exec("BEGIN;" + strings.Repeat("UPDATE sbtest.t SET n = n + 1;", passes) + "COMMIT") })
		measure("a stalled target", func() {
			lock := target.Session()
			defer lock.Close()
			lock.Exec("LOCK TABLES sbtest.t WRITE")
			for i := range passes * 1000 {
				source.Exec("UPDATE sbtest.t SET n = n + 1 WHERE id BETWEEN ? AND ? + 9", i%1000*10, i%1000*10)
			}
		})
	}
})

func binlogBytes(s *lab.Server) (size uint64) {
	for _, row := range s.Rows("SHOW BINARY LOGS") {
		size += row.Uint("file_size")
	}
	return size
}

var _ = register("apply-delay", "Measure the delay from commit to visibility at 500 transactions a second.", func(*kingpin.CmdClause) func(*run) {
	return func(r *run) {
		truelag()
		servers := lab.StartAll(r, lab.MySQL84, 3)
		source := servers[0]
		replica := servers[1]
		target := servers[2]
		for _, s := range servers {
			s.ExecUnlogged("CREATE DATABASE sbtest; CREATE TABLE sbtest.t (id INT PRIMARY KEY, pad CHAR(180))")
		}
		replica.Follow(source)
		best := time.Hour
		for _, workers := range []int{0, 4} {
			replica.SetApplierWorkers(workers)
			best = min(best, reportDelay(fmt.Sprintf("native, %d workers", workers), source, replica))
		}
		replica.Shutdown()
		exportPipeline(r, pipelineConfig(r, source, target))
		fmt.Printf("the pipeline's p99 is %.1f times the best native one\n", float64(reportDelay("pipeline", source, target))/float64(best))
	}
})

// reportDelay times each row from the start of its commit until a reader, which polls every 100 µs, sees it. It returns the p99.
func reportDelay(name string, source, follower *lab.Server) time.Duration {
	const rows, warmUp, interval = 3000, 250, 2 * time.Millisecond
	const highest = "SELECT IFNULL(MAX(id), 0) FROM sbtest.t"
	first := int(source.Int(highest)) + 1
	sent := make([]time.Time, rows)
	seen := make([]time.Time, 0, rows)
	var writer sync.WaitGroup
	writer.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for i := range sent {
			<-tick.C
			sent[i] = time.Now()
			source.Exec("INSERT INTO sbtest.t VALUES (?, REPEAT('d', 180))", first+i)
		}
	})
	for len(seen) < rows {
		for has := int(follower.Int(highest)) - first + 1; len(seen) < has; {
			seen = append(seen, time.Now())
		}
		pause(100 * time.Microsecond)
	}
	writer.Wait()
	var delays []time.Duration
	for i := warmUp; i < rows; i++ {
		delays = append(delays, seen[i].Sub(sent[i]).Round(time.Microsecond))
	}
	slices.Sort(delays)
	p99 := delays[len(delays)*99/100]
	fmt.Printf("%-18s median %v, p99 %v\n", name, delays[len(delays)/2], p99)
	return p99
}

// pause sleeps for times that are too short for Go's timers.
func pause(d time.Duration) { _ = unix.Nanosleep(new(unix.NsecToTimespec(d.Nanoseconds())), nil) }
