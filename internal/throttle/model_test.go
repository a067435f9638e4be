package throttle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// This file is a model of a job, a source and a replica, in steps of a millisecond. All times in it count milliseconds.

// asking is the way in which a job asks the throttle.
type asking string

const (
	eachChunk asking = "for each chunk" // It waits 100 ms after a refusal.
	onATimer  asking = "on a timer"     // It asks every 100 ms, and works while the last answer was yes.
	likeGhOst asking = "like gh-ost"    // It acts on each answer 100 ms late, and sleeps for 250 ms once it is refused.
)

type scenario struct {
	asking     asking
	speed      float64 // The job is this many times as fast as the replica.
	chunkTime  float64 // The replica needs this long for a chunk.
	background float64 // Other clients, which do not ask, use this share of the replica.
	latency    int     // A transaction reaches the replica this much later.
	checkpoint int     // The applier moves its offset only this often.
	hasGTIDs   bool
	stall      int // The replica stands still for this long, every 3 s.
	slowdown   int // Until this time, the replica is twice as fast as the job.
	lateBinlog int // The binlog is first read this long after the job has begun.
	seed       uint64
}

type outcome struct {
	peak, median float64 // These are seconds of true lag.
	busy         float64 // This is the share of the time in which the replica had work.
	refusals     int
}

func (o outcome) String() string {
	return fmt.Sprintf("peak %.2f, median %.2f, busy %.2f, %d refusals", o.peak, o.median, o.busy, o.refusals)
}

const (
	modelLength   = 30_000
	replicaRate   = 2000.0 // This counts bytes a millisecond.
	modelFileSize = 20e6
)

type transaction struct {
	at    int
	bytes float64
	end   position.File
}

type model struct {
	scenario
	outcome
	random *rand.Rand
	gate   Gate
	status *status.Topology
	now    int

	log      []transaction
	applied  int     // This is the index of the last transaction that the replica has applied.
	progress float64 // This is how much of the next one it has done.
	offset   position.File
	lags     []float64

	jobFreeAt        float64
	answer, believed bool
}

func play(s scenario) outcome {
	m := &model{scenario: s, random: rand.New(rand.NewPCG(s.seed, 0)), status: topology(0, 1)}
	m.log = []transaction{{end: position.File{Name: "binlog.000001", Offset: 4}}}
	m.offset = m.log[0].end
	m.status.Replicas[0].Source = "db1"
	jobStart := 100 + m.random.IntN(100)
	for m.now = 0; m.now < modelLength; m.now++ {
		if m.now%20 == 7 && s.background > 0 {
			m.commit(20 * replicaRate * s.background)
		}
		m.apply()
		m.read(m.now > jobStart+s.lateBinlog)
		if m.now >= jobStart {
			m.work(m.now - jobStart)
		}
		if m.now >= s.slowdown {
			m.lags = append(m.lags, m.lag())
		}
	}
	slices.Sort(m.lags)
	m.peak = m.lags[len(m.lags)-1]
	m.median = m.lags[len(m.lags)/2]
	m.busy /= modelLength
	return m.outcome
}

func (m *model) clock() time.Time { return start.Add(time.Duration(m.now) * time.Millisecond) }

func (m *model) commit(bytes float64) {
	end := m.log[len(m.log)-1].end
	if end.Offset > modelFileSize {
		end = position.File{Name: fmt.Sprintf("binlog.%06d", end.Index()+1)}
	}
	end.Offset += uint64(bytes)
	m.log = append(m.log, transaction{m.now, bytes, end})
}

func (m *model) lag() float64 {
	if m.applied == len(m.log)-1 {
		return 0
	}
	return float64(m.now-m.log[m.applied+1].at) / 1000
}

func (m *model) apply() {
	hasWork := func() bool { return m.applied < len(m.log)-1 && m.log[m.applied+1].at+m.latency <= m.now }
	switch {
	case !hasWork():
		m.progress = 0
	case m.now%3000 < 3000-m.stall:
		m.busy++
		rate := replicaRate
		if m.now < m.slowdown {
			rate *= 2 * m.speed
		}
		m.progress += rate * (0.5 + m.random.Float64())
	}
	for hasWork() && m.progress >= m.log[m.applied+1].bytes {
		m.applied++
		m.progress -= m.log[m.applied].bytes
	}
	if m.checkpoint == 0 || m.now%m.checkpoint == 0 {
		m.offset = m.log[m.applied].end
	}
}

func (m *model) gtidsUpTo(index int) position.Set {
	if !m.hasGTIDs {
		return position.Set{}
	}
	return position.SetOf([]position.Range{{First: 1, Last: position.GTID{Seq: uint64(index + 1)}}})
}

// read does what the monitor does. It reads the replica only once an interval, which is the least that the monitor does.
func (m *model) read(isAsked bool) {
	last := len(m.log) - 1
	if isAsked && m.now%20 == 0 {
		m.gate.ObserveBinlog("db1", position.Position{File: m.log[last].end, GTIDs: m.gtidsUpTo(last)}, Options{}, m.clock())
	}
	r := &m.status.Replicas[0]
	if m.now%100 == 0 {
		r.Lag = reading.Some(reading.Seconds(m.lag()))
		r.Applied = position.Position{File: m.offset, GTIDs: m.gtidsUpTo(m.applied)}
		r.ReadAt = m.clock()
		r.Checkpoint = time.Duration(m.checkpoint) * time.Millisecond
	}
	if isAsked && m.now%10 == 0 {
		m.gate.ObserveReplicas(m.status, Options{}, m.clock())
	}
}

func (m *model) ask() bool {
	isOpen := m.gate.Check(m.status, Options{}, Request{}, m.clock()).Result == status.ThrottleOK
	if !isOpen {
		m.refusals++
	}
	return isOpen
}

func (m *model) work(sinceStart int) {
	if m.asking != eachChunk && sinceStart%100 == 0 {
		m.believed, m.answer = m.answer, m.ask()
	}
	for m.jobFreeAt < float64(m.now+1) {
		m.jobFreeAt = max(m.jobFreeAt, float64(m.now))
		switch {
		case m.asking == eachChunk && !m.ask():
			m.jobFreeAt += 100
		case m.asking == onATimer && !m.answer:
			m.jobFreeAt++
		case m.asking == likeGhOst && !m.believed:
			m.jobFreeAt += 251
		default:
			m.commit(m.chunkTime * replicaRate)
			m.jobFreeAt += m.chunkTime / m.speed
		}
	}
}
