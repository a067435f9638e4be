package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// Observe takes a reading of a member. One that was asked for before the latest is ignored.
func (t *Tracker) Observe(name string, r reading.Reading) {
	n := t.byName[name]
	if r.Asked.Before(n.Asked) {
		return
	}
	if t.firstRead.IsZero() {
		t.firstRead = r.Answered
	}
	if r.Identity != n.Identity {
		t.noteForgottenGTIDs(n, n.gtids.head.Set, r.Answered)
		n.becomeAnotherServer(r.Identity)
		t.relink = true
	}
	if r.ReadOnly != n.ReadOnly || r.LogsUpdates != n.LogsUpdates || !slices.Equal(r.Addresses, n.Addresses) {
		t.relink = true
	}
	if n.Kind == Pipeline && len(r.Channels) > 0 {
		r.Replayed = r.Channels[0].Applied.GTIDs
	}
	t.observeGTIDs(n, r)
	wasApplying, change := n.applierLogs(), n.sourceChange(r.Channels)
	hadAnswered, galeraBefore := n.hasAnswered(), n.Galera
	n.observeContents(r)
	n.Reading = r
	if wasApplying || n.applierLogs() {
		n.ownWrites.appliedAt = r.Answered
	}
	n.clock.observe(r)
	t.observeChannels(n)
	t.observeCluster(n, galeraBefore)
	isSameRound := r.Asked.Sub(n.files.read.Asked).Abs() < t.opts.Interval/2
	if isSameRound {
		n.nextFileCommit = t.nextCommitOf(n, n.files.read.Asked) // the two readings of one round arrive in either order
	}
	if isSameRound && change != sameSources {
		n.files.forgetLatestOriginCommit()
	}
	n.nextFileCommit = n.nextFileCommit.across(change)
	if change == otherSources && hadAnswered {
		t.at(r.Answered).relinkIfNeeded() // the other readings of this round depend on it
		t.forgetOriginCommitsBelow(n)
	}
}

// becomeAnotherServer is for an address that leads to another server now, with another history.
func (n *node) becomeAnotherServer(id reading.Identity) {
	n.gtids, n.files, n.heartbeats = timeline[gtidPlace]{}, timeline[offset]{}, heartbeatTable{}
	n.ownWrites, n.history, n.errant, n.role = ownWrites{}, nodeHistory{}, errant{}, role{}
	n.writer = position.MySQLWriter(id.UUID)
	if id.UUID == "" {
		n.writer = position.MariaDBWriter(id.ServerID)
	}
	n.noteLostData()
}

// maxNewOrigins is how many can appear between two readings. More are a restored backup's: nothing dates them, and
// every later mark would have to hold them, so the timeline starts afresh.
const maxNewOrigins = 16

func (t *Tracker) observeGTIDs(n *node, r reading.Reading) {
	if !r.Logged.Known {
		n.gtids, n.ownWrites.set = timeline[gtidPlace]{}, position.Set{}
		return
	}
	logged, before := loggedPlace(r), n.gtids.head
	watched := len(n.gtids.marks) > 0
	wentBack := !logged.Contains(before)
	if wentBack {
		t.noteForgottenGTIDs(n, before.Set, r.Answered)
	}
	if wentBack && n.files.read.Asked.Before(r.Asked.Add(-t.opts.Interval/2)) {
		n.files = timeline[offset]{resets: n.files.resets} // its offsets are those of the binlog that is gone
	}
	if !wentBack && logged.Streams() > before.Streams()+maxNewOrigins {
		n.gtids.marks = nil
	}
	ownBefore, own := n.ownWrites.set, logged.WrittenBy(n.writer)
	var next *nextCommit
	// What a Galera node applies may bear its own server_id.
	if n.isGaleraNode() || (len(n.links)+len(r.Channels) > 0 && !before.Set.Contains(logged.Set.Minus(own))) {
		next = t.nextCommitOf(n, n.gtids.read.Asked).across(n.sourceChange(r.Channels))
		if n.passedOverOldest(logged.Set.Minus(before.Set)) {
			next = next.orNewer()
		}
	}
	n.gtids.observe(logged, r.Bracket, next, t.limits(n))

	n.ownWrites.set = own
	switch {
	case !watched || ownBefore.Contains(own):
	case n.ReadOnly && r.ReadOnly:
		t.noteRegainedWrites(n, own)
	default:
		n.ownWrites.seenAt, n.ownWrites.notBefore = r.Answered, n.Asked
	}
	if !own.Contains(ownBefore) {
		t.noteDroppedWrites(n, r.Asked)
	}
}

func (t *Tracker) observeChannels(n *node) {
	for i, c := range n.Channels {
		l := n.findLink(c.Name, i)
		if l == nil {
			l = &link{node: n, removed: true}
			n.links = append(n.links, l)
		}
		if l.removed || l.Source != c.Source || l.Address != c.Address || l.Receiver.State != c.Receiver.State || l.Delay != c.Delay {
			t.relink = true
		}
		wasEnded := l.endedByPromotion
		l.observe(c)
		t.relink = t.relink || wasEnded != l.endedByPromotion
	}
	for _, l := range n.links {
		if !l.removed && !l.readAt.Equal(n.Answered) {
			l.noteRemoval()
			t.relink = true
		}
	}
}

// findLink tries the likely index first, since a server can have hundreds of channels.
func (n *node) findLink(channel string, likely int) *link {
	if likely < len(n.links) && n.links[likely].Name == channel {
		return n.links[likely]
	}
	for _, l := range n.links {
		if l.Name == channel {
			return l
		}
	}
	return nil
}

// ObserveFile takes a reading of the end of a server's binlog. One that was asked for before the latest is ignored.
func (t *Tracker) ObserveFile(name string, at position.File, read reading.Bracket) {
	n := t.byName[name]
	before := n.files
	if read.Asked.Before(before.read.Asked) {
		return
	}
	// A new file is no write, and neither is what an applier has logged.
	grew := at.Name == before.head.Name && at.Offset > before.head.Offset
	if grew && !n.Logged.Known && before.read.Asked.After(n.ownWrites.appliedAt) {
		n.ownWrites.seenAt, n.ownWrites.notBefore = before.read.Answered, before.read.Asked
	}
	next := n.nextFileCommit
	if !grew {
		next = next.orNewer() // a new file may hold no transaction yet
	}
	n.files.observe(offset(at), read, next, t.limits(n))
	n.nextFileCommit = t.nextCommitOf(n, read.Asked).shifted(n.Asked.Sub(read.Asked), n.nextFileCommit, t.opts.Interval)
}

// ObserveRetention takes a reading of how long a server keeps its binlog.
func (t *Tracker) ObserveRetention(name string, r reading.Retention) {
	t.byName[name].retention = reading.Some(r)
}

// ObserveWork takes a reading of what a server's appliers are doing, by channel. A missing channel is idle.
func (t *Tracker) ObserveWork(name string, work map[string]reading.Work, read time.Time) {
	for _, l := range t.byName[name].links {
		l.observeWork(work[l.Name], read)
	}
}

// ObserveBeats takes a reading of a server's heartbeat table.
func (t *Tracker) ObserveBeats(name string, rows []reading.Beat, read reading.Bracket) {
	t.byName[name].heartbeats.observe(rows, read)
}
