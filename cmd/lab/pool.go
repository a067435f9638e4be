package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("health", "Measure the rate of /health, and the time that /health and /wait take in a large topology.",
	func(cmd *kingpin.CmdClause) func(*run) {
		parts := cmd.Arg("part", "Which to run. The default is all.").Default("rate", "fleet").Enums("rate", "fleet")
		size := cmd.Flag("servers", "The size of the large topology.").Default("2000").Int()
		interval := cmd.Flag("interval", "How often its servers are read.").Default("1s").Duration()
		return func(r *run) {
			benchmarks := map[string]func(*run){"rate": benchHealthRate, "fleet": func(r *run) { benchPoolOfFleet(r, *size, *interval) }}
			for _, part := range *parts {
				r.part(benchmarks[part])
			}
		}
	})

func benchHealthRate(r *run) {
	const connections = 16
	const length = time.Second
	const rounds = 5
	p := startSerialPair(r, lab.MariaDB)
	self, err := os.Executable()
	lab.Must(r, err)
	empty := lab.FreeAddress(r)
	lab.Background(r, lab.Command(r, self, "empty-handler", empty))
	path := "/health/lab/" + p.Replica.Name() + "?max_lag=2s&keep=1"
	urls := [2]string{watchPair(r, p).URL + path, "http://" + empty + path}

	tableHead(fmt.Sprintf("Checks a second over %d connections, with the client on the same machine: median of %d runs", connections, rounds),
		"method", "`/health`", "an empty Go handler", "share")
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		var rates [2][]float64
		for round := range 2 * rounds {
			var answers atomic.Int64
			runClients(connections, length, func(context.Context, int) {
				if ask(r, method, urls[round%2]) == http.StatusOK {
					answers.Add(1)
				}
			})
			rates[round%2] = append(rates[round%2], float64(answers.Load())/length.Seconds())
		}
		own, peer := quantile(rates[0], 0.5), quantile(rates[1], 0.5)
		tableRow(method, fmt.Sprintf("%.0f", own), fmt.Sprintf("%.0f", peer), fmt.Sprintf("%.0f%%", 100*own/peer))
	}
}

// benchPoolOfFleet times one request after another, in a small and a large topology. One real replica stands in for all.
func benchPoolOfFleet(r *run, size int, interval time.Duration) {
	p := startSerialPair(r, lab.MariaDB, "--max-connections=10000")
	tableHead(fmt.Sprint("One request after another, with an interval of ", interval), "servers", "request", "not 200", "median", "p99")
	for _, servers := range []int{10, size} {
		r.part(func(r *run) {
			e := startTruelag(r, lab.Config(p.Source)+aliases(r, "replica", p.Replica, servers-1)+fmt.Sprintf("    interval: %v\n", interval))
			// The logins and the first readings of so many names would keep the one real server busy.
			lab.Wait(r, "each server's load to be read", func() bool {
				time.Sleep(time.Second)
				return strings.Count(e.Get("/metrics"), "\ntruelag_server_threads_running{") == servers
			})
			timeRequests(r, e.URL, p.Source, servers)
		})
	}
}

// timeRequests takes the kinds of request in turn, so that they all meet the same load.
func timeRequests(r *run, url string, source *lab.Server, servers int) {
	const length = 8 * time.Second
	kinds := []struct {
		name, path string
		times      []time.Duration
		refused    int
	}{
		{name: "`/-/ready`, for comparison", path: "/-/ready"},
		{name: "`/health`", path: "/health/lab/ANY?keep=1"},
		{name: "`/wait` for one server, with `gtid`", path: "/wait/lab/replica0?gtid=GTID"},
		{name: "`/wait` for one server, without", path: "/wait/lab/replica0"},
		{name: "`/wait` for any replica, with `gtid`", path: "/wait/lab?gtid=GTID"},
	}
	runClients(1, length, func(context.Context, int) {
		for _, i := range rand.Perm(len(kinds)) {
			time.Sleep(rand.N(2 * time.Millisecond))
			kind := &kinds[i]
			path := strings.NewReplacer("ANY", fmt.Sprint("replica", rand.IntN(servers-1)), "GTID", source.GTIDs().String()).Replace(kind.path)
			started := time.Now()
			if ask(r, http.MethodGet, url+path) != http.StatusOK {
				kind.refused++
			}
			kind.times = append(kind.times, time.Since(started))
		}
	})
	for _, kind := range kinds {
		tableRow(fmt.Sprint(servers), kind.name, fmt.Sprint(kind.refused, " of ", len(kind.times)),
			milliseconds(quantile(kind.times, 0.5)), milliseconds(quantile(kind.times, 0.99)))
	}
}
