package sim

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// observer does what exporter/monitor does: it reads the servers each interval, and asks the tracker.
type observer struct {
	tracker        *lag.Tracker
	isDown         bool
	onDisk         downtime  // truelag saves nothing until it listens
	unsteadyAt     time.Time // when a server was last hidden or flaky
	inFlight       []reply
	verdicts       []lag.ChannelStatus
	pipelineSource string     // the server that a pipeline last chose
	pipelineChoice string     // the one that it would choose now, if any
	violation      *Violation // the first
}

// visibility is how truelag stands with one server.
type visibility struct {
	listed, hidden, flaky     bool
	isUnconfirmed             bool // it has not answered since truelag resumed from its saved state
	needs                     lag.Needs
	fileAskedAt, wholeAskedAt time.Time
	watchedSince              time.Time // when it was listed, or truelag started
}

// reply is a reading on its way to the tracker.
type reply struct {
	server   *server
	arrives  time.Time
	asked    time.Time
	reading  reading.Reading
	work     map[string]reading.Work
	snapshot snapshot      // the truth at the moment of the reading
	file     position.File // set for a reading of the binlog's end, in place of the others
}

// filePeriod is how often the end of a binlog is read, unless offsets are needed at each interval.
const filePeriod = time.Second

func (w *world) configure() {
	var members []lag.Member
	for _, s := range w.servers {
		if s.listed {
			members = append(members, lag.Member{Name: s.name, Address: s.address})
		}
	}
	w.tracker.Configure(lag.Options{Interval: w.interval, BeatInterval: time.Second}, members)
}

func (w *world) setListed(s *server, listed bool) {
	if s.listed == listed {
		return
	}
	if listed {
		w.resumeTruelag(false) // or it would never learn that the server had left the config
	}
	s.listed, s.needs = listed, lag.Needs{}
	w.inFlight = slices.DeleteFunc(w.inFlight, func(r reply) bool { return r.server == s })
	removed := s.removed
	w.noteListing(s)
	if !w.isListening() {
		s.removed = removed // the state on disk may outlast this config
	}
	w.configure()
}

func (w *world) acknowledge(s *server) {
	if s.listed && w.isListening() {
		w.tracker.Acknowledge(s.name, w.now)
		w.noteAcknowledgement(s)
	}
}

// tick passes one interval. The servers go on working between any two readings of it.
func (w *world) tick() {
	asked := w.now
	slice := w.interval / 100
	first, working := w.random.IntN(len(w.servers)), w.random.IntN(2*len(w.servers))
	for i := range w.servers {
		if i == working {
			w.work()
		}
		w.now = w.now.Add(slice)
		w.ask(w.servers[(first+i)%len(w.servers)], asked)
	}
	w.now = w.now.Add(slice)
	if !w.isDown {
		w.deliver()
		w.evaluate()
		w.readExcerpts()
	}
	w.now = asked.Add(w.interval / 2)
	w.work()
	w.now = asked.Add(w.interval)
}

// work lets the servers write and replicate.
func (w *world) work() {
	for _, s := range w.servers {
		if s.loaded && s.alive && w.random.IntN(3) > 0 {
			w.write(s, w.random.IntN(8) == 0)
		}
	}
	if w.random.IntN(4) > 0 {
		w.replicate()
	}
}

func (w *world) ask(s *server, asked time.Time) {
	if !s.listed || !s.alive || s.hidden || w.isDown {
		return
	}
	status := reply{server: s, asked: asked, reading: s.reading(w.now), snapshot: w.snapshot(s)}
	if asked.Sub(s.wholeAskedAt) >= filePeriod {
		s.wholeAskedAt = asked
	} else {
		status.reading.Committing = reading.Maybe[position.Set]{} // it is read only once a second
	}
	if s.needs.Work {
		status.work = s.work()
	}
	replies := []reply{status}
	if s.needs.Offsets || (s.needs.Binlog && asked.Sub(s.fileAskedAt) >= filePeriod) {
		s.fileAskedAt = asked
		replies = slices.Insert(replies, w.random.IntN(2), reply{server: s, asked: asked, file: s.binlogEnd(), snapshot: status.snapshot})
	}
	for _, r := range replies {
		r.arrives = w.now
		if s.flaky && w.random.IntN(3) == 0 {
			continue
		}
		if s.flaky {
			r.arrives = w.now.Add(time.Duration(w.random.IntN(3)) * w.interval)
		}
		w.inFlight = append(w.inFlight, r)
	}
}

func (w *world) deliver() {
	slices.SortStableFunc(w.inFlight, func(a, b reply) int { return a.arrives.Compare(b.arrives) })
	arrived := 0
	for _, r := range w.inFlight {
		if r.arrives.After(w.now) {
			break
		}
		arrived++
		name, read := r.server.name, reading.Bracket{Asked: r.asked, Answered: r.arrives}
		if !r.file.IsZero() {
			w.tracker.ObserveFile(name, r.file, read)
			r.server.seenByOffset = r.server.seenByOffset.union(r.snapshot.ownWrites)
			continue
		}
		r.reading.Bracket = read
		w.tracker.Observe(name, r.reading)
		if r.work != nil && read.Answered.Sub(read.Asked) < w.interval {
			w.tracker.ObserveWork(name, r.work, r.arrives)
		}
		w.noteDelivery(r)
	}
	w.inFlight = slices.Delete(w.inFlight, 0, arrived)
}

func (w *world) evaluate() {
	w.verdicts = w.tracker.Record(w.now)
	for _, s := range w.servers {
		if s.listed {
			s.needs = w.tracker.Needs(s.name, w.now)
		}
	}
	choice, ok := w.tracker.PipelineSource(w.pipelineSource, w.now)
	w.pipelineChoice = choice
	if ok {
		w.pipelineSource = choice
	}
	if w.trace != nil {
		w.trace(w.now, w.verdicts)
	}
	w.checkInvariants()
}

func (w *world) report(name, channel string) Report {
	s := w.server(name)
	if !s.listed {
		return Report{}
	}
	standing := w.tracker.MemberStatus(name, w.now)
	r := Report{Origin: standing.Origin, Lost: standing.Lost, Heartbeat: s.needs.Beat, Pipeline: w.pipelineChoice == name}
	for _, v := range w.verdicts {
		if v.Server == name && v.Channel == channel {
			r.Maybe = reading.Some(v)
		}
	}
	return r
}
