package lag

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	// HistorySpan is how far back History goes with one Point a second.
	HistorySpan = 15 * time.Minute
	// LongHistorySpan is how far back it goes with one Point a minute.
	LongHistorySpan = 24 * time.Hour
)

// HistoryStep is the time between two Points of a History of that span.
func HistoryStep(span time.Duration) time.Duration {
	if span <= HistorySpan {
		return time.Second
	}
	return time.Minute
}

// history is a channel's past lags. Its times are seconds and minutes since the Tracker's epoch.
type history struct{ seconds, minutes series }

// series holds one slot for each step of time, oldest first. Only its last block ever changes.
type series []block

// block holds the slots of slotsPerBlock steps. It keeps them as they are saved, so that a day of them costs little to save.
type block struct {
	first int64 // the step of its first slot; a multiple of slotsPerBlock
	slots []byte
}

const slotsPerBlock = 60

// slot is a byte of flags, and then the three lags of a Point, each as a little-endian float32.
// Flag 0 says that the slot is used, flags 1 to 3 which lags are known, and flags 4 to 7 which anomalies were seen.
type slot []byte

const (
	slotSize      = 1 + 3*4
	usedFlag      = 1 << 0
	firstLagFlag  = 1 << 1
	firstSeenFlag = 1 << 4
)

// This does not compile once there are more anomalies than a slot has flags for.
const _ uint8 = firstSeenFlag << (len(AllAnomalies) - 1)

// The lags of a slot.
const (
	trueLag = iota
	heartbeatLag
	mysqlLag
)

func (b block) slot(i int) slot { return b.slots[i*slotSize : (i+1)*slotSize] }

func (s slot) lag(which int) reading.Maybe[float32] {
	if s[0]&(firstLagFlag<<which) == 0 {
		return reading.Maybe[float32]{}
	}
	return reading.Some(math.Float32frombits(binary.LittleEndian.Uint32(s[1+4*which:])))
}

// raise keeps the higher of the slot's lag and a new one. It rounds to milliseconds, which compress better.
func (s slot) raise(which int, lag reading.Maybe[reading.Seconds]) {
	if !lag.Known {
		return
	}
	rounded := float32(math.Round(float64(lag.Value)*1e3) / 1e3)
	binary.LittleEndian.PutUint32(s[1+4*which:], math.Float32bits(max(s.lag(which).Value, rounded)))
	s[0] |= firstLagFlag << which
}

func (s slot) record(r *ReplicaStatus, seen evidence) {
	s[0] |= usedFlag
	s.raise(trueLag, r.Lag)
	s.raise(heartbeatLag, r.ByHeartbeat)
	s.raise(mysqlLag, r.ByMySQL)
	for i, isSeen := range seen {
		if isSeen {
			s[0] |= firstSeenFlag << i
		}
	}
}

func (s slot) point(unix int64) Point {
	p := Point{Unix: unix, Lag: s.lag(trueLag), Heartbeat: s.lag(heartbeatLag), MySQL: s.lag(mysqlLag)}
	for i := range p.Evidence {
		p.Evidence[i] = s[0]&(firstSeenFlag<<i) != 0
	}
	return p
}

// slotOf returns the slot of the latest step, and drops the blocks that are more than so many steps older.
func (s *series) slotOf(step, keep int64) slot {
	first := step - step%slotsPerBlock
	if len(*s) == 0 || (*s)[len(*s)-1].first < first {
		*s = slices.DeleteFunc(*s, func(b block) bool { return b.first+slotsPerBlock <= step-keep })
		*s = append(*s, block{first, make([]byte, slotsPerBlock*slotSize)})
	}
	return (*s)[len(*s)-1].slot(int(step - first))
}

// each calls visit with the slots that are used, from a step on.
func (s series) each(from int64, visit func(step int64, slot slot)) {
	for _, b := range s {
		for i := max(0, from-b.first); i < slotsPerBlock; i++ {
			slot := b.slot(int(i))
			if slot[0]&usedFlag != 0 {
				visit(b.first+i, slot)
			}
		}
	}
}

func (h *history) record(second int64, r *ReplicaStatus, seen evidence) {
	h.seconds.slotOf(second, int64(HistorySpan/time.Second)).record(r, seen)
	h.minutes.slotOf(second/60, int64(LongHistorySpan/time.Minute)).record(r, seen)
}

// peak is the highest lag of the minute before a second.
func (h *history) peak(second int64) (top reading.Maybe[reading.Seconds]) {
	lastTwo := h.seconds[max(0, len(h.seconds)-2):]
	lastTwo.each(second-60, func(_ int64, s slot) { raise(&top, s.lag(trueLag)) })
	return top
}

func raise[T, U ~float32 | ~float64](top *reading.Maybe[T], v reading.Maybe[U]) {
	if v.Known {
		*top = reading.Some(max(top.Value, T(v.Value)))
	}
}

// startEpoch sets the epoch to the start of the present minute, unless there is one.
func (t *Tracker) startEpoch(now time.Time) {
	if t.epoch.IsZero() {
		t.epoch = now.Add(-now.Sub(now.Truncate(time.Minute))) // Truncate itself would drop the monotonic clock.
	}
}

// second counts the whole seconds from the epoch to a time.
func (t *Tracker) second(at time.Time) int64 { return max(0, int64(at.Sub(t.epoch)/time.Second)) }

// History returns a channel's lags in the last span, oldest first, one Point for each HistoryStep.
// There is no Point for a time at which truelag did not run.
func (t *Tracker) History(server, channel string, span time.Duration) (points []Point) {
	n := t.byName[server]
	if n == nil {
		return nil
	}
	links := n.reportedLinks()
	i := slices.IndexFunc(links, func(l *link) bool { return l.Name == channel })
	if i < 0 {
		return nil
	}
	stepLength := HistoryStep(span)
	kept := links[i].history.seconds
	if stepLength > time.Second {
		kept = links[i].history.minutes
	}
	seconds := int64(stepLength / time.Second)
	// This is the epoch by today's wall clock, which may have been stepped since.
	epochUnix := t.recordedAt.Add(-t.recordedAt.Sub(t.epoch)).Round(time.Second).Unix()
	from := t.second(t.recordedAt)/seconds - int64(span/stepLength) + 1
	kept.each(from, func(step int64, s slot) { points = append(points, s.point(epochUnix+step*seconds)) })
	return points
}
