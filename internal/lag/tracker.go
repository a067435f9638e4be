package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// Options describe how a topology is sampled.
type Options struct {
	Interval     time.Duration
	BeatInterval time.Duration // how often the heartbeat is written; 0 if there is none
	BeatsInUTC   bool          // its stamps are known to be UTC
}

// Expiry is how long a reading that is taken at this interval stays good.
func Expiry(interval time.Duration) time.Duration { return max(3*interval, time.Second) }

// limits bound a timeline's error.
type limits struct {
	expiry time.Duration
	grain  float64 // the widest that a mark may be, as a share of its age
}

const (
	// A date is the middle of its mark, so the error is half the grain.
	sourceGrain = 0.015
	// A server that nobody follows needs its timeline only if it is promoted, and there may be hundreds.
	leafGrain = 0.2
)

// Tracker remembers the readings of one topology and rules on them. It is not safe for concurrent use.
type Tracker struct {
	opts     Options
	nodes    []*node
	byName   map[string]*node
	relink   bool // an identity or a channel's source has changed
	episodes journal
}

// node is a server or a pipeline.
type node struct {
	name      string
	Reading            // the latest; zero until there is one
	clock     clockFix // from the latest reading that was quick enough
	links     []*link
	followers []*link // the attached links whose source this is

	gtids     timeline[position.Set]
	files     timeline[offset]
	fileBorn  *date // dates what it logs after the latest reading of files, if it was behind then
	retention Maybe[Retention]
	beats     beats
	errant    errant
}

// NewTracker returns a Tracker with no members.
func NewTracker() *Tracker { return &Tracker{byName: map[string]*node{}} }

// Configure sets the options and the members, by name. Those that stay keep their timelines. Detached channels and
// lost transactions are forgotten, which is how an operator acknowledges them.
func (t *Tracker) Configure(opts Options, names []string) {
	known := t.byName
	t.opts, t.nodes, t.byName, t.relink = opts, nil, map[string]*node{}, true
	for _, name := range names {
		n := known[name]
		if n == nil {
			n = &node{name: name}
		}
		t.nodes, t.byName[name] = append(t.nodes, n), n
	}
	for _, n := range known {
		n.dropLinks(func(l *link) bool { return l.detached || t.byName[n.name] == nil })
		for _, l := range n.links {
			l.orphans, l.origins = position.Set{}, nil
			if l.source != nil && t.byName[l.source.name] == nil {
				l.follow(nil)
			}
		}
	}
}

func (n *node) dropLinks(drop func(*link) bool) {
	n.links = slices.DeleteFunc(n.links, func(l *link) bool {
		if !drop(l) {
			return false
		}
		l.endEpisodes()
		return true
	})
}

// mostNewOrigins is how many can appear between two readings. More are a restored backup's: nothing dates them, and
// every later mark would have to hold them, so the timeline starts afresh.
const mostNewOrigins = 16

// Observe takes a reading of a member.
func (t *Tracker) Observe(name string, r Reading) {
	n := t.byName[name]
	if r.Identity != n.Identity {
		// The address leads to another server now, with another history.
		n.gtids, n.files, n.beats, t.relink = timeline[position.Set]{}, timeline[offset]{}, beats{}, true
	}
	if logged, ok := r.Logged.Get(); ok {
		if logged.Streams() > n.gtids.head.Streams()+mostNewOrigins && logged.Contains(n.gtids.head) {
			n.gtids.marks = nil
		}
		n.gtids.observe(logged, r.Bracket, t.born(n, r.Answered), t.limits(n))
	} else {
		n.gtids = timeline[position.Set]{}
	}
	n.Reading = r
	n.clock.observe(r)
	t.observeChannels(n)
	if r.Asked.Sub(n.files.read.Asked).Abs() < t.opts.Interval/2 {
		n.fileBorn = t.born(n, r.Answered) // the two readings of one round arrive in either order
	}
}

func (t *Tracker) observeChannels(n *node) {
	unread := make(map[string]*link, len(n.links))
	for _, l := range n.links {
		unread[l.Name] = l
	}
	for _, c := range n.Channels {
		l := unread[c.Name]
		if delete(unread, c.Name); l == nil {
			l = &link{node: n, detached: true}
			n.links = append(n.links, l)
		}
		if l.detached || l.Source != c.Source || l.Address != c.Address {
			l.repointed, t.relink = l.repointed || l.Address != c.Address, true
		}
		l.observe(c)
	}
	for _, l := range unread {
		l.detached, t.relink = true, t.relink || !l.detached
	}
}

