package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// node is the memory of one server or pipeline.
type node struct {
	Member
	reading.Reading             // the latest; zero until there is one
	clock           clockSample // from the latest reading that was quick enough

	links     []*link
	followers []*link // the links that this server feeds
	// lostFollower says that a replica's channel to this server was removed, and is still reported.
	lostFollower bool
	tree         *node // the same for all the members that links connect

	writer    position.Writer // how GTIDs name this server
	ownWrites ownWrites
	// writesSeenElsewhere are those of its own writes that its replicas have shown since it stopped answering.
	writesSeenElsewhere position.Set
	gtids               timeline[gtidPlace]
	files               timeline[offset]
	nextFileCommit      *nextCommit // dates what it logs after the latest reading of files
	retention           reading.Maybe[reading.Retention]
	oldest              oldestBinlog
	heartbeats          heartbeatTable

	membership *membership // nil unless it is in a Galera or Aurora cluster

	role    role
	history nodeHistory
	errant  errant
	losses  losses
}

func (n *node) hasAnswered() bool { return !n.Answered.IsZero() }

// isMariaDB is for servers. A pipeline's positions are in the flavour of whatever it reads.
func (n *node) isMariaDB() bool { return n.UUID == "" }

func (n *node) dropLinks(drop func(*link) bool) (dropped bool) {
	before := len(n.links)
	n.links = slices.DeleteFunc(n.links, func(l *link) bool {
		if !drop(l) {
			return false
		}
		l.endEpisodes()
		return true
	})
	return len(n.links) < before
}

// ownWrites is the evidence that clients write to a server.
type ownWrites struct {
	set       position.Set // their GTIDs, if it has GTIDs
	seenAt    time.Time    // the latest reading that showed a new one; zero if none has
	notBefore time.Time    // the reading before that one. A server that comes back also shows writes from before its crash.
	// appliedAt is the latest reading at which an applier may have been writing to its binlog.
	appliedAt time.Time
}

// hasOwnWrites reports whether a transaction is known to have started on n.
func (n *node) hasOwnWrites() bool { return !n.ownWrites.set.IsEmpty() || n.isSeenWriting() }

// isSeenWriting reports whether one has started there while truelag was watching.
func (n *node) isSeenWriting() bool { return !n.ownWrites.seenAt.IsZero() }

func (n *node) wroteSince(t time.Time) bool { return !n.ownWrites.seenAt.Before(t) }

// showsWritesOnlyByOffset reports whether the end of n's binlog must be read to learn that clients write to it.
func (n *node) showsWritesOnlyByOffset() bool {
	return n.HasBinlog && !n.Logged.Known && !n.ReadOnly && !n.applierLogs() && (len(n.links) > 0 || n.role.promoted)
}

// applierLogs reports whether a channel may be adding to n's binlog.
func (n *node) applierLogs() bool {
	return n.LogsUpdates && slices.ContainsFunc(n.Channels, func(c reading.Channel) bool { return c.Applier.State != reading.ThreadStopped })
}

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

func (t *Tracker) limits(n *node) limits {
	if len(n.followers) == 0 {
		return limits{Expiry(t.opts.Interval), leafGrain}
	}
	return limits{Expiry(t.opts.Interval), sourceGrain}
}
