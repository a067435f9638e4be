// Package lag turns readings of servers into each replica's lag, state, cause and anomalies.
// It is pure: every time is passed in.
//
// A Tracker has a node for each server or pipeline, and a link for each of its channels. The work goes in this order:
//
//  1. observe.go takes a reading. timeline.go notes when each position was first seen.
//  2. sources.go and ancestry.go work out who follows whom.
//  3. promotion.go and origin.go decide which servers are origins. writes.go asks for more proof before anything acts on that.
//  4. divergence.go, unsent.go, lost.go and errant.go set apart what a replica has or lacks that is not lag.
//  5. estimate.go and chain.go look up the oldest transaction that it lacks; heartbeat.go and dated.go step in where that fails.
//  6. evaluate.go puts the status together, and cause.go names the cause and the state.
//  7. Only for Tracker.Record: anomaly.go, history.go, episode.go, outage.go and counters.go remember it.
//
// cluster.go says how Galera and Aurora clusters fit in.
//
// saved.go and restart.go carry all of that over a restart. A new field of the state needs a line in a saved_*.go file.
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

// Tracker remembers the readings of one topology and evaluates them. It is not safe for concurrent use.
type Tracker struct {
	opts     Options
	nodes    []*node
	byName   map[string]*node
	clusters []*cluster
	relink   bool // who follows whom must be worked out again
	// topologyChanged says that it has been, since the positions were last surveyed.
	topologyChanged bool
	topologyChanges uint64    // how often that has happened
	firstRead       time.Time // when the first member answered
	episodes        episodeLog
	counters        map[channelName]*counters

	// epoch is the time from which history and the saved state count, so that a step of the wall clock moves neither.
	epoch      time.Time
	recordedAt time.Time // the latest call of Record
	restart    restart
	watch      watch
}

// NewTracker returns a Tracker with no members.
func NewTracker() *Tracker {
	return &Tracker{
		byName:   map[string]*node{},
		counters: map[channelName]*counters{},
		watch:    watch{warmUps: map[channelName]time.Time{}},
		episodes: episodeLog{outages: map[string]*outage{}, soughtSince: map[string]time.Time{}},
	}
}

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
			t.interruptEpisodesOf(n)
			n.dropLinks(func(*link) bool { return true })
			n.leaveCluster()
		}
		for _, l := range n.links {
			if l.source != nil && !t.isMember(l.source) {
				l.setSource(nil, n.Answered)
			}
		}
	}
	t.episodes.limit = max(MaxEpisodes, episodesPerMember*len(members))
	t.endOutagesOfFormerMembers()
	t.dropCountersOfFormerMembers()
}

func (t *Tracker) isMember(n *node) bool { return t.byName[n.Name] == n }

// Needs says which of the dearer readings are of use on a server now.
type Needs struct {
	Binlog  bool // read its file position now and then
	Offsets bool // read its file position at every interval
	Work    bool // an applier is behind, or a receiver is awaited to reconnect and compare the clocks again
	Origin  bool // transactions start on it
	Beat    bool // the heartbeat may be written on it
	// GaleraEnd asks for a causal read, because some node of its cluster cannot be read.
	GaleraEnd bool
	// OldestBinlog asks for a list of its binlog files, because a replica stands still in an older file than the newest.
	OldestBinlog bool
}

// Needs is for the sampler.
func (t *Tracker) Needs(name string, now time.Time) Needs {
	ev, n := t.at(now), t.byName[name]
	return Needs{
		Binlog:  len(n.followers) > 0 || n.showsWritesOnlyByOffset(),
		Offsets: slices.ContainsFunc(n.followers, (*link).needsOffsets),
		Work:    slices.ContainsFunc(n.links, func(l *link) bool { return l.needsWork() || l.detector.present[ClockSkew] }),
		Origin:  n.isOrigin(),
		Beat:    t.opts.BeatInterval > 0 && ev.takesWrites(n),

		GaleraEnd:    ev.needsGaleraEnd(n),
		OldestBinlog: slices.ContainsFunc(n.followers, ev.needsOldestBinlog),
	}
}

// ChannelStatus is a ReplicaStatus with the channel that it is about.
type ChannelStatus struct {
	Server, Channel string
	Source          string // empty if it is not a member
	ReplicaStatus
}

// Evaluate returns the status of every channel. It adds nothing to any history or episode, so it may be called at any time.
func (t *Tracker) Evaluate(now time.Time) []ChannelStatus {
	ev := t.at(now)
	ev.resume()
	all := ev.evaluate(func(*link, measurement, *ReplicaStatus) {})
	t.addCounters(all)
	return all
}

