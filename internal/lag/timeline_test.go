package lag

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	finely = limits{time.Second, sourceGrain}
)

func at(tick int) reading.Bracket {
	asked := start.Add(time.Duration(tick) * 100 * time.Millisecond)
	return reading.Bracket{Asked: asked, Answered: asked.Add(time.Millisecond)}
}

func place64(n int) offset { return offset{Name: "binlog.1", Offset: uint64(n)} }

// The naive timeline keeps the reading at which every transaction was first seen.
func TestThinnedTimelineAgreesWithANaiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var line timeline[offset]
		line.observe(place64(0), at(0), nil, finely)
		seenAt, tick := []int{0}, 0
		for range rapid.IntRange(1, 12).Draw(t, "spells") {
			perTick := rapid.IntRange(0, 3).Draw(t, "rate")
			for range rapid.IntRange(1, 1500).Draw(t, "ticks") {
				tick++
				for range perTick {
					seenAt = append(seenAt, tick)
				}
				line.observe(place64(len(seenAt)-1), at(tick), nil, finely)
			}
		}
		has := rapid.IntRange(0, len(seenAt)-1).Draw(t, "applied")
		s := line.lookup(place64(has))
		if require.Equal(t, has < len(seenAt)-1, s.missing); !s.missing {
			return
		}
		earliest, latest := at(seenAt[has+1]-1).Asked, at(seenAt[has+1]).Answered
		require.False(t, s.logged.earliest.After(earliest) || s.logged.latest.Before(latest), "the mark must hold the commit")
		require.LessOrEqual(t, s.logged.width()/2, max(51*time.Millisecond, at(tick).Answered.Sub(latest)/100))
	})
}

func TestABreakInSamplingDatesNothingUntilItIsSmallBesideTheLag(t *testing.T) {
	var line timeline[offset]
	line.observe(place64(1), at(0), nil, finely)
	line.observe(place64(2), at(50), nil, finely)
	assert.False(t, line.lookup(place64(0)).logged.usable(at(1e6).Asked), "from before the first reading")
	assert.False(t, line.lookup(place64(1)).logged.usable(at(100).Asked))
	assert.True(t, line.lookup(place64(1)).logged.usable(at(6000).Asked))
}

// week simulates a source that commits in every interval, with 50 retired servers in its GTID set.
func week(tb testing.TB, step int) (bytes uint64) {
	retired := ""
	for i := range 50 {
		retired += fmt.Sprintf("%032x:1-%d,", i+1, 1000+i)
	}
	old, err := position.ParseSet(retired)
	require.NoError(tb, err)
	executed, next := position.NewBuilder(old), position.GTID{Stream: position.Stream{UUID: [16]byte{0xff}}}
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before, n := heap(), &node{}
	for tick := 0; tick < 7*24*36000; {
		next.Seq++
		executed.Add(next)
		n.gtids.observe(gtidPlace{Set: executed.Set()}, at(tick), nil, finely)
		n.files.observe(place64(tick), at(tick), nil, finely)
		// Old marks end up far wider than the step, so only the last half hour needs every reading.
		if tick++; tick < 7*24*36000-18000 {
			tick += step - 1
		}
	}
	defer runtime.KeepAlive(n)
	return heap() - before
}

func TestAWeekOfTimelineStaysUnderOneMiB(t *testing.T) {
	assert.Less(t, week(t, 200), uint64(1<<20))
}

func BenchmarkWeekOfTimeline(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(week(b, 1))/1024, "KiB-kept")
	}
}
