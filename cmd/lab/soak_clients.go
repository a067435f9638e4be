package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// soakClient is a step that is repeated throughout the soak test, with a pause in between. truelag or a server may be down at any step.
type soakClient struct {
	pause time.Duration
	step  func()
}

func (s *soak) startClients(running *sync.WaitGroup, length time.Duration) {
	kept := lab.Connect(s, s.proxy.Options())
	fresh := lab.Connect(s, s.proxy.Options())
	fresh.SetMaxIdleConns(0)
	clients := []soakClient{
		{20 * time.Millisecond, s.transfer},
		{500 * time.Millisecond, s.writeInBulk},
		{3 * time.Second, s.swapTables},
		{time.Second, s.fetchPages},
		{100 * time.Millisecond, func() { s.read(s.promises.pool, kept, time.Now()) }},
		{100 * time.Millisecond, func() { s.read(s.promises.pool, fresh, time.Now()) }},
	}
	for name, follower := range s.followers {
		clients = append(clients,
			soakClient{200 * time.Millisecond, func() { s.checkStatus(name, follower) }},
			soakClient{200 * time.Millisecond, func() { s.checkHealth(name, follower) }},
			soakClient{200 * time.Millisecond, func() { s.readOwnWrite(name, follower) }})
	}
	running.Go(func() {
		runClients(len(clients), length, func(_ context.Context, i int) {
			clients[i].step()
			time.Sleep(clients[i].pause)
		})
	})
}

func (s *soak) transfer() {
	from := rand.N(25)
	to := 25 + rand.N(25)
	s.Source.Exec(`BEGIN; UPDATE lab.account SET balance = balance - 7, tag = NULL WHERE id = ?;
		UPDATE lab.account SET balance = balance + 7, tag = IF(tag IS NULL, id, NULL) WHERE id = ?;
		INSERT INTO lab.journal VALUES (?, UUID()); DELETE FROM lab.journal WHERE account = ? LIMIT 2; COMMIT`, from, to, from, rand.N(25))
}

func (s *soak) writeInBulk() {
	asked := time.Now()
	if mayProceed(s.url) {
		s.read(s.promises.throttle, s.Replica.DB, asked)
		s.Source.Exec("UPDATE lab.wide SET n = n + 1 WHERE id >= ? ORDER BY id LIMIT 300", rand.N(16_000))
	}
}

func (s *soak) swapTables() {
	s.Source.Exec("REPLACE INTO lab.live VALUES (?); RENAME TABLE lab.live TO lab.old, lab.spare TO lab.live, lab.old TO lab.spare", rand.N(100))
}

func (s *soak) fetchPages() {
	for _, path := range []string{"/metrics", "/", "/api/v1/episodes"} {
		s.get(path)
	}
}

func (s *soak) get(path string) (body string, isOK bool) {
	code, body, _ := lab.Request(http.MethodGet, s.url+path, nil)
	return body, code == http.StatusOK
}

func (s *soak) checkStatus(name string, follower *lab.Server) {
	asked := time.Now()
	body, _ := s.get("/api/v1/status")
	var all status.Status
	if json.Unmarshal([]byte(body), &all) != nil {
		return
	}
	for _, r := range all.Topologies[0].Replicas {
		if r.Server == name && (caughtUp(r) || r.Lag == reading.Some[reading.Seconds](0)) {
			s.read(s.promises.caughtUp, follower.DB, asked)
		}
	}
}

func (s *soak) checkHealth(name string, follower *lab.Server) {
	asked := time.Now()
	if _, isOK := s.get("/health/lab/" + name + "?max_lag=1s"); isOK {
		s.read(s.promises.health, follower.DB, asked)
	}
}

// readOwnWrite takes the load's newest row as its write. Half of its waits give a GTID set.
func (s *soak) readOwnWrite(name string, follower *lab.Server) {
	written := time.Now()
	path := "/wait/lab/" + name + "?timeout=1s"
	if rand.N(2) == 0 {
		path += "&gtid=" + url.QueryEscape(s.Source.GTIDs().String())
	}
	if _, isOK := s.get(path); isOK {
		s.read(s.promises.wait, follower.DB, written)
	}
}

// read notes how stale a server's rows are, as of the moment at which truelag was asked. A read that fails is not counted.
func (s *soak) read(p *promise, db *sql.DB, asked time.Time) {
	var has int
	if db.QueryRow("SELECT MAX(id) FROM "+s.Load.Table).Scan(&has) == nil {
		p.note(s.Load.Age(has, asked))
	}
}

// promise is one kind of yes that truelag gives, and how stale a read may be after it.
type promise struct {
	name  string
	limit reading.Seconds

	mu            sync.Mutex
	reads, broken int
	stalest       reading.Seconds
}

func (p *promise) note(staleness reading.Seconds) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	p.stalest = max(p.stalest, staleness)
	if staleness > p.limit {
		p.broken++
		fmt.Printf("%s BROKEN: after %s, a read was %.3f s stale\n", time.Now().Format(time.TimeOnly), p.name, staleness)
	}
}

type soakPromises struct{ pool, health, wait, caughtUp, throttle *promise }

func newSoakPromises() soakPromises {
	const checkPeriod = 0.5
	return soakPromises{
		pool:     &promise{name: "HAProxy's choice", limit: poolMaxLag + checkPeriod},
		health:   &promise{name: "200 from `/health?max_lag=1s`", limit: 1},
		wait:     &promise{name: "200 from `/wait`", limit: 0},
		caughtUp: &promise{name: "`caught_up`, or a lag of 0", limit: 1.5}, // A reading stays valid for a second.
		throttle: &promise{name: "200 from the throttle", limit: 1},
	}
}

// report reports whether each promise has been tested, and has been kept.
func (all soakPromises) report() (isKept bool) {
	isKept = true
	tableHead("Reads after each kind of yes; times in seconds", "after", "reads", "stalest", "limit", "over the limit")
	for _, p := range []*promise{all.pool, all.health, all.wait, all.caughtUp, all.throttle} {
		tableRow(p.name, fmt.Sprint(p.reads), fmt.Sprintf("%.2f", p.stalest), fmt.Sprintf("%.1f", p.limit), fmt.Sprint(p.broken))
		isKept = isKept && p.reads > 0 && p.broken == 0
	}
	return isKept
}
