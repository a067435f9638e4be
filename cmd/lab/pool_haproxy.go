package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

var _ = register("haproxy", "Measure the staleness of reads through HAProxy, checked by /health and by Seconds_Behind.",
	func(cmd *kingpin.CmdClause) func(*run) {
		length := cmd.Flag("fault", "How long each fault lasts.").Default("6s").Duration()
		return func(r *run) { startPoolBench(r, *length).run() }
	})

// poolMaxLag is the limit in the shipped config.
const poolMaxLag = 2

// poolBench has a source, a replica that gets the faults, and a healthy one. Two HAProxies run the shipped config in front of them.
// The first asks truelag, and the second asks each replica for its Seconds_Behind_Source.
type poolBench struct {
	t *run
	lab.Pair
	healthy *lab.Server
	proxies [2]*lab.HAProxy
	length  time.Duration

	update    string
	heartbeat *lab.Process
}

func startPoolBench(r *run, length time.Duration) *poolBench {
	const memory = "--innodb-buffer-pool-size=512M"
	b := &poolBench{t: r, Pair: startSerialPair(r, lab.MySQL84, memory), healthy: lab.Start(r, lab.MySQL84, memory), length: length}
	b.healthy.Follow(b.Source)
	b.healthy.SetApplierWorkers(0)
	b.update = lab.LongUpdate(b.Source, 18, 6*time.Second)
	b.heartbeat = b.Source.PTHeartbeat(nil, "--utc")
	b.Replica.CatchUp(b.Source)
	b.healthy.CatchUp(b.Source)

	e := startTruelag(r, lab.Config(b.Source, b.Replica, b.healthy)+"    heartbeat: {table: percona.heartbeat, utc: true}\n")
	config := lab.ReadFile(r, "deploy/haproxy/haproxy.cfg")
	for i, checker := range []string{e.Address, serveSecondsBehind(r, b.Replica, b.healthy)} {
		b.proxies[i] = lab.StartHAProxy(r, config, checker, b.Source, b.Replica, b.healthy)
	}
	return b
}

