package lag

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// relinkIfNeeded works out who follows whom, if a reading may have changed that.
func (ev evaluation) relinkIfNeeded() {
	if !ev.relink {
		return
	}
	ev.relink, ev.topologyChanged = false, true
	index := newServerIndex(ev.nodes)
	for _, n := range ev.nodes {
		n.followers, n.lostFollower, n.tree = nil, false, n
	}
	for _, n := range ev.nodes {
		for _, l := range n.links {
			if !l.removed {
				l.resolveSource(index, ev.now)
			}
			if l.source == nil || l.endedByPromotion {
				continue
			}
			n.treeHead().tree = l.source.treeHead()
			if l.removed {
				l.source.lostFollower = true
			} else {
				l.source.followers = append(l.source.followers, l)
			}
		}
	}
	ev.groupClusters()
	for _, n := range ev.nodes {
		n.tree = n.treeHead()
		for _, l := range n.links {
			l.upstream = l.ancestry()
		}
	}
	ev.findFeeds()
}

// treeHead returns the member that stands for all those which are connected with n so far.
func (n *node) treeHead() *node {
	for n.tree != n {
		n.tree = n.tree.tree
		n = n.tree
	}
	return n
}

// serverIndex finds the servers that have answered, by what a replica may know of them.
type serverIndex struct {
	byUUID    map[string]*node
	byID      map[uint32][]*node
	byAddress map[string][]*node
}

func newServerIndex(nodes []*node) serverIndex {
	index := serverIndex{map[string]*node{}, map[uint32][]*node{}, map[string][]*node{}}
	for _, n := range nodes {
		if n.ServerID == 0 || index.byUUID[n.UUID] != nil {
			continue // it has not answered, or it is one server under two addresses
		}
		if n.UUID != "" {
			index.byUUID[n.UUID] = n
		}
		index.byID[n.ServerID] = append(index.byID[n.ServerID], n)
		for _, address := range append([]string{n.Address}, n.Addresses...) {
			address = strings.ToLower(address)
			if !slices.Contains(index.byAddress[address], n) {
				index.byAddress[address] = append(index.byAddress[address], n)
			}
		}
	}
	return index
}

// resolveSource goes by the identity that the channel gives, and by its address where that is missing or ambiguous.
func (l *link) resolveSource(index serverIndex, now time.Time) {
	others := func(nodes []*node) []*node {
		return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == l.node })
	}
	atAddress := others(index.byAddress[strings.ToLower(l.Address)])
	named := l.Source
	if l.repointed {
		named = reading.Identity{} // until it connects, MariaDB goes on naming the former source
	}
	// The same holds for a channel that was repointed before truelag started.
	mayBeStale := l.node.isMariaDB() && l.Receiver.State != reading.ThreadRunning && !l.hasConnected

	var candidates []*node
	switch {
	case len(atAddress) == 1 && (named == reading.Identity{} || mayBeStale):
		candidates = atAddress
	case named == reading.Identity{} && !l.repointed:
		return // it has not connected since a restart, and still has the same source
	case named.UUID != "":
		if n := index.byUUID[named.UUID]; n != nil && n != l.node {
			candidates = []*node{n}
		}
	default:
		candidates = l.narrowByAddress(others(index.byID[named.ServerID]), atAddress)
	}

	l.ambiguity = ""
	if len(candidates) == 1 {
		l.setSource(candidates[0], now)
		return
	}
	if len(candidates) > 1 {
		l.ambiguity = fmt.Sprintf("%s and %s have the server_id of its source; list each server only once, and the source under the address %s",
			candidates[0].Name, candidates[1].Name, l.Address)
	}
	l.setSource(nil, now)
}

// narrowByAddress chooses among servers that share a server_id, as the nodes of a Galera cluster do.
func (l *link) narrowByAddress(candidates, atAddress []*node) []*node {
	colon := strings.LastIndexByte(l.Address, ':') + 1
	host, port := strings.TrimSuffix(l.Address[:colon], ":"), l.Address[colon:]
	shortHost, _, _ := strings.Cut(host, ".")
	for _, matches := range []func(*node) bool{
		func(n *node) bool { return slices.Contains(atAddress, n) },
		func(n *node) bool {
			return slices.ContainsFunc(n.Addresses, func(own string) bool { return strings.EqualFold(own, shortHost+":"+port) })
		},
	} {
		if i := slices.IndexFunc(candidates, matches); i >= 0 && !slices.ContainsFunc(candidates[i+1:], matches) {
			return candidates[i : i+1]
		}
	}
	return candidates
}

// setSource forgets what was concluded from comparing l with its former source.
func (l *link) setSource(source *node, now time.Time) {
	if source == l.source {
		return
	}
	if l.source != nil {
		l.formerSource = l.source
	}
	l.source, l.sourceSince = source, now
	l.connection, l.dated, l.arrivals = connection{}, datedLag{}, arrivals{}
	l.divergence, l.node.errant = divergence{comparedSince: l.node.Asked}, errant{}
	if source != nil {
		l.divergence.fileResets, l.divergence.gtidResets = source.files.resets, source.gtids.resets
	}
	l.forgetUnsent()
}
