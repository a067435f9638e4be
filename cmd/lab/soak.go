package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("soak", "Run everything at once under random faults, and check the data, the answers and the resources.",
	func(cmd *kingpin.CmdClause) func(*run) {
		length := cmd.Flag("for", "How long.").Default("30m").Duration()
		version := cmd.Flag("server", "The server to use.").Default(string(lab.MySQL84)).Enum(versionNames()...)
		seed := cmd.Flag("seed", "It picks the faults.").Default("1").Uint64()
		return func(r *run) { startSoak(r, lab.Version(*version), *seed).runFor(*length) }
	})

// soak is a source with two native replicas in a chain, and two pipelines. Only the source is listed, and truelag discovers the replicas.
type soak struct {
	*run
	lab.Pair
	leaf *lab.Server
	// followers holds each replica and each pipeline's target, under the name by which truelag reports its lag.
	followers map[string]*lab.Server
	proxy     *lab.HAProxy
	random    *rand.Rand

	// Only the goroutine that injects the faults uses exporter. The url stays the same over its restarts.
	exporter            *lab.Exporter
	url                 string
	configFile, storage string
	relay               string

	promises soakPromises
}

func startSoak(r *run, v lab.Version, seed uint64) *soak {
	more := lab.StartAll(r, v, 3)
	s := &soak{run: r, Pair: startSerialPair(r, v), leaf: more[0], random: rand.New(rand.NewPCG(seed, 0)), storage: lab.TempDir(r), relay: lab.TempDir(r)}
	s.leaf.Exec("SET GLOBAL read_only = ON")
	s.leaf.Follow(s.Replica)
	s.followers = map[string]*lab.Server{s.Replica.Address: s.Replica, s.leaf.Address: s.leaf, "rows": more[1], "sql": more[2]}
	s.promises = newSoakPromises()
	s.Source.Exec(`CREATE TABLE lab.account (id INT PRIMARY KEY, balance BIGINT NOT NULL, tag INT UNIQUE);
		CREATE TABLE lab.journal (account INT, note VARCHAR(40)); CREATE TABLE lab.spare (id INT PRIMARY KEY); CREATE TABLE lab.live LIKE lab.spare`)
	for id := range 50 {
		s.Source.Exec("INSERT INTO lab.account VALUES (?, 0, NULL)", id)
	}
	lab.LongUpdate(s.Source, 14, 0)

	s.configFile = lab.WriteFile(r, "truelag.yaml", s.config(5000))
	s.exporter = lab.StartExporter(r, truelag(), s.exporterArgs()...)
	s.url = s.exporter.URL
	s.awaitRecovery()
	s.proxy = lab.StartHAProxy(r, lab.ReadFile(r, "deploy/haproxy/haproxy.cfg"), s.exporter.Address, s.Source, s.Replica, s.leaf)
	return s
}

func (s *soak) config(batch int) string {
	return lab.Config(s.Source) + fmt.Sprintf(`    discover: {replication: true, allow: [%q, %q], refresh: 2s}
    heartbeat: {write: true}
    inspect: true
    pipelines:
      - {name: rows, target: {address: %q}, start: {copy: true}, batch: %d}
      - {name: sql, target: {address: %q}, start: {gtid: ""}, writer: sql, relay: {dir: %q}}
`, s.Replica.Address, s.leaf.Address, s.followers["rows"].Address, batch, s.followers["sql"].Address, s.relay)
}

func (s *soak) exporterArgs() []string {
	return []string{"--config.file=" + s.configFile, "--storage.path=" + s.storage, "--web.enable-admin-api"}
}

// runFor restarts truelag only in the first half and at the very end, so that one process lives long enough to show a leak.
func (s *soak) runFor(length time.Duration) {
	var clients sync.WaitGroup
	s.startClients(&clients, length)
	faults := map[string]int{}
	resources := map[string][]float64{}
	for start := time.Now(); time.Since(start) < length; {
		mayRestart := time.Since(start) < length/2
		faults[s.injectFault(mayRestart)]++
		if !mayRestart {
			s.noteResources(resources)
		}
	}
	s.killExporter()
	s.awaitRecovery()
	clients.Wait()
	s.Load.Pause()
	s.compareData()

	fmt.Printf("\nFaults: %v\nThe data are identical.\n", faults)
	isKept := s.promises.report()
	isFlat := reportResources(resources)
	if !isKept || !isFlat {
		s.Fatalf("the soak test has failed")
	}
}

func (s *soak) noteResources(resources map[string][]float64) {
	page := s.exporter.Get("/metrics")
	for _, gauge := range []string{"go_goroutines", "process_open_fds", "process_resident_memory_bytes"} {
		resources[gauge] = append(resources[gauge], sumOf(page, gauge+" "))
	}
	resources["series"] = append(resources["series"], float64(strings.Count(page, "\ntruelag_")))
	file, err := os.Stat(filepath.Join(s.storage, "state.db"))
	lab.Must(s, err)
	resources["bytes in state.db"] = append(resources["bytes in state.db"], float64(file.Size()))
}

// reportResources reports whether all have stayed flat. The state file may grow, because it keeps the episodes.
func reportResources(resources map[string][]float64) (isFlat bool) {
	isFlat = true
	tableHead("Medians of one process, taken after each recovery", "", "third quarter", "last quarter")
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		all := resources[name]
		earlier := quantile(all[:len(all)/2], 0.5)
		later := quantile(all[len(all)/2:], 0.5)
		tableRow(name, fmt.Sprintf("%.0f", earlier), fmt.Sprintf("%.0f", later))
		if later > 1.25*earlier && name != "bytes in state.db" {
			isFlat = false
		}
	}
	return isFlat
}

func (s *soak) awaitRecovery() {
	for name := range s.followers {
		if !lab.Poll(func() bool { return caughtUp(s.exporter.Replica(name)) }) {
			s.Fatalf("%s did not recover: %+v\n%s", name, s.exporter.Replica(name), s.exporter.Log())
		}
	}
}

func (s *soak) compareData() {
	checksums := func(on *lab.Server) (sums []string) {
		for _, table := range []string{s.Load.Table, "lab.account", "lab.journal", "lab.wide", "lab.live", "lab.spare"} {
			sums = append(sums, on.Rows("CHECKSUM TABLE " + table)[0].Text("checksum"))
		}
		return sums
	}
	want := checksums(s.Source)
	for name, follower := range s.followers {
		lab.Wait(s, name+" to have the source's data", func() bool { return slices.Equal(want, checksums(follower)) })
	}
}