// serveSecondsBehind is the usual check: a replica passes if its Seconds_Behind_Source is not NULL, and is within the limit.
func serveSecondsBehind(r *run, replicas ...*lab.Server) (address string) {
	mux := http.NewServeMux()
	for _, s := range replicas {
		statement := s.Info.ReplicaStatusSQL()
		mux.HandleFunc("/health/lab/"+s.Address, func(w http.ResponseWriter, req *http.Request) {
			const column = "seconds_behind_source"
			rows, err := server.Query(req.Context(), s.DB, statement)
			if err != nil || rows[0].Text(column) == "" || rows[0].Uint(column) > poolMaxLag {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	checker := httptest.NewServer(mux)
	r.Cleanup(checker.Close)
	return checker.Listener.Addr().String()
}

func (b *poolBench) run() {
	tableHead(fmt.Sprintf("Reads through HAProxy, with max_lag=%ds and a check each 0.5 s; times in seconds", poolMaxLag), "fault", "true peak",
		"`/health`: stalest read", "healthy replica left", "reads", "`Seconds_Behind`: stalest read", "healthy replica left", "reads")
	b.compare("none", b.holding(func() {}, func() {}))
	b.compare("link at a quarter of the write rate", b.holding(func() { b.Link.Slow(lab.LoadBytesPerSecond / 4) }, b.Link.Heal))
	b.compare("link silent", b.holding(b.Link.Silence, b.Link.Heal))
	b.compare("table locked on the replica", b.lockTable)
	b.compare("applier stopped", b.holding(
		func() { b.Replica.Replica("STOP REPLICA SQL_THREAD") },
		func() { b.Replica.Replica("START REPLICA SQL_THREAD") }))
	b.compare("an 8 s UPDATE of 262,144 rows, on both replicas", func() {
		b.Load.Transaction(b.update)
		b.Replica.CatchUp(b.Source)
		b.healthy.CatchUp(b.Source)
	})
	b.compare("heartbeat writer dead", b.holding(b.heartbeat.Kill, func() {}))

	b.Replica.Shutdown()
	clock := b.Replica.FakeClock()
	b.Replica.Restart()
	b.Replica.SetApplierWorkers(0)
	clock.Shift(-30 * time.Second)
	lab.Wait(b.t, "the clock to step", func() bool { return b.Replica.Int("SELECT UNIX_TIMESTAMP()") < time.Now().Unix()-20 })
	b.compare("replica's clock set back 30 s, table locked", b.lockTable)

	b.compare("source killed", b.holding(func() {
		b.Load.Pause()
		b.Replica.CatchUp(b.Source)
		b.healthy.CatchUp(b.Source)
		b.Source.Kill()
	}, func() {}))
}

// holding returns a fault that lasts for the usual time.
func (b *poolBench) holding(begin, repair func()) func() {
	return func() {
		begin()
		time.Sleep(b.length)
		repair()
	}
}

func (b *poolBench) lockTable() {
	session := b.Load.Block(b.Replica)
	time.Sleep(b.length)
	session.Close()
}

// poolReads is what the clients of one proxy have seen.
type poolReads struct {
	mu      sync.Mutex
	stalest reading.Seconds
	count   int
}

// compare reads through both proxies while a fault runs.
func (b *poolBench) compare(name string, fault func()) {
	lab.Wait(b.t, "both pools to be whole", func() bool {
		return !slices.ContainsFunc(b.proxies[:], func(h *lab.HAProxy) bool { return !h.Has(b.Replica) || !h.Has(b.healthy) })
	})
	ctx, stop := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	var direct poolReads
	var through [2]poolReads
	var exits [2]int
	clients.Go(func() { b.read(ctx, b.Replica.DB, &direct) })
	for i, proxy := range b.proxies {
		exits[i] = proxy.Exits(b.healthy)
		for _, db := range b.connectClients(proxy) {
			clients.Go(func() {
				b.read(ctx, db, &through[i])
				_ = db.Close()
			})
		}
	}
	fault()
	stop()
	clients.Wait()

	cells := []string{name, fmt.Sprintf("%.1f", direct.stalest)}
	for i, proxy := range b.proxies {
		cells = append(cells, fmt.Sprintf("%.1f", through[i].stalest), fmt.Sprint(proxy.Exits(b.healthy)-exits[i]), fmt.Sprint(through[i].count))
	}
	tableRow(cells...)
}

// connectClients returns two clients that keep their connection, one to each replica, and one that connects for each read.
func (b *poolBench) connectClients(proxy *lab.HAProxy) (clients []*sql.DB) {
	for _, s := range []*lab.Server{b.healthy, b.Replica} {
		var db *sql.DB
		lab.Wait(b.t, "a connection to "+s.Name(), func() bool {
			db = lab.Connect(b.t, proxy.Options())
			var id uint32
			if db.QueryRow("SELECT @@server_id").Scan(&id) != nil || id != s.ID {
				_ = db.Close()
			}
			return id == s.ID
		})
		clients = append(clients, db)
	}
	fresh := lab.Connect(b.t, proxy.Options())
	fresh.SetMaxIdleConns(0)
	return append(clients, fresh)
}

// read takes a read's staleness at the moment that its reply arrives. A read that fails is not counted.
func (b *poolBench) read(ctx context.Context, db *sql.DB, seen *poolReads) {
	for ticks := time.Tick(25 * time.Millisecond); ctx.Err() == nil; <-ticks {
		var has int
		if db.QueryRow("SELECT MAX(id) FROM "+b.Load.Table).Scan(&has) != nil {
			continue
		}
		staleness := b.Load.Age(has, time.Now())
		seen.mu.Lock()
		seen.count++
		seen.stalest = max(seen.stalest, staleness)
		seen.mu.Unlock()
	}
}
