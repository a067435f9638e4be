package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

var _ = register("throttle", "Measure the throttle: how fast it acts, bulk jobs, a flash sale, and the rate of checks.",
	func(cmd *kingpin.CmdClause) func(*run) {
		all := []string{"gate", "link", "applier", "mixed", "healthy", "sale", "checks"}
		parts := cmd.Arg("part", "Which to run. The default is all.").Default(all...).Enums(all...)
		return func(r *run) {
			benchmarks := map[string]func(*run){"gate": benchGate, "sale": benchFlashSale, "checks": benchChecks}
			for name, setup := range jobSetups {
				benchmarks[name] = func(r *run) { benchJob(r, setup) }
			}
			for _, part := range *parts {
				r.part(benchmarks[part])
			}
		}
	})

var _ = register("empty-handler", "Serve an empty HTTP handler, which is the peer of the throttle's checks.",
	func(cmd *kingpin.CmdClause) func(*run) {
		address := cmd.Arg("address", "").Required().String()
		return func(r *run) {
			lab.Must(r, http.ListenAndServe(*address, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
		}
	}).Hidden()

const checkPath = "/check/bench/mysql/lab"

var checkClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}

// mayProceed asks the throttle with a HEAD request, as gh-ost does.
func mayProceed(base string) bool {
	resp, err := checkClient.Head(base + checkPath)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// runClients calls work in a loop on each of n goroutines, until length has passed.
func runClients(n int, length time.Duration, work func(ctx context.Context, client int)) {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			for ctx.Err() == nil {
				work(ctx, i)
			}
		})
	}
	all.Wait()
}

// benchGate times the gate against the moments at which the true lag passes max_lag.
func benchGate(r *run) {
	p := startSerialPair(r, lab.MySQL84)
	e := watchPair(r, p)
	delay := func(over bool) (d time.Duration) {
		var crossed, acted time.Time
		for crossed.IsZero() || acted.IsZero() {
			if crossed.IsZero() && (p.Load.Truth(p.Replica) > 1) == over {
				crossed = time.Now()
			}
			if acted.IsZero() && shutByLag(r, e) == over {
				acted = time.Now()
			}
			time.Sleep(5 * time.Millisecond)
		}
		return acted.Sub(crossed)
	}
	tableHead("The gate's delay after true lag passes 1 s: range of 5 runs; negative is early", "fault", "shutting", "reopening")
	for _, fault := range []struct {
		name  string
		start func() (repair func())
	}{
		{"slow link, `Seconds_Behind` at 0", func() func() { p.Link.Slow(lab.LoadBytesPerSecond / 4); return p.Link.Heal }},
		{"table locked", func() func() {
			session := p.Load.Block(p.Replica)
			return session.Close
		}},
	} {
		var shutting, reopening []time.Duration
		for range 5 {
			lab.Wait(r, "the gate to open", func() bool { return mayProceed(e.URL) })
			repair := fault.start()
			shutting = append(shutting, delay(true))
			time.Sleep(rand.N(time.Second))
			repair()
			reopening = append(reopening, delay(false))
			time.Sleep(time.Second + rand.N(100*time.Millisecond))
		}
		span := func(d []time.Duration) string {
			return milliseconds(quantile(d, 0)) + " to " + milliseconds(quantile(d, 1))
		}
		tableRow(fault.name, span(shutting), span(reopening))
	}
}

// shutByLag reports whether the throttle refuses because of lag. The status code cannot tell, because a client that asks this
// often is also refused by pacing.
func shutByLag(r *run, e *lab.Exporter) bool {
	return strings.Contains(fetch(r, e.URL+checkPath), "Threshold exceeded")
}

// benchFlashSale has every client update one row.
func benchFlashSale(r *run) {
	const length = 5 * time.Second
	const watermark = 32
	source := lab.Start(r, lab.MySQL84)
	source.Exec("CREATE DATABASE lab; CREATE TABLE lab.stock (id INT PRIMARY KEY, sold BIGINT); INSERT INTO lab.stock VALUES (1, 0)")
	source.DB.SetMaxIdleConns(1000)
	e := startTruelag(r, lab.Config(source)+fmt.Sprintf("    throttle: {max_threads_running: %d}\n", watermark))
	lab.Wait(r, "the gate to open", func() bool { return mayProceed(e.URL) })
	observer := lab.Connect(r, source.Options())

	sale := func(n int, asks bool) (cells []string) {
		var sold atomic.Int64
		var running []float64
		buy := func(ctx context.Context, _ int) {
			if asks && !mayProceed(e.URL) {
				time.Sleep(rand.N(time.Second))
				return
			}
			source.Exec("UPDATE lab.stock SET sold = sold + 1 WHERE id = 1")
			if ctx.Err() == nil {
				sold.Add(1)
			}
		}
		runClients(n+1, length, func(ctx context.Context, client int) {
			if client > 0 {
				buy(ctx, client)
				return
			}
			threads, err := server.ThreadsRunning(context.Background(), observer)
			lab.Must(r, err)
			running = append(running, float64(threads))
			time.Sleep(10 * time.Millisecond)
		})
		return []string{fmt.Sprintf("%.0f", float64(sold.Load())/length.Seconds()), fmt.Sprintf("%.0f", quantile(running, 0.99))}
	}
	runClients(500, time.Second, func(context.Context, int) { source.Exec("DO SLEEP(0.5)") }) // This opens the connections.
	tableHead(fmt.Sprintf("A flash sale on one row, %v each; the watermark is %d, and a refused client waits up to 1 s", length, watermark),
		"commits", "clients", "unthrottled, a second", "p99 `Threads_running`", "throttled, a second", "p99 `Threads_running`")
	for _, commits := range []string{"not synced", "synced"} {
		for _, n := range []int{16, 100, 500} {
			tableRow(slices.Concat([]string{commits, fmt.Sprint(n)}, sale(n, false), sale(n, true))...)
		}
		source.Exec("SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1") // These are MySQL's defaults.
	}
}

func benchChecks(r *run) {
	const connections = 16
	const length = 2 * time.Second
	p := startSerialPair(r, lab.MariaDB)
	self, err := os.Executable()
	lab.Must(r, err)
	address := lab.FreeAddress(r)
	lab.Background(r, lab.Command(r, self, "empty-handler", address))
	names := []string{"truelag", "an empty Go handler"}
	urls := []string{watchPair(r, p).URL, "http://" + address}

	var rates, tails [2][]float64
	for round := range 6 {
		var times [connections][]float64
		url := urls[round%2]
		lab.Wait(r, "a check to pass", func() bool { return mayProceed(url) })
		runClients(connections, length, func(_ context.Context, client int) {
			start := time.Now()
			mayProceed(url)
			times[client] = append(times[client], time.Since(start).Seconds()*1e3)
		})
		var all []float64
		for _, t := range times {
			all = append(all, t...)
		}
		rates[round%2] = append(rates[round%2], float64(len(all))/length.Seconds())
		tails[round%2] = append(tails[round%2], quantile(all, 0.99))
	}
	tableHead(fmt.Sprintf("Checks over %d connections, with the client on the same machine: median of 3 runs", connections), "server", "checks a second", "p99")
	for i, name := range names {
		tableRow(name, fmt.Sprintf("%.0f", quantile(rates[i], 0.5)), fmt.Sprintf("%.1f ms", quantile(tails[i], 0.5)))
	}
}
