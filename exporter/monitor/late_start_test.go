package monitor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// These tests start truelag when the incident has begun, so that no timeline dates what the replica lacks.

func awaitTruth(t *testing.T, p lab.Pair, seconds reading.Seconds) {
	lab.Wait(t, "lag", func() bool { return p.Load.Truth(p.Replica) > seconds })
}

func TestADatedTransactionStaysDatedWhenTheApplierStops(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(0)
		lock := p.Load.Block(p.Replica)
		defer lock.Close()
		awaitTruth(t, p, 5)
		w := watch(t, options(p.Source, p.Replica))
		w.await(p.Replica, behind(4), cause(lag.CauseLockWait), func(r status.Replica) bool { return r.Floor.Value > 0.5 })

		// A stop would wait for the transaction in hand, so the applier's wait is ended first.
		p.Replica.Replica("STOP REPLICA IO_THREAD")
		p.Replica.Exec("KILL ?", p.Replica.Int("SELECT id FROM information_schema.processlist WHERE state = 'Waiting for table metadata lock'"))
		w.await(p.Replica, state(lag.Stopped), func(r status.Replica) bool { return !r.ByMySQL.Known })
		w.throughout(p.Replica, 25, func(status.Replica) {})
		w.await(p.Replica, state(lag.Stopped), behind(7), agrees(p.Load, p.Replica))
	}, lab.MySQL84, lab.MariaDB)
}

func TestASlowLinkIsDatedByWhatArrives(t *testing.T) {
	t.Parallel()
	for name, workers := range map[string]int{"parallel": 4, "serial": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
			p.Replica.SetApplierWorkers(workers)
			p.Link.Slow(lab.LoadBytesPerSecond / 20)
			awaitTruth(t, p, 8)
			watch(t, options(p.Source, p.Replica)).await(p.Replica, cause(lag.CauseSlowReceive), agrees(p.Load, p.Replica), func(r status.Replica) bool {
				// The floor of a timeline is the time watched. Only a date from the replica is far above that.
				return r.Lag.Value > 8 && r.Uncertainty.Value < 3
			})
		})
	}
}

func TestAnEpisodeKeepsItsCauseWhenItsLagIsDatedLate(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
	p.Replica.Replica("STOP REPLICA SQL_THREAD")
	awaitTruth(t, p, 8)
	lock := p.Load.Block(p.Replica)
	w := watch(t, options(p.Source, p.Replica))
	w.await(p.Replica, state(lag.Stopped), func(r status.Replica) bool { return r.Floor.Value > 4 })
	p.Replica.Replica("START REPLICA")
	w.await(p.Replica, behind(12))
	lock.Close()
	w.await(p.Replica, well)
	episodes := w.Episodes()
	first := episodes[len(episodes)-1]
	assert.Equal(t, lag.CauseThreadStopped, first.Cause)
	assert.Greater(t, first.Peak.Value, reading.Seconds(12))
}

func TestAnEpisodeThatBeganBeforeTheStartGetsTheCauseThatIsSeen(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
	lock := p.Load.Block(p.Replica)
	defer lock.Close()
	awaitTruth(t, p, 8)
	w := watch(t, options(p.Source, p.Replica))
	w.await(p.Replica, cause(lag.CauseLockWait), func(r status.Replica) bool { return r.Floor.Value > 0 && r.Blocker == lock.ID })
	w.throughout(p.Replica, 30, func(status.Replica) {})
	episodes := w.Episodes()
	first := episodes[len(episodes)-1]
	assert.Equal(t, lag.CauseLockWait, first.Cause)
	assert.Equal(t, lock.ID, first.Blocker)
}

func TestAnEpisodeOfAHungTargetNamesItsError(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	o := monitor.Options{Name: "lab", Interval: options().Interval}
	o.Servers = append(o.Servers, source.Options())
	o.Pipelines = []replicator.Options{{Name: "copy", Target: target.Options(), Start: replicator.Start{File: source.BinlogFile()}}}
	lab.StartLoad(t, source)
	w := watch(t, o)
	pipeline := func(c condition) func() bool { return func() bool { return c(w.topology().Replicas[0]) } }
	lab.Wait(t, "the pipeline to catch up", pipeline(well))

	target.Freeze()
	lab.Wait(t, "its error", pipeline(cause(lag.CauseApplyError)))
	target.Thaw()
	lab.Wait(t, "the pipeline to recover", pipeline(well))
	var causes []lag.Cause
	for _, e := range w.Episodes() {
		if !e.Anomaly.Known && e.Peak.Value > 5 {
			causes = append(causes, e.Cause)
			assert.Contains(t, e.Reason, target.Address)
		}
	}
	require.Equal(t, []lag.Cause{lag.CauseApplyError}, causes)
}
