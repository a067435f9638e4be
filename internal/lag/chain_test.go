package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// chain is three servers linked by offset. The origin commits transaction n just before tick n.
type chain struct {
	*Tracker
	tick      int
	fileFirst bool // the middle's binlog is read before its status
}

func newChain(fileFirst bool) *chain {
	c := &chain{Tracker: NewTracker(), tick: -1}
	c.Configure(Options{Interval: 100 * time.Millisecond}, members("origin", "middle", "leaf"))
	c.step(0, 0)
	c.fileFirst = fileFirst
	return c
}

// step returns the status of the leaf, when the two replicas have applied that many transactions.
func (c *chain) step(middle, leaf int) ReplicaStatus {
	c.tick++
	read := at(c.tick)
	replica := func(id uint32, applied int) reading.Reading {
		place := position.Position{File: place64(applied).file()}
		return reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: id}, ReadOnly: true, LogsUpdates: true, Channels: []reading.Channel{
			{Source: reading.Identity{ServerID: id - 1}, Received: place, Applied: place},
		}}
	}
	c.Observe("origin", reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: 1}})
	c.ObserveFile("origin", place64(c.tick).file(), read)
	for _, file := range []bool{c.fileFirst, !c.fileFirst} {
		if file {
			c.ObserveFile("middle", place64(middle).file(), read)
		} else {
			c.Observe("middle", replica(2, middle))
		}
	}
	c.Observe("leaf", replica(3, leaf))
	return c.Record(read.Answered)[1].ReplicaStatus
}

func TestOffsetsDateFromTheOriginWhicheverReadingArrivesFirst(t *testing.T) {
	for _, fileFirst := range []bool{true, false} {
		c := newChain(fileFirst)
		var leaf ReplicaStatus
		for c.tick < 40 {
			if c.tick < 29 {
				c.step(0, 0) // it then catches up within one interval
			} else {
				leaf = c.step(c.tick+1, 0)
			}
		}
		assert.InDelta(t, 3.95, float64(leaf.Lag.Value), 0.01)
		assert.Less(t, leaf.Uncertainty.Value, reading.Seconds(0.1))
		assert.InDelta(t, 1.05, float64(leaf.Hop.Value), 0.01)
	}
}

func TestTheTruthIsWithinTheBoundsBelowAnIntermediateThatCatchesUpInBursts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, rate := newChain(rapid.Bool().Draw(t, "file first")), rapid.SampledFrom([]int{0, 0, 1, 2, 25})
		var middle, leaf int
		for range rapid.IntRange(1, 10).Draw(t, "spells") {
			middleRate, leafRate := rate.Draw(t, "middle"), rate.Draw(t, "leaf")
			for range rapid.IntRange(1, 40).Draw(t, "ticks") {
				middle = min(middle+middleRate, c.tick+1)
				leaf = min(leaf+leafRate, middle)
				r := c.step(middle, leaf)
				var truth reading.Seconds
				if leaf < c.tick {
					truth = reading.InSeconds(at(c.tick).Answered.Sub(at(leaf + 1).Asked))
				}
				require.True(t, r.Lag.Known, r.Reason)
				require.LessOrEqual(t, r.Floor.Value, truth)
				require.InDelta(t, float64(truth), float64(r.Lag.Value), float64(r.Uncertainty.Value)+1e-9)
			}
		}
	})
}

func TestLagIsUnknownBelowAServerThatFollowsOneOutOfSight(t *testing.T) {
	for _, readOnly := range []bool{true, false} {
		p := play(t, shapes["chain"](30))
		p.names, p.readings = p.names[1:], p.readings[1:]
		p.Configure(p.opts, members(p.names...))
		p.readings[0].ReadOnly = readOnly
		leaf := p.round()[1]
		assert.False(t, leaf.Lag.Known, "read_only=%v", readOnly)
		assert.Equal(t, reading.Some[reading.Seconds](0), leaf.Hop)
		assert.Equal(t, "the source of 1 is not listed", leaf.Reason)
	}
}
