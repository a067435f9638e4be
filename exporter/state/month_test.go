package state

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

const (
	month    = 30 * 24 * time.Hour
	interval = 100 * time.Millisecond

	episodesOfEachReplica = 150
)

// topology is a source that commits between any two readings, with replicas that keep falling behind and catching up.
type topology struct {
	*lag.Tracker
	name      string
	committed uint64
	applied   []uint64 // by each replica
}

func newTopology(name string, replicas int) *topology {
	t := &topology{Tracker: lag.NewTracker(), name: name, applied: make([]uint64, replicas)}
	var members []lag.Member
	for i := range 1 + replicas {
		members = append(members, lag.Member{Name: fmt.Sprint("db", i)})
	}
	t.Configure(lag.Options{Interval: interval}, members)
	return t
}

func stream(server int) position.Stream {
	return position.Stream{UUID: [16]byte{byte(server), 0xaa, 15: 1}}
}

// executed has the transactions of five retired servers too.
func executed(count uint64) position.Set {
	ranges := []position.Range{{First: 1, Last: position.GTID{Stream: stream(0), Seq: count}}}
	for i := range 5 {
		ranges = append(ranges, position.Range{First: 1, Last: position.GTID{Stream: stream(250 + i), Seq: 123456789}})
	}
	return position.SetOf(ranges)
}

func binlogAt(count uint64) position.File {
	return position.File{Name: fmt.Sprintf("binlog.%06d", 1+count>>20), Offset: 4 + 997*(count&(1<<20-1))}
}

// round takes one reading of each server. A replica applies nothing with the chance stall.
func (t *topology) round(now time.Time, random *rand.Rand, stall float64) {
	identity := func(i int) reading.Identity {
		return reading.Identity{ServerID: uint32(i + 1), UUID: stream(i).Origin()}
	}
	read := reading.Bracket{Asked: now.Add(-time.Duration(random.IntN(1e6))), Answered: now}
	t.committed += 1 + random.Uint64N(1000)
	all := position.Position{GTIDs: executed(t.committed), File: binlogAt(t.committed)}
	t.Observe("db0", reading.Reading{Bracket: read, Identity: identity(0), Clock: now, Logged: reading.Some(all.GTIDs), Replayed: all.GTIDs})
	t.ObserveFile("db0", all.File, read)
	running := reading.Thread{State: reading.ThreadRunning}
	for i := range t.applied {
		if random.Float64() >= stall {
			t.applied[i] = t.committed
		}
		has := position.Position{GTIDs: executed(t.applied[i]), File: binlogAt(t.applied[i])}
		channel := reading.Channel{Source: identity(0), Receiver: running, Applier: running, HasGTIDs: true, AutoPosition: true, Received: all, Applied: has}
		t.Observe(fmt.Sprint("db", i+1), reading.Reading{
			Bracket: read, Identity: identity(i + 1), Clock: now, ReadOnly: true, LogsUpdates: true,
			Logged: reading.Some(has.GTIDs), Replayed: has.GTIDs, Channels: []reading.Channel{channel},
		})
	}
	t.Record(now)
}

// stepAt spaces the readings by how long ago they are in the end. They are still closer than what truelag keeps of that age.
func stepAt(age time.Duration) time.Duration {
	step := max(interval, age/300)
	for _, span := range []time.Duration{lag.HistorySpan, lag.LongHistorySpan} {
		if age <= span+step {
			step = min(step, lag.HistoryStep(span))
		}
	}
	return step
}

func save(b *testing.B, s *Store, fleet []*topology, now time.Time) {
	var sections []Section
	for _, t := range fleet {
		sections = append(sections, Section{t.name, t.Save(now), now})
	}
	require.NoError(b, s.Write(sections...))
}

// BenchmarkMonth times how long the state of 200 servers takes to load, after a month in which it was saved some 100 times.
// The other figures are of one more save, after a quiet minute.
func BenchmarkMonth(b *testing.B) {
	for _, size := range []int{2, 10} {
		b.Run(fmt.Sprint(200/size, "_topologies"), func(b *testing.B) { benchmarkMonth(b, size) })
	}
}

func benchmarkMonth(b *testing.B, size int) {
	var fleet []*topology
	for i := range 200 / size {
		fleet = append(fleet, newTopology(fmt.Sprint("topology/", i), size-1))
	}
	s, random, end := open(b, b.TempDir()), rand.New(rand.NewPCG(1, 2)), time.Now()
	now := end.Add(-month)
	for round := 0; now.Before(end); round++ {
		now = now.Add(stepAt(end.Sub(now)))
		for _, t := range fleet {
			t.round(now, random, 0.25)
		}
		if round%50 == 0 || !now.Before(end) {
			save(b, s, fleet, now)
		}
	}
	watch := func(d time.Duration, stall float64) {
		for range d / interval {
			now = now.Add(interval)
			for _, t := range fleet {
				t.round(now, random, stall)
			}
		}
	}
	// Readings that are far apart count as gaps in the watch, and start no episode. So the episodes come at the end.
	for range episodesOfEachReplica {
		watch(2500*time.Millisecond, 1)
		watch(2500*time.Millisecond, 0)
	}
	save(b, s, fleet, now)
	watch(time.Minute, 0)
	before, started := s.db.Stats().TxStats, time.Now()
	save(b, s, fleet, now)
	saveTime, after := time.Since(started), s.db.Stats().TxStats
	require.NoError(b, s.Close())
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)

	var episodes int
	for b.Loop() {
		episodes = load(b, s.dir, fleet)
	}
	require.GreaterOrEqual(b, episodes, len(fleet)*episodesOfEachReplica)
	info, err := os.Stat(s.path())
	require.NoError(b, err)
	b.ReportMetric(float64(info.Size())/(1<<20), "MiB-on-disk")
	b.ReportMetric(float64(after.GetPageAlloc()-before.GetPageAlloc())/(1<<20), "MiB-a-save")
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-in-memory")
	b.ReportMetric(saveTime.Seconds(), "s-a-save")
	b.ReportMetric(float64(episodes), "episodes")
}

// load does what `truelag run` does at its start, and counts the episodes.
func load(b *testing.B, dir string, fleet []*topology) (episodes int) {
	s := open(b, dir)
	defer s.Close()
	for _, saved := range fleet {
		records, stamp, err := s.Read(saved.name)
		require.NoError(b, err)
		t, now := newTopology(saved.name, len(saved.applied)), time.Now()
		require.NoError(b, t.Restore(records, stamp.Elapsed(now), now))
		require.Len(b, t.History("db1", "", lag.LongHistorySpan), 24*60)
		episodes += len(t.Episodes())
	}
	return episodes
}
