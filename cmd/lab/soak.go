package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
)

var _ = register("soak", "Run everything at once under random faults, and check the data, the lag and the resources.",
	func(cmd *kingpin.CmdClause) func(*run) {
		length := cmd.Flag("for", "How long.").Default("30m").Duration()
		version := cmd.Flag("server", "The server to use.").Default(string(lab.MySQL84)).Enum(versionNames()...)
		seed := cmd.Flag("seed", "It picks the faults.").Default("1").Uint64()
		return func(r *run) { startSoak(r, lab.Version(*version), *seed).injectFaults(*length) }
	})

// soak is a source with two native replicas in a chain, and two pipelines.
type soak struct {
	*run
	lab.Pair
	random          *rand.Rand
	followers       map[string]*lab.Server // The key is the name under which truelag reports the follower's lag.
	exporter        *lab.Exporter
	config          func(batch int) string
	configFile      string
	checkedReadings int // This counts the readings that were checked while a follower was truly behind.
}

func startSoak(r *run, v lab.Version, seed uint64) *soak {
	s := &soak{run: r, Pair: startSerialPair(r, v), random: rand.New(rand.NewPCG(seed, 0))}
	more := lab.StartAll(r, v, 3)
	leaf := more[0]
	leaf.Exec("SET GLOBAL read_only = ON")
	leaf.Follow(s.Replica)
	s.followers = map[string]*lab.Server{s.Replica.Name(): s.Replica, leaf.Name(): leaf, "rows": more[1], "sql": more[2]}
	s.Source.Exec(`CREATE TABLE lab.account (id INT PRIMARY KEY, balance BIGINT NOT NULL, tag INT UNIQUE);
		CREATE TABLE lab.journal (account INT, note VARCHAR(40)); CREATE TABLE lab.spare (id INT PRIMARY KEY); CREATE TABLE lab.live LIKE lab.spare`)
	for id := range 50 {
		s.Source.Exec("INSERT INTO lab.account VALUES (?, 0, NULL)", id)
	}
	lab.LongUpdate(s.Source, 13, 0)

	relay := lab.TempDir(r)
	s.config = func(batch int) string {
		return lab.Config(s.Source, s.Replica, leaf) + fmt.Sprintf(`    heartbeat: {write: true}
    inspect: true
    pipelines:
      - {name: rows, target: {address: %q, user: root}, start: {gtid: ""}, batch: %d}
      - {name: sql, target: {address: %q, user: root}, start: {gtid: ""}, writer: sql, relay: {dir: %q}}
`, more[1].Address, batch, more[2].Address, relay)
	}
	s.configFile = lab.WriteFile(r, "truelag.yaml", s.config(5000))
	s.exporter = lab.StartExporter(r, truelag(), "--config.file="+s.configFile, "--web.enable-admin-api")
	s.awaitRecovery()
	return s
}

// clientStep is one step of one of the clients that run throughout.
func (s *soak) clientStep(_ context.Context, client int) {
	switch client {
	case 0:
		from := rand.N(25)
		to := 25 + rand.N(25)
		s.Source.Exec(`BEGIN; UPDATE lab.account SET balance = balance - 7, tag = NULL WHERE id = ?;
			UPDATE lab.account SET balance = balance + 7, tag = IF(tag IS NULL, id, NULL) WHERE id = ?;
			INSERT INTO lab.journal VALUES (?, UUID()); DELETE FROM lab.journal WHERE account = ? LIMIT 2; COMMIT`, from, to, from, rand.N(25))
		time.Sleep(20 * time.Millisecond)
	case 1:
		if mayProceed(s.exporter.URL) {
			s.Source.Exec("UPDATE lab.wide SET n = n + 1 WHERE id >= ? ORDER BY id LIMIT 300", rand.N(8000))
		}
		time.Sleep(500 * time.Millisecond)
	case 2:
		s.Source.Exec("REPLACE INTO lab.live VALUES (?); RENAME TABLE lab.live TO lab.old, lab.spare TO lab.live, lab.old TO lab.spare", rand.N(100))
		time.Sleep(3 * time.Second)
	default:
		for _, path := range []string{"/metrics", "/", "/api/v1/episodes"} {
			fetch(s.run, s.exporter.URL+path)
		}
		time.Sleep(time.Second)
	}
}

