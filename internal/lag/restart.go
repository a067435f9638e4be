package lag

import (
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// To a Tracker that has been restored, a restart is a time in which no server answered. The rules for such a break in
// sampling then deal with what has happened in it: commits, resets, restores and failovers.
//
// The servers answer again one by one. Half of a topology's readings would make a live origin look dead, and a broken
// replica look well. So nothing is judged until all have answered, or have had the time to.

// Downtime is the time from Save to Restore.
type Downtime struct {
	Length time.Duration
	// Exact is false if Length is from a wall clock, which may have been stepped. The servers' clocks then correct it.
	Exact bool
}

// restart is what a Tracker needs to go on from a saved state.
type restart struct {
	at       time.Time // zero if there was none
	resuming bool
	// answeredAt is when the last of the servers that are awaited had answered.
	answeredAt time.Time

	// unconfirmed are the members that have not answered since, as they were saved.
	unconfirmed map[*node]savedServer
	// mayBeOtherTopology says that the state had servers, and that none has answered as the same one yet.
	mayBeOtherTopology bool
	// clockErrors say how much longer the downtime was, by the clock of each server that has answered.
	clockErrors []time.Duration
	downtime    Downtime
	fileResets  map[*node]int // as they were saved
	saved       Saved         // kept for as long as the downtime may have to be corrected
}

// savedServer is what a member's first reading after a restart is compared with.
type savedServer struct {
	identity reading.Identity
	clock    clockSample
}

// maxClockError is how far the servers' clocks may disagree with a downtime that is not exact.
const maxClockError = 250 * time.Millisecond

// Resuming reports whether the Tracker has been restored, and still waits for readings. All lags are unknown until then.
// Evaluate or Record ends it, after StartGrace at the latest.
func (t *Tracker) Resuming() bool { return t.restart.resuming }

// beginResuming is the last step of Restore.
func (t *Tracker) beginResuming(saved Saved, down Downtime, now time.Time) {
	t.restart = restart{at: now, resuming: true, downtime: down, unconfirmed: map[*node]savedServer{}, fileResets: map[*node]int{}}
	if !down.Exact {
		t.restart.saved = saved
	}
	for _, n := range t.nodes {
		if n.hasAnswered() {
			t.restart.unconfirmed[n] = savedServer{n.Identity, n.clock}
			t.restart.fileResets[n] = n.files.resets
		}
	}
	t.at(now).relinkIfNeeded()
}

// resume runs before each evaluation.
func (ev evaluation) resume() {
	r := &ev.restart
	ev.confirmServers()
	if !r.resuming {
		return
	}
	if r.answeredAt.IsZero() && !slices.ContainsFunc(ev.nodes, ev.isAwaited) {
		r.answeredAt = ev.now
	}
	// The readings of binlogs, appliers and heartbeats start only once a server has answered.
	hasSettled := !r.answeredAt.IsZero() && ev.now.Sub(r.answeredAt) >= ev.opts.Interval+2*WorkInterval
	if !hasSettled && ev.now.Sub(r.at) < StartGrace {
		return
	}
	if ev.correctDowntime() {
		return
	}
	isDowntimeProved := r.downtime.Exact || len(r.clockErrors) > 0
	for n, resets := range r.fileResets {
		switch {
		case !isDowntimeProved:
			n.gtids.forgetDates(ev.now)
			n.files.forgetDates(ev.now)
		case n.files.resets > resets:
			// Its binlog was reset. If it has since written more than it had, its GTIDs seem only to have grown.
			n.gtids.forgetDates(n.gtids.read.Answered)
		}
	}
	if !isDowntimeProved {
		for _, c := range ev.clusters {
			c.commits.forgetDates(ev.now)
		}
	}
	if r.mayBeOtherTopology && !slices.ContainsFunc(slices.Collect(maps.Keys(r.unconfirmed)), (*node).isKnownServer) {
		ev.forgetEpisodes()
	}
	*r = restart{at: r.at, unconfirmed: r.unconfirmed}
}

func (n *node) isKnownServer() bool { return n.Kind != Pipeline && n.hasAnswered() }

// forgetEpisodes is for a name that has been given to a topology of other servers altogether.
// When only some servers have been replaced, their episodes stay, since those may tell why.
func (t *Tracker) forgetEpisodes() {
	for _, n := range t.nodes {
		for _, l := range n.reportedLinks() {
			l.endEpisodes()
		}
	}
	t.episodes.kept = nil
	clear(t.episodes.outages)
}

// forgetDates keeps of a timeline only that its position had been reached by some time.
func (t *timeline[P]) forgetDates(by time.Time) {
	if len(t.marks) > 0 {
		unseen := commitTime{latest: by}
		t.marks = []mark[P]{{upTo: t.head, logged: unseen, originCommit: unseen}}
	}
}

// isAwaited is false for a server that was down before the restart, and for a pipeline, which waits for the Tracker.
func (ev evaluation) isAwaited(n *node) bool {
	return n.Kind != Pipeline && !n.Answered.After(ev.restart.at) && ev.episodes.outages[n.Name] == nil
}

// confirmServers keeps the saved state of each member that has answered as the same server, and drops that of the others.
func (ev evaluation) confirmServers() {
	r := &ev.restart
	if len(r.unconfirmed) == 0 {
		return
	}
	for _, n := range ev.nodes {
		was, ok := r.unconfirmed[n]
		if !ok || !n.Answered.After(r.at) {
			continue
		}
		delete(r.unconfirmed, n)
		if n.Identity != was.identity {
			ev.startAfresh(n)
			continue
		}
		r.mayBeOtherTopology = r.mayBeOtherTopology && n.Kind == Pipeline
		if r.resuming && n.clock.local.After(r.at) && !was.clock.wall.IsZero() {
			r.clockErrors = append(r.clockErrors, n.clock.wall.Sub(was.clock.wall)-n.clock.local.Sub(was.clock.local))
		}
	}
	maps.DeleteFunc(r.unconfirmed, func(n *node, _ savedServer) bool { return !ev.isMember(n) })
}

// startAfresh forgets all that was known under a member's name, but for its latest reading.
func (t *Tracker) startAfresh(n *node) {
	latest := n.Reading
	n.dropLinks(func(*link) bool { return true })
	n.leaveCluster()
	*n = node{Member: n.Member, tree: n}
	maps.DeleteFunc(t.counters, func(name channelName, _ *counters) bool { return name.server == n.Name })
	t.Observe(n.Name, latest)
	t.relink = true
}

// correctDowntime restores the state again if most servers' clocks agree that the downtime was wrong. It reports whether it did.
func (ev evaluation) correctDowntime() bool {
	r := ev.restart
	if r.saved == nil || len(r.clockErrors) == 0 {
		return false
	}
	// Of two middle values this takes the higher, because too long a downtime makes no replica look fresher than it is.
	clockError := slices.Sorted(slices.Values(r.clockErrors))[len(r.clockErrors)/2]
	if clockError.Abs() <= maxClockError {
		return false
	}
	length := max(0, r.downtime.Length+clockError) + ev.now.Sub(r.at)
	latest := map[string]reading.Reading{}
	for _, n := range ev.nodes {
		if n.Answered.After(r.at) {
			latest[n.Name] = n.Reading
		}
	}
	if ev.Restore(r.saved, Downtime{Length: length, Exact: true}, ev.now) != nil {
		return false
	}
	// A server may not answer again, and its saved reading is the older one.
	for _, n := range ev.nodes {
		if since, ok := latest[n.Name]; ok {
			ev.Observe(n.Name, since)
		}
	}
	return true
}
