package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("lag", "Measure the error of truelag, Seconds_Behind and pt-heartbeat against the ground truth.",
	func(cmd *kingpin.CmdClause) func(*run) {
		versions := cmd.Flag("server", "A server to measure on. The default is all.").Default(versionNames()...).Enums(versionNames()...)
		length := cmd.Flag("fault", "How long each fault lasts.").Default("6s").Duration()
		return func(r *run) {
			for _, v := range *versions {
				r.part(func(r *run) { benchLag(r, lab.Version(v), *length) })
			}
		}
	})

// accuracy compares three ways to measure lag with the true lag, on one source and its replica.
type accuracy struct {
	*run
	lab.Pair
	exporter *lab.Exporter
}

func benchLag(r *run, v lab.Version, length time.Duration) {
	a := accuracy{run: r, Pair: startSerialPair(r, v, "--innodb-buffer-pool-size=512M")}
	update := lab.LongUpdate(a.Source, 18, 6*time.Second)
	writer := a.Source.PTHeartbeat(nil, "--utc")
	a.Replica.CatchUp(a.Source)
	a.exporter = watchPair(r, a.Pair)
	lab.Wait(r, "pt-heartbeat", func() bool { return a.Replica.Int("SELECT COUNT(*) FROM percona.heartbeat") > 0 })
	lasting := func() func() bool {
		end := time.Now().Add(length)
		return func() bool { return time.Now().Before(end) }
	}
	locked := func(name string) {
		session := a.Load.Block(a.Replica)
		a.compare(name, lasting(), session.Close)
	}

	tableHead(fmt.Sprintf("%s %s: p99 error, in seconds", a.Source.Info.Flavor, a.Source.Info.Version),
		"fault", "true peak", "truelag", "`Seconds_Behind`", "pt-heartbeat")
	a.compare("none", lasting(), func() {})
	a.Link.Slow(lab.LoadBytesPerSecond / 4)
	a.compare("link at a quarter of the write rate", lasting(), a.Link.Heal)
	a.Link.Silence()
	a.compare("link silent", lasting(), a.Link.Heal)
	locked("table locked on the replica")
	a.Replica.Replica("STOP REPLICA SQL_THREAD")
	a.compare("applier stopped", lasting(), func() { a.Replica.Replica("START REPLICA SQL_THREAD") })

	var applied atomic.Bool
	go func() {
		a.Load.Transaction(update)
		a.Replica.CatchUp(a.Source)
		time.Sleep(length / 2)
		applied.Store(true)
	}()
	a.compare("an 8 s UPDATE of 262,144 rows, and the recovery", func() bool { return !applied.Load() }, func() {})

	writer.Kill()
	a.compare("heartbeat writer dead", lasting(), func() { a.Source.PTHeartbeat(nil, "--utc") })

	a.Replica.Shutdown()
	clock := a.Replica.FakeClock()
	a.Replica.Restart()
	a.Replica.SetApplierWorkers(0)
	a.awaitRecovery()
	clock.Shift(-30 * time.Second)
	lab.Wait(r, "the clock to step", func() bool { return a.Replica.Int("SELECT UNIX_TIMESTAMP()") < time.Now().Unix()-20 })
	locked("replica's clock set back 30 s, table locked")
}

// compare takes samples at random moments while the fault lasts. A missing value counts as 0, as it would in an alert.
func (a accuracy) compare(fault string, lasts func() bool, repair func()) {
	var peak float64
	var errors [3][]float64
	for lasts() {
		time.Sleep(rand.N(20 * time.Millisecond))
		for i, figure := range []func() float64{a.truelag, a.secondsBehind, a.ptHeartbeat} {
			reported := figure()
			truth := float64(a.Load.Truth(a.Replica))
			peak = max(peak, truth)
			errors[i] = append(errors[i], math.Abs(reported-truth))
		}
	}
	p99 := func(i int) string { return fmt.Sprintf("%.3f", quantile(errors[i], 0.99)) }
	tableRow(fault, fmt.Sprintf("%.1f", peak), p99(0), p99(1), p99(2))
	repair()
	a.awaitRecovery()
}

func (a accuracy) awaitRecovery() {
	a.Replica.CatchUp(a.Source)
	lab.Wait(a, "the pair to recover", func() bool {
		r := a.exporter.Replica(a.Replica.Name())
		return caughtUp(r) && r.Lag.Value == 0
	})
}

func (a accuracy) truelag() float64 {
	return sumOf(fetch(a.run, a.exporter.URL+"/probe?target=lab"), "truelag_lag_seconds{")
}

func (a accuracy) secondsBehind() float64 {
	return float64(a.Replica.Rows(a.Replica.Info.ReplicaStatusSQL())[0].Uint("seconds_behind_source"))
}

// ptHeartbeat returns the replica's clock minus the row's time, which is how mysqld_exporter's metrics are used.
func (a accuracy) ptHeartbeat() float64 {
	micros, _ := strconv.ParseFloat(a.Replica.Text("SELECT TIMESTAMPDIFF(MICROSECOND, MAX(ts), UTC_TIMESTAMP(6)) FROM percona.heartbeat"), 64)
	return micros / 1e6
}