// faults returns the faults by name. Each function starts its fault, and returns the function that ends it.
func (s *soak) faults(name string, victim *lab.Server) map[string]func() (repair func()) {
	post := func(action string) {
		_, _, _ = lab.Request(http.MethodPost, s.exporter.URL+"/api/v1/pipelines/rows/"+action, nil)
	}
	startReplica := func() { s.Replica.Replica("START REPLICA") }
	return map[string]func() func(){
		"slow link":   func() func() { s.Link.Slow(lab.LoadBytesPerSecond / 4); return s.Link.Heal },
		"silent link": func() func() { s.Link.Silence(); return s.Link.Heal },
		"cut link":    func() func() { s.Link.Cut(); return func() { s.Link.Heal(); startReplica() } },
		"stop":        func() func() { s.Replica.Replica("STOP REPLICA"); return startReplica },
		"pause":       func() func() { post("pause"); return func() { post("resume") } },
		"freeze":      func() func() { victim.Freeze(); return victim.Thaw },
		"lock": func() func() {
			session := victim.Session()
			session.Exec("LOCK TABLES lab.account READ")
			return session.Close
		},
		"restart": func() func() {
			if strings.HasPrefix(name, "db") {
				victim.Shutdown() // With these settings, a native replica can lose data on kill -9.
			}
			victim.Kill()
			return func() { victim.Restart("--read-only=" + fmt.Sprint(strings.HasPrefix(name, "db"))) }
		},
		"reload": func() func() {
			lab.Must(s, os.WriteFile(s.configFile, []byte(s.config(1+s.random.IntN(5000))), 0o600))
			s.exporter.Signal(syscall.SIGHUP)
			return func() {}
		},
		"big transaction and rotation": func() func() {
			s.Load.Transaction("UPDATE lab.wide SET pad = UUID()")
			s.Source.Exec("FLUSH BINARY LOGS")
			return func() {}
		},
	}
}

func (s *soak) injectFaults(length time.Duration) {
	var load sync.WaitGroup
	load.Go(func() { runClients(4, length, s.clientStep) })
	gauges := []string{"go_goroutines ", "process_open_fds ", "process_resident_memory_bytes "}
	readings := map[string][]float64{}
	counts := map[string]int{}
	for end := time.Now().Add(length); time.Now().Before(end); {
		name := slices.Sorted(maps.Keys(s.followers))[s.random.IntN(len(s.followers))]
		faults := s.faults(name, s.followers[name])
		fault := slices.Sorted(maps.Keys(faults))[s.random.IntN(len(faults))]
		fmt.Printf("%s %s (%s)\n", time.Now().Format(time.TimeOnly), fault, name)
		counts[fault]++
		repair := faults[fault]()
		var down *lab.Server // A server that is down cannot be asked for its true lag.
		if fault == "freeze" || fault == "restart" {
			down = s.followers[name]
		}
		until := time.Now().Add(time.Duration(2+s.random.IntN(5)) * time.Second)
		for time.Now().Before(until) {
			s.checkLagIsNotZero(down)
			time.Sleep(100 * time.Millisecond)
		}
		repair()
		s.awaitRecovery()
		page := s.exporter.Get("/metrics")
		for _, gauge := range gauges {
			readings[gauge] = append(readings[gauge], sumOf(page, gauge))
		}
	}
	load.Wait()
	s.Load.Pause()
	s.compareData()

	fmt.Printf("\nFaults: %v\nThe data are identical. Lag was never 0 in %d readings of a replica that was behind.\n", counts, s.checkedReadings)
	tableHead("Medians, taken after each recovery", "gauge", "second third", "last third")
	for _, gauge := range gauges {
		all := readings[gauge]
		middle := quantile(all[len(all)/3:2*len(all)/3], 0.5)
		last := quantile(all[2*len(all)/3:], 0.5)
		tableRow("`"+strings.TrimSpace(gauge)+"`", fmt.Sprintf("%.0f", middle), fmt.Sprintf("%.0f", last))
		if last > 1.25*middle {
			s.Fatalf("%s has grown", gauge)
		}
	}
}

// checkLagIsNotZero fails if truelag reports 0 for a follower that is behind. It measures the true lag both before and after
// the reading. A reading stays valid for a second, so the true lag must be more than that.
func (s *soak) checkLagIsNotZero(down *lab.Server) {
	for name, follower := range s.followers {
		if follower == down {
			continue
		}
		before := s.Load.Truth(follower)
		r := s.exporter.Replica(name)
		after := s.Load.Truth(follower)
		if min(before, after) < 1.5 {
			continue
		}
		s.checkedReadings++
		if r.Lag == reading.Some[reading.Seconds](0) {
			s.Fatalf("%s is %v behind, and its lag is 0: %+v", name, after, r)
		}
	}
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
