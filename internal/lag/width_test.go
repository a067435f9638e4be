package lag

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// shape is a topology in which server i follows sources(i), and is writable if it follows none or all are.
type shape struct {
	servers     int
	sources     func(i int) []int
	allWritable bool
	retired     int // UUIDs that no longer write
}

func span(from, to int) (all []int) {
	for i := max(from, 0); i < to; i++ {
		all = append(all, i)
	}
	return all
}

var shapes = map[string]func(n int) shape{
	"star":  func(n int) shape { return shape{servers: n, sources: func(i int) []int { return span(0, min(i, 1)) }} },
	"chain": func(n int) shape { return shape{servers: n / 10, sources: func(i int) []int { return span(i-1, i) }} },
	"lone":  func(n int) shape { return shape{servers: n, sources: func(int) []int { return nil }} },
	"channels": func(n int) shape {
		return shape{servers: n/10 + 1, sources: func(i int) []int { return span(0, i*(i/(n/10))) }}
	},
	"uuids": func(n int) shape {
		return shape{servers: 2, retired: n, sources: func(i int) []int { return span(0, i) }}
	},
	"mesh": func(n int) shape {
		return shape{servers: n / 100, allWritable: true, sources: func(i int) []int { return append(span(0, i), span(i+1, n/100)...) }}
	},
}

// player feeds a Tracker the readings of a shape in which every server has all that server 0 has committed.
type player struct {
	*Tracker
	names    []string
	readings []reading.Reading
	executed *position.Builder
	tick     int
}

func uuidOf(i int) position.Stream {
	return position.Stream{UUID: [16]byte{0xff, byte(i >> 8), byte(i)}}
}

func play(tb testing.TB, s shape) *player {
	var retired strings.Builder
	for i := range s.retired {
		fmt.Fprintf(&retired, "%032x:1-%d,", i+1, 1000+i)
	}
	old, err := position.ParseSet(retired.String())
	require.NoError(tb, err)
	p := &player{Tracker: NewTracker(), executed: position.NewBuilder(old)}
	identity := func(i int) reading.Identity {
		return reading.Identity{ServerID: uint32(i + 1), UUID: uuidOf(i).Origin()}
	}
	for i := range s.servers {
		r := reading.Reading{Identity: identity(i), LogsUpdates: true, ReadOnly: len(s.sources(i)) > 0 && !s.allWritable}
		for _, source := range s.sources(i) {
			running := reading.Thread{State: reading.ThreadRunning}
			r.Channels = append(r.Channels, reading.Channel{
				Name: fmt.Sprint(source), Source: identity(source), Receiver: running, Applier: running, HasGTIDs: true, AutoPosition: true,
			})
		}
		p.names, p.readings = append(p.names, fmt.Sprint(i)), append(p.readings, r)
	}
	p.Configure(Options{Interval: 100 * time.Millisecond, BeatInterval: time.Second}, members(p.names...))
	return p
}

// round does what the monitor does in one interval.
func (p *player) round() []ChannelStatus {
	p.tick++
	p.executed.Add(position.GTID{Stream: uuidOf(0), Seq: uint64(p.tick)})
	read := at(p.tick)
	for i, r := range p.readings {
		has := p.executed.Set()
		r.Bracket, r.Clock, r.Logged, r.Replayed = read, read.Asked, reading.Some(has), has
		for c := range r.Channels {
			r.Channels[c].Received.GTIDs, r.Channels[c].Applied.GTIDs = has, has
		}
		p.Observe(p.names[i], r)
	}
	verdicts := p.Record(read.Answered)
	for _, name := range p.names {
		p.MemberStatus(name, read.Answered)
		p.Needs(name, read.Answered)
	}
	return verdicts
}

func TestAMeshIsRuledWithoutFollowingEveryWayThroughIt(t *testing.T) {
	p := play(t, shapes["mesh"](2000))   // 20 servers have some 10^16 ways between any two
	p.readings[1].Channels[0].Delay = 60 // server 1 from server 0
	for _, v := range p.round() {
		require.Equal(t, reading.Some[reading.Seconds](0), v.Lag)
		require.Equal(t, v.Server == "1" && v.Source == "0" || v.Source == "1" && v.Server != "0", v.Delayed, "%s from %s", v.Server, v.Source)
	}
}

func TestDelaysAddUpAlongAChain(t *testing.T) {
	p := play(t, shapes["chain"](40))
	p.readings[1].Channels[0].Delay, p.readings[3].Channels[0].Delay = 60, 5
	p.round()
	require.Equal(t, reading.Seconds(65), p.byName["3"].links[0].upstream.delay)
}

func TestTheUUIDsOfARestoredBackupAreNotKeptInEveryMark(t *testing.T) {
	p := play(t, shapes["uuids"](0))
	p.round()
	restored := play(t, shapes["uuids"](1000)).executed.Set()
	p.executed = position.NewBuilder(p.executed.Set().Union(restored))
	for range 10 {
		require.Equal(t, reading.Some[reading.Seconds](0), p.round()[0].Lag)
	}
	for _, m := range p.byName["0"].gtids.marks[1:] {
		require.Equal(t, 1, m.upTo.Streams())
	}
}

func BenchmarkRound(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, n := range []int{200, 2000} {
			s := shapes[name](n)
			b.Run(fmt.Sprint(name, "/", s.servers, "x", s.retired), func(b *testing.B) {
				p := play(b, s)
				for b.Loop() {
					p.round()
				}
			})
		}
	}
}
