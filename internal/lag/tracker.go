// Package lag turns readings of servers into each replica's lag, state, cause and anomalies.
// It is pure: every time is passed in.
package lag

import (
	"slices"
	"time"
)

// Options describe how a topology is sampled.
type Options struct {
	Interval     time.Duration
	BeatInterval time.Duration // how often the heartbeat is written; 0 if there is none
	BeatsInUTC   bool          // its stamps are known to be UTC
}

// Member is a server or a pipeline, as the config lists it.
type Member struct {
	Name    string
	Address string // where truelag connects to; empty for a pipeline
	Kind    MemberKind
}

// MemberKind says what the config tells about a member's source.
type MemberKind uint8

// The kinds of member.
const (
	Server         MemberKind = iota
	PipelineTarget            // a server that a pipeline writes to, and that so needs no channel
	Pipeline
)

// Expiry is how long a reading that is taken at this interval stays good.
func Expiry(interval time.Duration) time.Duration { return max(3*interval, time.Second) }

// Tracker remembers the readings of one topology and rules on them. It is not safe for concurrent use.
type Tracker struct {
	opts   Options
	nodes  []*node
	byName map[string]*node
	relink bool // who follows whom must be worked out again
	// topologyChanged says that it has been, since the positions were last surveyed.
	topologyChanged bool
	firstRead       time.Time // when the first member answered
	episodes        journal
}

// NewTracker returns a Tracker with no members.
func NewTracker() *Tracker { return &Tracker{byName: map[string]*node{}} }

// Configure sets the options and the members. All that is known of a member stays for as long as its name does.
func (t *Tracker) Configure(opts Options, members []Member) {
	before := t.byName
	t.opts, t.nodes, t.byName, t.relink = opts, nil, map[string]*node{}, true
	for _, member := range members {
		n := before[member.Name]
		if n == nil {
			n = &node{}
		}
		n.Member = member
		t.nodes = append(t.nodes, n)
		t.byName[member.Name] = n
	}
	for _, n := range before {
		if !t.isMember(n) {
			n.dropLinks(func(*link) bool { return true })
		}
		for _, l := range n.links {
			if l.source != nil && !t.isMember(l.source) {
				l.setSource(nil, n.Answered)
			}
		}
	}
}

func (t *Tracker) isMember(n *node) bool { return t.byName[n.Name] == n }

// Needs says which of the dearer readings are of use on a server now.
type Needs struct {
	Binlog  bool // read its file position now and then
	Offsets bool // read its file position at every interval
	Work    bool // an applier is behind, or a receiver is awaited to reconnect and compare the clocks again
	Origin  bool // transactions start on it
	Beat    bool // the heartbeat may be written on it
}

// Needs is for the sampler.
func (t *Tracker) Needs(name string, now time.Time) Needs {
	m, n := t.at(now), t.byName[name]
	return Needs{
		Binlog:  len(n.followers) > 0 || n.showsWritesOnlyByOffset(),
		Offsets: slices.ContainsFunc(n.followers, (*link).needsOffsets),
		Work:    slices.ContainsFunc(n.links, func(l *link) bool { return l.needsWork() || l.detector.present[ClockSkew] }),
		Origin:  n.isOrigin(),
		Beat:    t.opts.BeatInterval > 0 && m.takesWrites(n),
	}
}

// ChannelStatus is a Ruling with the channel that it is about.
type ChannelStatus struct {
	Server, Channel string
	Source          string // empty if it is not a member
	ReplicaStatus
}

// Evaluate judges every channel. It must be called about once an interval, or short anomalies are missed.
func (t *Tracker) Evaluate(now time.Time) []ChannelStatus {
	m := t.at(now)
	m.surveyTopology()
	m.surveyPositions()
	verdicts := make([]ChannelStatus, 0, len(t.nodes))
	for _, n := range t.nodes {
		if !n.hasAnswered() {
			// It may be a replica, and an alert on a missing series would not fire.
			verdicts = append(verdicts, ChannelStatus{Server: n.Name, ReplicaStatus: unknown(CauseUnknown, "it has not answered yet")})
		}
		for _, l := range n.links {
			if l.leftOver {
				continue
			}
			v := ChannelStatus{Server: n.Name, Channel: l.Name, ReplicaStatus: m.rule(l)}
			if l.source != nil {
				v.Source = l.source.Name
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// surveyTopology works out who follows whom, who has been promoted, and which servers are origins.
func (m moment) surveyTopology() {
	m.relinkIfNeeded()
	m.checkPromotions()
	m.relinkIfNeeded()
	m.checkRoots()
	m.relinkIfNeeded()
}

// surveyPositions works out how each link stands against its own source. A link is judged by those above it,
// so this is done for all links before any is judged.
func (m moment) surveyPositions() {
	for _, n := range m.nodes {
		for _, l := range n.links {
			m.checkDivergence(l)
			m.checkUnsent(l)
			l.hop, l.sinceBirth = m.hop(l)
		}
		if m.topologyChanged && n.Asked.Sub(n.files.read.Asked).Abs() < m.opts.Interval/2 {
			n.fileBorn = m.born(n, n.files.read.Asked)
		}
		m.checkLosses(n)
		m.checkErrant(n)
	}
	m.topologyChanged = false
}

// Acknowledge clears the faults that only an operator can judge: a removed channel, a missing source, lost
// transactions and a divergence. It returns what it has cleared, in words.
func (t *Tracker) Acknowledge(name string, now time.Time) (cleared []string) {
	m, n := t.at(now), t.byName[name]
	if n == nil {
		return nil
	}
	if m.acknowledgeRemovedChannels(n) {
		cleared = append(cleared, "a missing source")
	}
	if m.acknowledgeDivergence(n) {
		cleared = append(cleared, "a divergence")
	}
	if m.acknowledgeLosses(n) {
		cleared = append(cleared, "lost transactions")
	}
	return cleared
}

// moment is a Tracker at one time.
type moment struct {
	*Tracker
	now time.Time
}

func (t *Tracker) at(now time.Time) moment { return moment{t, now} }

func (m moment) fresh(read time.Time) bool { return m.now.Sub(read) <= Expiry(m.opts.Interval) }
func (m moment) up(n *node) bool           { return m.fresh(n.Answered) }

// Up reports whether a member's latest reading is still good.
func (t *Tracker) Up(name string, now time.Time) bool { return t.at(now).up(t.byName[name]) }