// Record is Evaluate, and adds the result to each channel's history and episodes.
// It must be called about once an interval, or short anomalies are missed.
func (t *Tracker) Record(now time.Time) []ChannelStatus {
	ev := t.at(now)
	ev.notePause()
	ev.resume()
	if t.Resuming() {
		return t.Evaluate(now)
	}
	t.startEpoch(now)
	all := ev.evaluate(ev.remember)
	ev.keepOutages()
	ev.countTime(all)
	t.addCounters(all)
	t.recordedAt = now
	return all
}

// RecordPeak is Record for one member's channels, between two calls of Record. Its cost does not grow with the topology.
func (t *Tracker) RecordPeak(name string, now time.Time) {
	if t.Resuming() || t.relink || t.recordedAt.IsZero() {
		return
	}
	ev := t.at(now)
	for _, l := range t.byName[name].sources() {
		l.hop, l.originLag = ev.hop(l)
		status, f := ev.status(l)
		ev.remember(l, f, &status)
	}
}

func (ev evaluation) evaluate(then func(*link, measurement, *ReplicaStatus)) []ChannelStatus {
	if ev.Resuming() {
		ev.relinkIfNeeded()
	} else {
		ev.surveyTopology()
		ev.surveyPositions()
	}
	all := make([]ChannelStatus, 0, len(ev.nodes))
	for _, n := range ev.nodes {
		if !n.hasAnswered() {
			// It may be a replica, and an alert on a missing series would not fire.
			all = append(all, ChannelStatus{Server: n.Name, ReplicaStatus: unknown(CauseUnknown, "it has not answered yet")})
		}
		for _, l := range n.sources() {
			all = append(all, ChannelStatus{Server: n.Name, Channel: l.Name})
			c := &all[len(all)-1]
			if l.source != nil {
				c.Source = l.source.Name
			}
			var f measurement
			c.ReplicaStatus, f = ev.status(l)
			then(l, f, &c.ReplicaStatus)
		}
		if n.membership != nil {
			c, f := ev.memberStatus(n)
			all = append(all, c)
			then(n.membership.link, f, &all[len(all)-1].ReplicaStatus)
		}
	}
	return all
}

// surveyTopology works out who follows whom, who has been promoted, and which servers are origins.
func (ev evaluation) surveyTopology() {
	ev.relinkIfNeeded()
	ev.checkPromotions()
	ev.relinkIfNeeded()
	ev.checkRoots()
	ev.relinkIfNeeded()
	ev.checkClusters()
	ev.checkMembers()
}

// surveyPositions works out how each link stands against its own source. A link is judged by those above it,
// so this is done for all links before any is judged.
func (ev evaluation) surveyPositions() {
	for _, n := range ev.nodes {
		for _, l := range n.links {
			ev.checkDivergence(l)
			ev.checkUnsent(l)
			l.hop, l.originLag = ev.hop(l)
		}
		if ev.topologyChanged && n.Asked.Sub(n.files.read.Asked).Abs() < ev.opts.Interval/2 {
			n.nextFileCommit = ev.nextCommitOf(n, n.files.read.Asked)
		}
		ev.checkLosses(n)
		ev.checkErrant(n)
	}
	if ev.topologyChanged {
		ev.topologyChanges++
	}
	ev.topologyChanged = false
}

// Acknowledge clears the faults that only an operator can judge: a removed channel, a missing source, lost
// transactions and a divergence. It returns what it has cleared, in words.
func (t *Tracker) Acknowledge(name string, now time.Time) (cleared []string) {
	ev, n := t.at(now), t.byName[name]
	if n == nil {
		return nil
	}
	t.restart.saved = nil // to restore it again would take this back
	if ev.acknowledgeRemovedChannels(n) {
		cleared = append(cleared, "a missing source")
	}
	if ev.acknowledgeLeftCluster(n) {
		cleared = append(cleared, "a cluster that it has left")
	}
	if ev.acknowledgeDivergence(n) {
		cleared = append(cleared, "a divergence")
	}
	if ev.acknowledgeLosses(n) {
		cleared = append(cleared, "lost transactions")
	}
	return cleared
}

// evaluation is a Tracker and the time at which it is evaluated.
type evaluation struct {
	*Tracker
	now time.Time
}

func (t *Tracker) at(now time.Time) evaluation { return evaluation{t, now} }

// fresh reports whether a reading is still good. One from before a restart never is.
func (ev evaluation) fresh(read time.Time) bool {
	return ev.now.Sub(read) <= Expiry(ev.opts.Interval) && read.After(ev.restart.at) && !ev.Resuming()
}

func (ev evaluation) up(n *node) bool { return ev.fresh(n.Answered) }

// Up reports whether a member's latest reading is still good.
func (t *Tracker) Up(name string, now time.Time) bool { return t.at(now).up(t.byName[name]) }
