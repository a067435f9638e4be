package lag

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// Route says by which channels transactions reach a member, for a caller that compares positions by itself.
type Route struct {
	// Fault says why the member's position tells nothing of its data. It is empty if the position can be trusted.
	Fault string
	// Gap says why the way to its origins is not known. It is empty if it is.
	Gap string

	Hops []Hop
	// Feeders are the other members of its cluster through whose channels the cluster gets transactions.
	Feeders  []string
	IsGalera bool
	// HasLocalGTIDs says that it or a server upstream is a Galera node. Two nodes can give one GTID to different transactions.
	HasLocalGTIDs bool
}

// Hop is one channel of a member.
type Hop struct {
	Channel string
	Address string // The channel connects to this HOST:PORT.
	Source  string
	// ByOffset says that GTIDs cannot tell what the channel has applied.
	ByOffset bool
	// Ended says that the channel is left over from before the member's promotion.
	Ended bool
	// FromLostStandby says that the source is this member's read-only partner in a ring, and does not answer.
	// While the member is writable, the channel has nothing to bring.
	FromLostStandby bool
}

// IsOrigin reports whether the member gets transactions from no other.
func (r Route) IsOrigin() bool {
	return !r.IsGalera && len(r.Feeders) == 0 && !slices.ContainsFunc(r.Hops, func(h Hop) bool { return !h.Ended })
}

// Route returns the route to a member, as of the latest evaluation.
func (t *Tracker) Route(name string, now time.Time) Route {
	n := t.byName[name]
	if !n.hasAnswered() {
		return Route{Fault: "it has not answered yet"}
	}
	route := Route{IsGalera: n.isGaleraNode(), HasLocalGTIDs: n.isGaleraNode()}
	for _, l := range n.links {
		route.addHop(l, t.at(now).isFromLostStandby(l))
	}
	switch {
	case n.membership != nil:
		route.addCluster(n, t.clusterOf(n))
	case len(n.sources()) == 0 && !n.isOrigin():
		route.Fault = "it has no source, and is not known to be an origin"
	}
	return route
}

func (ev evaluation) isFromLostStandby(l *link) bool {
	isLostPartner := l.upstream.isRing && !l.node.ReadOnly && !ev.up(l.source) && len(l.source.sources()) == 1
	return isLostPartner && l.source.sources()[0].source == l.node && ev.isStandby(l.source) && l.hasAllOf(deadSource{isStandby: true})
}

func (r *Route) addHop(l *link, isFromLostStandby bool) {
	hop := Hop{Channel: l.Name, Address: l.Address, Ended: l.endedByPromotion, FromLostStandby: isFromLostStandby}
	if !l.endedByPromotion {
		r.Fault = cmp.Or(r.Fault, l.positionFault())
		r.HasLocalGTIDs = r.HasLocalGTIDs || slices.ContainsFunc(l.upstream.nodes, (*node).isGaleraNode)
	}
	switch {
	case l.endedByPromotion:
	case l.removed:
		r.Gap = AboutChannel(l.Name, l.removal.reason)
	case l.source == nil:
		r.Gap = cmp.Or(l.ambiguity, "its source is not listed, or has not answered yet")
	case l.upstream.nonLoggingServer() != nil:
		r.Gap = l.upstream.nonLoggingServer().Name + " does not log what it applies"
	default:
		hop.Source = l.source.Name
		// A MariaDB channel that was started at an offset has no GTID in a domain until it applies something there.
		hop.ByOffset = !l.comparesGTIDs(l.source) || l.sharedDomain || (l.source.isMariaDB() && !l.AutoPosition)
	}
	if !l.removed {
		r.Hops = append(r.Hops, hop)
	}
}

// AboutChannel puts a channel's name, if it has one, before a reason.
func AboutChannel(channel, reason string) string {
	if channel == "" || reason == "" {
		return reason
	}
	return "channel " + channel + ": " + reason
}

// positionFault says why l's server may lack transactions that its position includes.
func (l *link) positionFault() string {
	switch {
	case l.divergedFrom() != nil:
		return "it has transactions from a history that " + l.divergedFrom().Name + " no longer has"
	case l.upstreamWithSameID() != nil:
		return "it has the server_id of " + l.upstreamWithSameID().Name + ", so it discards that server's transactions"
	// The next two are for a server that is being loaded from a dump, which sets the position before it loads the rows.
	case l.lostData:
		return "it has been reset or restored, and has not replicated since"
	case l.placeholder && !l.node.hasOwnWrites():
		return l.removal.reason
	}
	return ""
}

func (r *Route) addCluster(n *node, c *cluster) {
	switch {
	case n.Aurora != nil && !n.Aurora.IsWriter():
		r.Gap = "an Aurora reader shows no position"
	case n.membership.hasLeft:
		r.Gap = "it no longer runs as part of its cluster"
	case c.fault.reason != "":
		r.Gap = c.fault.reason
	}
	for _, feed := range c.feeds {
		if feed.node != n {
			r.Feeders = append(r.Feeders, feed.node.Name)
		}
	}
}

// PossibleWriters lists the servers that the application may be writing to. None was left out on a reading older than asOf.
// The list has the server that was written to last, each writable one that receives nothing, and each one that does not answer.
func (t *Tracker) PossibleWriters(now time.Time) (names []string, asOf time.Time) {
	ev := t.at(now)
	receives := func(c reading.Channel) bool { return c.Receiver.State != reading.ThreadStopped }
	asOf = now
	var lastWriter *node
	for _, n := range t.nodes {
		if n.Kind != Server || (n.role.standalone && len(n.followers) == 0) {
			continue
		}
		if !ev.up(n) || (!n.ReadOnly && !slices.ContainsFunc(n.Channels, receives)) {
			names = append(names, n.Name)
		} else if n.Asked.Before(asOf) {
			asOf = n.Asked
		}
		if n.isSeenWriting() && (lastWriter == nil || n.ownWrites.seenAt.After(lastWriter.ownWrites.seenAt)) {
			lastWriter = n
		}
	}
	if lastWriter != nil {
		names = append(names, lastWriter.Name)
	}
	return names, asOf
}

// Addresses returns the other addresses of a server, as its latest reading has them. The caller must not change them.
func (t *Tracker) Addresses(name string) []string { return t.byName[name].Addresses }
