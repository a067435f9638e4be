package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
)

// There are two scrapes, and the replica is well at both. In a full run they are a minute apart.
func TestTheSLOCountersSeeSpikesBetweenTwoScrapes(t *testing.T) {
	scrapeInterval, spikes := 8*time.Second, []time.Duration{3 * time.Second}
	if lab.Full() {
		scrapeInterval, spikes = time.Minute, []time.Duration{3 * time.Second, 700 * time.Millisecond, 7 * time.Second}
	}
	const allowedError = 0.6 // This is 1% of a minute, in seconds.

	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	e := startExporter(t, leastGrantsConfig(lab.MariaDB, p.Source, p.Replica))
	awaitReplica(t, e, p.Replica.Name(), "caught up", isCaughtUp)
	truth := truthCounter{Pair: p}
	first := counters(t, e)
	for _, spike := range spikes {
		calm := (scrapeInterval/time.Duration(len(spikes)) - spike) / 2
		truth.count(calm)
		lock := p.Load.Block(p.Replica)
		truth.count(spike)
		lock.Close()
		truth.count(calm)
	}
	second := counters(t, e)

	increase := func(metric, limit string) float64 {
		series := fmt.Sprintf(`truelag_%s{channel="",%sserver=%q,topology="lab"}`, metric, limit, p.Replica.Name())
		assert.Contains(t, second, series)
		return second[series] - first[series]
	}
	watched := increase("watched_seconds_total", "")
	assert.InDelta(t, truth.watched.Seconds(), watched, allowedError)
	for i, limit := range lag.LagLimits {
		within := increase("lag_within_seconds_total", fmt.Sprintf(`limit="%g",`, float64(limit)))
		t.Logf("within %g s: %.2f%%, and in truth %.2f%%", float64(limit), 100*within/watched, 100*truth.within[i].Seconds()/truth.watched.Seconds())
		assert.InDelta(t, (truth.watched - truth.within[i]).Seconds(), watched-within, allowedError, "seconds over %v", limit)
	}
}

// truthCounter counts the time within each limit by the rows that the replica has.
type truthCounter struct {
	lab.Pair
	countedTo time.Time
	watched   time.Duration
	within    [len(lag.LagLimits)]time.Duration
}

func (c *truthCounter) count(length time.Duration) {
	start := time.Now()
	if c.countedTo.IsZero() {
		c.countedTo = start
	}
	for ticks := time.Tick(13 * time.Millisecond); time.Since(start) < length; <-ticks {
		truth, now := c.Load.Truth(c.Replica), time.Now()
		elapsed := now.Sub(c.countedTo)
		c.countedTo = now
		c.watched += elapsed
		for i, limit := range lag.LagLimits {
			if truth <= limit {
				c.within[i] += elapsed
			}
		}
	}
}