// ObserveFile takes a reading of the end of a server's binlog.
func (t *Tracker) ObserveFile(name string, at position.File, read Bracket) {
	n := t.byName[name]
	n.files.observe(offset(at), read, n.fileBorn, t.limits(n))
	n.fileBorn = t.born(n, read.Answered)
}

// ObserveRetention takes a reading of how long a server keeps its binlog.
func (t *Tracker) ObserveRetention(name string, r Retention) { t.byName[name].retention = Some(r) }

// ObserveWork takes a reading of what a server's appliers are doing, by channel. A missing channel is idle.
func (t *Tracker) ObserveWork(name string, work map[string]Work, read time.Time) {
	for _, l := range t.byName[name].links {
		l.observeWork(work[l.Name], read)
	}
}

// ObserveBeats takes a reading of a server's heartbeat table.
func (t *Tracker) ObserveBeats(name string, rows []Beat, read Bracket) {
	t.byName[name].beats.observe(rows, read)
}

func (t *Tracker) limits(n *node) limits {
	if len(n.followers) == 0 {
		return limits{Expiry(t.opts.Interval), leafGrain}
	}
	return limits{Expiry(t.opts.Interval), sourceGrain}
}

// born dates what n is about to log, if it is behind: that is the oldest transaction it lacked when last read.
func (t *Tracker) born(n *node, now time.Time) *date {
	var oldest *date
	for _, l := range t.at(now).feeds(n) {
		if s := l.shortfall(); s.missing && (oldest == nil || s.born.latest.Before(oldest.latest)) {
			oldest = &date{s.born.earliest, s.born.latest.Add(l.checkpoint()), s.born.watched}
		}
	}
	return oldest
}

// Needs says which of the dearer readings are of use on a server now.
type Needs struct {
	Binlog  bool // it has followers: read its file position now and then
	Offsets bool // one of them is compared by offset: read it at every interval
	Work    bool // an applier has a backlog, or a receiver is awaited to reconnect and compare the clocks again
	Origin  bool // transactions start on it
	Beat    bool // it is a writable origin, on which the heartbeat may be written
}

// Needs is for the sampler.
func (t *Tracker) Needs(name string, now time.Time) Needs {
	n := t.byName[name]
	return Needs{
		Binlog:  len(n.followers) > 0,
		Offsets: slices.ContainsFunc(n.followers, func(l *link) bool { return !l.AutoPosition || !l.comparesGTIDs(n) }),
		Work:    slices.ContainsFunc(n.links, func(l *link) bool { return l.hasBacklog() || l.detector.present[ClockSkew] }),
		Origin:  t.at(now).isOrigin(n),
		Beat:    t.opts.BeatInterval > 0 && t.at(now).takesWrites(n),
	}
}

// Verdict is a Ruling with the channel that it is about.
type Verdict struct {
	Server, Channel string
	Source          string // empty if it is not a member
	Ruling
}

// Rule judges every channel. It must be called about once an interval, or short anomalies are missed.
func (t *Tracker) Rule(now time.Time) []Verdict {
	m := t.at(now)
	m.survey()
	verdicts := make([]Verdict, 0, len(t.nodes))
	for _, n := range t.nodes {
		if n.Answered.IsZero() {
			// It may be a replica, and an alert on a missing series would not fire.
			verdicts = append(verdicts, Verdict{Server: n.name, Ruling: unknown(CauseUnknown, "it has not answered yet")})
		}
		for _, l := range n.links {
			v := Verdict{Server: n.name, Channel: l.Name, Ruling: m.rule(l)}
			if l.source != nil {
				v.Source = l.source.name
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// survey works out who follows whom, and how each link stands against its own source.
func (m moment) survey() {
	if m.relink {
		m.resolveSources()
	}
	for _, n := range m.nodes {
		n.dropLinks(m.promoted)
	}
	for _, n := range m.nodes {
		for _, l := range n.links {
			l.upstream = m.ancestry(l)
			m.checkHistory(l)
			l.hop, l.sinceBirth = m.hop(l)
		}
		m.checkErrant(n)
	}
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
