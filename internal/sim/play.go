package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// patience is how long an expectation may take to come true.
const patience = 20 * time.Second

// Model plays a script step by step.
type Model struct{ world }

// NewModel returns a Model with no servers. The seed decides the order of events within each interval.
func NewModel(seed uint64) *Model {
	m := &Model{world{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), interval: 100 * time.Millisecond}}
	m.random, m.tracker = rand.New(rand.NewPCG(seed, 1)), lag.NewTracker()
	m.mayReadBinlogs = seed%2 == 1
	return m
}

// Play runs a whole script, and returns the first violation, or nil.
func Play(script Script, seed uint64) *Violation {
	m := NewModel(seed)
	for _, step := range script {
		if violation := m.Do(step); violation != nil {
			return violation
		}
	}
	return nil
}

// Do runs one step, and returns the first violation so far, or nil.
func (m *Model) Do(step Step) *Violation {
	m.now = m.now.Add(time.Millisecond)
	switch step.Verb {
	case Interval:
		m.interval = step.Duration
	case Declare:
		m.declare(step)
	case Reload:
		m.configure()
	case RestartTruelag:
		m.restartTruelag()
	case KillTruelag:
		m.killTruelag()
	case ResumeTruelag:
		m.resumeTruelag(step.Has(ClockStepped))
	case Wait:
		m.runUntil(step.Duration, func() bool { return false })
	case Expect, Always:
		m.expect(step)
	default:
		m.operate(step)
	}
	return m.violation
}

func (w *world) operate(step Step) {
	s, op := w.server(step.Server), operations[step.Verb]
	if op.needsServer && !s.alive {
		return
	}
	op.run(w, s, step)
	if op.restructures {
		s.changedAt = w.now
	}
}

func (w *world) runUntil(most time.Duration, done func() bool) {
	for end := w.now.Add(most); w.now.Before(end) && w.violation == nil; {
		w.tick()
		if done() {
			return
		}
	}
}

func (w *world) expect(step Step) {
	var err error
	most := patience
	if step.Verb == Always {
		most = step.Duration
	}
	w.runUntil(most, func() bool {
		err = step.Check(w.report(step.Server, step.Channel()))
		return (err == nil) == (step.Verb == Expect)
	})
	if err != nil {
		w.violate(Expectation, w.server(step.Server), "%v", err)
	}
}

// Facts are what a real server can be asked, to check the model.
type Facts struct {
	Rows     int
	Channels map[string]ChannelFacts
}

// ChannelFacts say how a channel's threads stand.
type ChannelFacts struct{ Receiver, Applier reading.ThreadState }

// Settle lets the servers do all that they can, with no time passing. It returns the facts of those that are up.
func (m *Model) Settle() map[string]Facts {
	for range 2 * len(m.servers) {
		m.replicate()
	}
	all := map[string]Facts{}
	for _, s := range m.servers {
		facts := Facts{Rows: s.rows.count(), Channels: map[string]ChannelFacts{}}
		for _, c := range s.channels {
			facts.Channels[c.name] = ChannelFacts{c.receiver.State, c.applier.State}
		}
		if s.alive {
			all[s.name] = facts
		}
	}
	return all
}

// Shrink returns a shorter script that breaks the same invariant.
func Shrink(script Script, seed uint64, broken Invariant) Script {
	stillBreaks := func(shorter Script) bool {
		if _, err := Parse(shorter.String()); err != nil || !slices.ContainsFunc(shorter, func(s Step) bool { return s.Verb == Declare }) {
			return false
		}
		violation := Play(shorter, seed)
		return violation != nil && violation.Invariant == broken
	}
	for before := 0; before != len(script); {
		before = len(script)
		for i := len(script) - 1; i > 0; i-- {
			if shorter := slices.Delete(slices.Clone(script), i, i+1); stillBreaks(shorter) {
				script = shorter
			}
		}
	}
	return script
}
