package lag

import (
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// A root is a server without a source. That alone does not make it an origin: it may be a replica that has lost its
// channel, or an old origin that has been replaced. A root that is not proved to be an origin gets a placeholder link.
// So it has a lag series, which is unknown, and all that follows it is unknown too.

// role is what has been concluded about a root.
type role struct {
	checked    bool      // checkRoots has looked at it since it became a root
	promoted   bool      // truelag has seen it promoted
	promotedAt time.Time // from when its writes count as those of an origin
	replacedAt time.Time // when the successor was promoted
	standalone bool      // an operator has acknowledged that it needs no source
	successor  *node     // the server that was promoted in its place
}

func (n *node) isRoot() bool {
	return n.Kind != Pipeline && n.hasAnswered() &&
		!slices.ContainsFunc(n.links, func(l *link) bool { return !l.placeholder && !l.endedByPromotion })
}

// roots is what checkRoots needs to know of the whole topology.
type roots struct {
	servers    int
	standalone int     // those of them that have been acknowledged to stand apart
	writable   []*node // the writable servers that are up, and where transactions start or may start
	unanswered *node   // a server that may be anyone's source or follower
}

// checkRoots gives a placeholder to each root that is not proved to be an origin, and takes it from the others.
func (ev evaluation) checkRoots() {
	all := ev.findRoots()
	for _, n := range ev.nodes {
		if !n.isRoot() {
			n.role = role{}
			continue
		}
		if !ev.up(n) {
			continue
		}
		n.role.checked = true
		cause, reason := ev.rootFault(n, all)
		if reason == "" {
			ev.relink = n.dropLinks(func(l *link) bool { return l.placeholder }) || ev.relink
			continue
		}
		l := n.placeholder()
		if l == nil {
			l = &link{node: n, removed: true, placeholder: true}
			n.links = append(n.links, l)
			ev.relink = true
		}
		l.removal = removal{cause, reason}
	}
}

func (n *node) placeholder() *link {
	if i := slices.IndexFunc(n.links, func(l *link) bool { return l.placeholder }); i >= 0 {
		return n.links[i]
	}
	return nil
}

func (ev evaluation) findRoots() roots {
	all := roots{unanswered: ev.unanswered()}
	for _, n := range ev.nodes {
		if n.Kind != Server {
			continue
		}
		all.servers++
		if n.role.standalone && len(n.followers) == 0 {
			all.standalone++
			continue
		}
		if ev.up(n) && !n.ReadOnly && n.role.successor == nil && (n.isRoot() || n.isOrigin()) {
			all.writable = append(all.writable, n)
		}
	}
	return all
}

// unanswered returns a listed server that has never answered, or nil.
func (ev evaluation) unanswered() *node {
	for _, n := range ev.nodes {
		if n.Kind == Server && !n.hasAnswered() {
			return n
		}
	}
	return nil
}

// isPastStart reports whether every server that is alive has had the time to answer.
func (ev evaluation) isPastStart() bool { return ev.now.Sub(ev.firstRead) >= StartGrace }

// StartGrace is how long after the first reading nothing is written for want of a server that has not answered yet.
const StartGrace = deathDelay

// A reason ends with what to do, after a semicolon.
const (
	mendOrAcknowledge = "; make it follow a source, take it out of the config, or run `truelag acknowledge`"
	mendUnanswered    = "; make that server reachable, or take it out of the config"
)

// rootFault says why n is not proved to be an origin. The reason is empty if it is.
func (ev evaluation) rootFault(n *node, all roots) (Cause, string) {
	// To acknowledge one server does not clear another.
	isAlone := all.servers == 1 || (all.servers-all.standalone == 1 && n.placeholder() == nil)
	// The faults of a cluster are reported on its members' own series.
	if n.role.standalone || n.Kind == PipelineTarget || isAlone || n.membership != nil {
		return CauseNone, ""
	}
	if next := n.role.successor; next != nil {
		if ev.isMember(next) && next.tree != n.tree {
			return CauseDetached, next.Name + " has been promoted in its place" + mendOrAcknowledge
		}
		n.role.successor = nil
	}
	if len(n.followers) == 0 && !n.lostFollower {
		return ev.unconnectedFault(n, all)
	}
	for _, other := range all.writable {
		takesTheWrites := n.ReadOnly || (!n.role.promoted && !n.hasOwnWrites() && other.hasOwnWrites())
		switch {
		case other.tree == n.tree:
		case takesTheWrites:
			return CauseDetached, fmt.Sprintf("it has no source, and the writes go to %s%s", other.Name, mendOrAcknowledge)
		case n.mayHaveBeenReplacedBy(other):
			return CauseDetached, fmt.Sprintf("it has no source, and %s may have taken its place%s", other.Name, mendOrAcknowledge)
		}
	}
	if n.ReadOnly && !n.role.promoted && !n.hasOwnWrites() && all.unanswered != nil {
		return CauseUnknown, fmt.Sprintf("it is read-only and has no source, and its source may be %s, which has not answered"+mendUnanswered, all.unanswered.Name)
	}
	return CauseNone, ""
}

// mayHaveBeenReplacedBy is for two writable roots that both have replicas, as after a failover that truelag did not see.
// Only writes tell which is the origin. If both take them and their GTIDs show a common past, neither is.
func (n *node) mayHaveBeenReplacedBy(other *node) bool {
	if n.role.promoted || len(other.followers) == 0 || !n.mayShareHistory(other) {
		return false
	}
	return !n.isSeenWriting() || (other.isSeenWriting() && n.Logged.Known && other.Logged.Known)
}

// unconnectedFault is rootFault for a server that nobody follows.
func (ev evaluation) unconnectedFault(n *node, all roots) (Cause, string) {
	hasRival := slices.ContainsFunc(all.writable, func(other *node) bool { return other != n })
	switch {
	case n.role.promoted && !hasRival:
		return CauseNone, ""
	case all.unanswered != nil:
		return CauseUnknown, fmt.Sprintf("it has no source and no known follower, and %s has not answered"+mendUnanswered, all.unanswered.Name)
	}
	return CauseDetached, "it has no source and no follower" + mendOrAcknowledge
}

// isOrigin reports whether transactions start on n, and not further up.
func (n *node) isOrigin() bool {
	if n.membership != nil {
		return n.membership.isOrigin
	}
	sources := n.sources()
	if len(sources) == 0 {
		return n.role.checked
	}
	inRing := !slices.ContainsFunc(sources, func(l *link) bool {
		return l.removed || !l.upstream.isRing || slices.ContainsFunc(l.upstream.links, func(above *link) bool { return above.removed })
	})
	return inRing && !n.ReadOnly
}

// MemberStatus is a member's place in its topology.
type MemberStatus struct {
	Origin   bool // transactions start on it
	Followed bool
	Lost     reading.Maybe[uint64] // as ChannelStatus.Lost; a promoted server has no channel to report that on
}

// MemberStatus says what a member is. It is zero until the member has answered.
func (t *Tracker) MemberStatus(name string, now time.Time) MemberStatus {
	n := t.byName[name]
	standing := MemberStatus{Origin: n.isOrigin(), Followed: len(n.followers) > 0}
	if n.Kind != Pipeline && len(n.sources()) == 0 {
		standing.Lost = t.at(now).lost(n)
	}
	return standing
}
