package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("wait", "Measure /wait against the replica's own WAIT_FOR_EXECUTED_GTID_SET, and count stale reads.",
	func(cmd *kingpin.CmdClause) func(*run) {
		writes := cmd.Flag("writes", "How many writes each way of waiting gets.").Default("10000").Int()
		clients := cmd.Flag("waiters", "How many wait at once.").Default("1", "1000").Ints()
		return func(r *run) {
			b := startWaitBench(r)
			tableHead(fmt.Sprintf("%d writes, each followed by a wait and a read", *writes),
				"waiters", "wait", "stale reads", "median", "p99", "the replica's statements for each wait")
			for _, n := range *clients {
				b.compare(n, *writes)
			}
		}
	})

// waitBench has an idle source, on which only the benchmark writes. So its n-th row has a known GTID.
type waitBench struct {
	*run
	source, replica *lab.Server
	url             string
	native          *sql.DB
	rows, firstGTID int64
}

// waitWay is one way to wait for a GTID.
type waitWay struct {
	name string
	wait func(gtid string)

	times      []time.Duration
	stale      atomic.Int64
	statements int64
}

func startWaitBench(r *run) *waitBench {
	servers := lab.StartAll(r, lab.MySQL84, 2, "--max-connections=2000")
	b := &waitBench{run: r, source: servers[0], replica: servers[1]}
	b.replica.Follow(b.source)
	b.replica.SetApplierWorkers(0)
	b.source.Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT PRIMARY KEY)")
	b.replica.CatchUp(b.source)
	b.firstGTID = int64(b.source.GTIDs().Count())
	b.native = lab.Connect(r, b.replica.Options())
	b.native.SetMaxIdleConns(2000)
	b.replica.DB.SetMaxOpenConns(8)
	b.url = watchPair(r, lab.Pair{Source: b.source, Replica: b.replica}).URL + "/wait/lab/" + b.replica.Name() + "?timeout=30s"
	return b
}

// compare takes the ways in turn, so that any drift affects them alike.
func (b *waitBench) compare(waiters, writes int) {
	ways := []*waitWay{
		{name: "none", wait: func(string) {}},
		{name: "`WAIT_FOR_EXECUTED_GTID_SET`", wait: func(gtid string) {
			_, err := b.native.Exec("DO WAIT_FOR_EXECUTED_GTID_SET(?)", gtid)
			lab.Must(b, err)
		}},
		{name: "`/wait` with `gtid`", wait: func(gtid string) { mustGet(b.run, b.url+"&gtid="+gtid) }},
		{name: "`/wait` without", wait: func(string) { mustGet(b.run, b.url) }},
	}
	for _, way := range ways {
		b.round(&waitWay{wait: way.wait}, waiters, waiters) // This opens the connections.
	}
	perTurn := max(waiters, 500)
	for done := 0; done < writes; done += perTurn {
		for _, way := range ways {
			before := b.statements()
			b.round(way, waiters, min(perTurn, writes-done))
			way.statements += b.statements() - before
		}
	}
	for _, way := range ways {
		tableRow(fmt.Sprint(waiters), way.name, fmt.Sprint(way.stale.Load()), milliseconds(quantile(way.times, 0.5)),
			milliseconds(quantile(way.times, 0.99)), fmt.Sprintf("%.2f", float64(way.statements)/float64(writes)-1))
	}
}

func (b *waitBench) statements() int64 {
	return int64(b.replica.Rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0].Uint("value"))
}

// round makes some writes. One waiter finds the replica running. Many waiters find it held back until they all wait,
// since they could not pile up otherwise. Their time counts from the moment at which it is let go.
func (b *waitBench) round(way *waitWay, waiters, writes int) {
	b.replica.CatchUp(b.source)
	if waiters == 1 {
		for range writes {
			id := b.write()
			started := time.Now()
			way.times = append(way.times, b.waitAndRead(way, id).Sub(started))
		}
		return
	}
	block := b.replica.Session()
	block.Exec("LOCK TABLES lab.t READ")
	ends := make([]time.Time, writes)
	var waiting sync.WaitGroup
	for i := range ends {
		id := b.write()
		waiting.Go(func() { ends[i] = b.waitAndRead(way, id) })
	}
	time.Sleep(100 * time.Millisecond)
	released := time.Now()
	block.Close()
	waiting.Wait()
	for _, end := range ends {
		way.times = append(way.times, max(0, end.Sub(released)))
	}
}

func (b *waitBench) write() (id int64) {
	b.rows++
	b.source.Exec("INSERT INTO lab.t VALUES (?)", b.rows)
	return b.rows
}

// waitAndRead returns the time at which the wait ended.
func (b *waitBench) waitAndRead(way *waitWay, id int64) time.Time {
	way.wait(fmt.Sprint(b.source.Info.UUID, ":", b.firstGTID+id))
	ended := time.Now()
	if b.replica.Int("SELECT COUNT(*) FROM lab.t WHERE id = ?", id) == 0 {
		way.stale.Add(1)
	}
	return ended
}

var poolClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}

// ask makes a request over a kept connection, and returns its status.
func ask(r *run, method, url string) int {
	req, err := http.NewRequestWithContext(context.Background(), method, url, nil)
	lab.Must(r, err)
	resp, err := poolClient.Do(req)
	lab.Must(r, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	lab.Must(r, err)
	return resp.StatusCode
}

func mustGet(r *run, url string) {
	if status := ask(r, http.MethodGet, url); status != http.StatusOK {
		r.Fatalf("GET %s: %d", url, status)
	}
}
