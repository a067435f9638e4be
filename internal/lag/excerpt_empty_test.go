package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// offsetWorld is a source without GTIDs, and a replica that has stopped in its first binlog file.
type offsetWorld struct {
	*world
	end     position.File
	commits []reading.Commit
	reads   int
}

var stoppedOffset = position.File{Name: "binlog.000001", Offset: 500}

func (w *offsetWorld) rotate(name string) { w.end = position.File{Name: name, Offset: 154} }

func (w *offsetWorld) commit() {
	const size = 300
	now := at(w.tick).Answered.Add(50 * time.Millisecond)
	w.end.Offset += size
	w.commits = append(w.commits, reading.Commit{ServerID: 1, End: w.end, Size: size, Logged: now, Original: now})
}

func (w *offsetWorld) pass(ticks int) (r ReplicaStatus) {
	for range ticks {
		w.tick++
		read := at(w.tick)
		w.Observe("source", reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: 1}, Clock: read.Asked})
		w.ObserveFile("source", w.end, read)
		place, stopped := position.Position{File: stoppedOffset}, reading.Thread{State: reading.ThreadStopped}
		c := reading.Channel{Source: reading.Identity{ServerID: 1}, Receiver: stopped, Applier: stopped, Received: place, Applied: place}
		w.Observe("replica", reading.Reading{Bracket: read, Identity: reading.Identity{ServerID: 2}, Clock: read.Asked, ReadOnly: true, Channels: []reading.Channel{c}})
		all := w.Record(read.Answered)
		r = all[len(all)-1].ReplicaStatus
		request, isDue := w.NextExcerpt("source", read.Answered)
		if !isDue {
			continue
		}
		answer := reading.Excerpt{Commits: w.commits}
		if len(w.commits) == 0 {
			answer.EmptyUpTo = w.end
		}
		w.reads++
		w.ObserveExcerpt(request, answer, read.Answered)
	}
	return r
}

func TestARotationIsNoLag(t *testing.T) {
	for name, ticksWatched := range map[string]int{"before truelag starts": 0, "while it watches": 10} {
		t.Run(name, func(t *testing.T) {
			w := &offsetWorld{world: &world{}, end: stoppedOffset}
			w.startLate()
			w.pass(ticksWatched)
			none := reading.Some[reading.Seconds](0)

			w.ObserveRetention("source", reading.Retention{Expiry: 60})
			w.rotate("binlog.000002")
			r := w.pass(50)
			assert.Equal(t, none, r.Lag)
			assert.Equal(t, ticksWatched > 0, r.Headroom.Known)
			assert.Less(t, r.Headroom.Value, reading.Seconds(56), "the old file is still needed")
			assert.Equal(t, 1, w.reads)
			w.rotate("binlog.000003")
			assert.Equal(t, none, w.pass(50).Lag)

			w.rotate("binlog.000004")
			w.pass(1)
			w.rotate("binlog.000005")
			w.pass(50)
			w.commit()
			assert.InDelta(t, 2.95, float64(w.pass(30).Lag.Value), 0.1, "the lag counts from the transaction")
			assert.LessOrEqual(t, w.reads, 5)
		})
	}
}
