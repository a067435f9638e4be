package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

// fleetBench measures truelag on many listed servers. A few real servers stand in for them, each under many names.
type fleetBench struct {
	size               int
	length, fetchEvery time.Duration
	version            string
	pages              []string
	asPairs            bool
}

func newFleetBench(cmd *kingpin.CmdClause) *fleetBench {
	b := &fleetBench{}
	cmd.Flag("servers", "The size of the fleet.").Default("200").IntVar(&b.size)
	cmd.Flag("server", "The fleet's server.").Default(string(lab.MariaDB)).EnumVar(&b.version, versionNames()...)
	cmd.Flag("pairs", "List a source and a replica in each of many topologies, over TCP and TLS.").BoolVar(&b.asPairs)
	cmd.Flag("fleet-time", "How long to watch the fleet.").Default("20s").DurationVar(&b.length)
	cmd.Flag("page", "A page to fetch.").Default("/metrics", "/api/v1/status", "/").StringsVar(&b.pages)
	cmd.Flag("fetch-every", "How often to fetch the pages.").Default("1s").DurationVar(&b.fetchEvery)
	return b
}

func (b *fleetBench) run(r *run) {
	p := startSerialPair(r, lab.Version(b.version), "--max-connections=10000")
	start := b.startWideTopology
	if b.asPairs {
		start = b.startPairs
	}
	e, live := start(r, p)
	b.measure(r, e, live)
}

// startWideTopology lists one source with all the others as its replicas, over Unix sockets. A tenth lead to a frozen server.
func (b *fleetBench) startWideTopology(r *run, p lab.Pair) (e *lab.Exporter, live int) {
	hung := lab.Start(r, lab.Version(b.version), "--max-connections=10000")
	hung.Follow(p.Source)
	live = b.size - b.size/10
	e = startTruelag(r, lab.Config(p.Source)+aliases(r, "hung", hung, b.size-live)+aliases(r, "replica", p.Replica, live-1))
	awaitServersUp(r, e, b.size)
	hung.Freeze()
	awaitServersUp(r, e, live)
	return e, live
}

func (b *fleetBench) startPairs(r *run, p lab.Pair) (e *lab.Exporter, live int) {
	e = startTruelag(r, pairsConfig(p, b.size/2))
	live = b.size / 2 * 2
	awaitServersUp(r, e, live)
	return e, live
}

// pairsConfig lists the same pair in several topologies, with the default TLS.
func pairsConfig(p lab.Pair, pairs int) string {
	p.Source.MonitorAccount()
	p.Replica.MonitorAccount()
	var config strings.Builder
	config.WriteString("topologies:\n")
	for i := range pairs {
		fmt.Fprintf(&config, "  - {name: t%d, user: truelag, password: %s, servers: [{address: %q}, {address: %q}]}\n",
			i, lab.MonitorPassword, p.Source.Address, p.Replica.Address)
	}
	return config.String()
}

func awaitServersUp(r *run, e *lab.Exporter, count int) {
	lab.Wait(r, fmt.Sprint(count, " servers to be up"), func() bool { return int(sumOf(e.Get("/metrics"), "truelag_server_up{")) == count })
}

func (b *fleetBench) measure(r *run, e *lab.Exporter, live int) {
	times := map[string][]time.Duration{}
	readings := sumOf(e.Get("/metrics"), samplesTotal)
	start := time.Now()
	cpu := processCPU(r, e.PID())
	for time.Since(start) < b.length {
		for _, path := range b.pages {
			asked := time.Now()
			fetch(r, e.URL+path)
			times[path] = append(times[path], time.Since(asked))
		}
		// A fetch may meet any moment of a round of readings.
		anyMoment := rand.N(100 * time.Millisecond)
		time.Sleep(b.fetchEvery - time.Since(start)%b.fetchEvery + anyMoment)
	}
	cpu = processCPU(r, e.PID()) - cpu
	elapsed := time.Since(start).Seconds()
	readings = sumOf(e.Get("/metrics"), samplesTotal) - readings

	tableHead(fmt.Sprintf("%d servers, %d of them hung, for %v, with each page fetched every %v", b.size, b.size-live, b.length, b.fetchEvery), "figure", "value")
	tableRow("readings of each live server a second", fmt.Sprintf("%.1f", readings/elapsed/float64(live)))
	tableRow("CPU", fmt.Sprintf("%.0f%% of a core", 100*cpu.Seconds()/elapsed))
	tableRow("peak memory", fmt.Sprintf("%.0f MiB", peakMiB(r, e.PID())))
	for _, path := range b.pages {
		tableRow("`"+path+"`, median and worst", milliseconds(quantile(times[path], 0.5))+", "+milliseconds(quantile(times[path], 1)))
	}
}
