package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// neighbour is a source or a replica that a member reports, and that is not a member that answers.
type neighbour struct {
	of        *member
	isSource  bool
	identity  reading.Identity // This is zero for a source that the channel has never reached, and if listErr is set.
	addresses []string
	isGuess   bool  // The addresses are the hosts of all the binlog readers, each paired with one port.
	listErr   error // The member may not list its replicas, so this neighbour stands for all that are not members.
}

// walk follows replication from every member that answers, and then from each that it adds.
// If the topology does not walk replication, it only lists the replicas that it hears of.
func (r *refresh) walk(ctx context.Context) {
	asked := map[*member]bool{}
	tried := map[string]*candidate{}
	var neighbours []neighbour
	for {
		toAsk := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return m.view == nil || asked[m] })
		if len(toAsk) == 0 {
			break
		}
		found := make([][]neighbour, len(toAsk))
		errs := make([]error, len(toAsk))
		inParallel(len(toAsk), func(i int) { found[i], errs[i] = r.neighboursOf(ctx, toAsk[i]) })
		for i, m := range toAsk {
			asked[m] = true
			if errs[i] != nil {
				r.fail(status.ByReplication, errs[i])
			}
		}
		round := slices.Concat(found...)
		neighbours = append(neighbours, round...)
		if r.Replication {
			r.addNeighbours(ctx, round, tried)
		}
	}
	r.recallUnwatched()
	for _, n := range neighbours {
		r.account(n, tried)
	}
}

// neighboursOf changes only the member's ListDenied.
func (r *refresh) neighboursOf(ctx context.Context, m *member) ([]neighbour, error) {
	replicas, err := r.replicasOf(ctx, m)
	var all []neighbour
	for _, channel := range m.view.sources() {
		all = append(all, neighbour{of: m, isSource: true, identity: channel.Source, addresses: []string{canonical(channel.Address)}})
	}
	all = append(all, replicas...)
	return slices.DeleteFunc(all, r.isAnsweringMember), err
}

// replicasOf asks for the list of replicas only if the members do not account for all the binlog readers.
// So an account without the grant for it is not refused at every refresh.
func (r *refresh) replicasOf(ctx context.Context, m *member) ([]neighbour, error) {
	v := m.view
	if v.readersErr == nil && r.strangeReaders(m) <= 0 {
		return nil, nil
	}
	var replicas []server.RegisteredReplica
	err := r.borrow(ctx, m, func(ctx context.Context, c *server.Conn) (err error) {
		replicas, err = c.RegisteredReplicas(ctx)
		return err
	})
	m.ListDenied = isDenied(err)
	if m.ListDenied && v.readersErr == nil {
		return []neighbour{{of: m, addresses: v.addressesOf(v.anyReplica()), isGuess: true, listErr: err}}, nil
	}
	var all []neighbour
	for _, replica := range replicas {
		all = append(all, neighbour{of: m, identity: replica.Identity, addresses: v.addressesOf(replica), isGuess: replica.Host == ""})
	}
	return all, err
}

// strangeReaders counts the connections that read a member's binlog, less those of the members that answer.
// An account that may not list replicas is no replica's account, so its own connections are truelag's.
func (r *refresh) strangeReaders(source *member) int {
	count := 0
	for _, reader := range source.view.readers {
		if !source.ListDenied || reader.User != source.login.User {
			count++
		}
	}
	for _, m := range r.members {
		if count > 0 && m.view != nil {
			count -= m.view.connectionsTo(source.view)
		}
	}
	return count
}

func (r *refresh) isAnsweringMember(n neighbour) bool {
	return nil != r.find(func(m *member) bool { return m.view != nil && n.is(m) })
}

// is reports whether a member is this neighbour.
func (n neighbour) is(m *member) bool {
	switch {
	case n.listErr != nil || m == n.of:
		return false
	case n.identity == reading.Identity{} || m.Identity == reading.Identity{}:
		return !n.isGuess && (m.isAt(n.addresses[0]) || slices.Contains(m.Aliases, n.addresses[0]))
	case n.identity.UUID == "" && !n.isSource && m.view != nil:
		// A server_id is unique only among the replicas of one source.
		return m.Identity.Is(n.identity) && slices.ContainsFunc(m.view.channels, func(c reading.Channel) bool { return n.of.view.Is(c.Source) })
	}
	return m.Identity.Is(n.identity)
}

// isProvedBy reports whether the server that answered at one of the neighbour's addresses is that neighbour.
// The address may be a guess or a lie, and an unrelated server may be listening there.
func (n neighbour) isProvedBy(v *view) bool {
	if n.isSource {
		return v.Is(n.identity) // A channel that has never connected proves nothing: its host may be mistyped.
	}
	return (n.listErr != nil || v.Is(n.identity)) && v.connectionsTo(n.of.view) > 0
}

// addNeighbours visits each address once, and admits the servers that prove to be neighbours.
func (r *refresh) addNeighbours(ctx context.Context, neighbours []neighbour, tried map[string]*candidate) {
	var toTry []*candidate
	for _, n := range neighbours {
		for _, address := range n.addresses {
			if tried[address] == nil && len(tried) < MaxServers && !r.isWatchedAt(address, n) {
				tried[address] = &candidate{record: record{Name: address, By: status.ByReplication}}
				toTry = append(toTry, tried[address])
			}
		}
	}
	inParallel(len(toTry), func(i int) { r.try(ctx, toTry[i]) })
	for _, n := range neighbours {
		for _, address := range n.addresses {
			c := tried[address]
			if c != nil && c.view != nil && n.isProvedBy(c.view) {
				r.admit(ctx, c.record, c.view)
			}
		}
	}
}

// isWatchedAt reports whether a visit to an address could show nothing that the watcher does not see.
func (r *refresh) isWatchedAt(address string, n neighbour) bool {
	m := r.at(address)
	if m == nil {
		return false
	}
	isResolved := m.Name != m.Address
	return m.view != nil || m.isListed() || (n.is(m) && !isResolved)
}

const fixNotAllowed = "add it to allow, if truelag should watch it"

// account notes that a neighbour is a member, or lists it as not watched.
func (r *refresh) account(n neighbour, tried map[string]*candidate) {
	if m := r.find(n.is); m != nil {
		m.reported = true
		return
	}
	if n.listErr != nil && r.accountForReaders(n) {
		return
	}
	subject, address := n.describe()
	if other := r.at(address); other != nil && other.view != nil && !n.isSource {
		if other.Identity.Is(n.identity) {
			return // It has moved to another source. Its old one lists it until the next event fails to reach it.
		}
		subject = fmt.Sprintf("the replica with server_id %d of %s, which reports the address of %s,", n.identity.ServerID, n.of.Name, other.Name)
	}
	if r.Replication {
		reason, why, fix := n.whyNotFound(tried)
		r.leaveOutNeighbour(n, status.Unwatched{Address: address, Reason: reason, What: subject + " is not watched: " + why, Fix: fix})
		if n.refusesLogin(tried) {
			refusal := errors.New(subject + " refuses the login")
			r.fail(status.ByReplication, refusal)
			if !n.isSource {
				r.neverRead = refusal
			}
		}
		return
	}
	// A source that is not listed shows in its replica's status. A server that has never answered may be this replica.
	mayBeListed := nil != r.find(func(m *member) bool { return m.Identity == reading.Identity{} })
	if !n.isSource && !mayBeListed {
		r.leaveOutNeighbour(n, status.Unwatched{
			Address: address, Reason: status.NotListed, What: subject + " is not listed, so its lag is not watched",
			Fix: "list it under servers or set discover.replication, if truelag should watch it",
		})
	}
}

func (r *refresh) leaveOutNeighbour(n neighbour, u status.Unwatched) {
	r.leaveOut(u.Address, u.Reason, u.What, u.Fix)
	if !n.isSource {
		n.of.UnwatchedReplicas = append(n.of.UnwatchedReplicas, u)
	}
}

// recallUnwatched keeps the replicas that a member reported before it stopped answering. One of them may have the most data.
func (r *refresh) recallUnwatched() {
	for _, m := range r.members {
		if m.view != nil {
			m.UnwatchedReplicas = nil
		}
		for _, u := range m.UnwatchedReplicas {
			if u.Address == "" || r.at(u.Address) == nil {
				r.leaveOut(u.Address, u.Reason, u.What, u.Fix)
			}
		}
	}
}

// refusesLogin reports whether a server answers at the neighbour's address, and turns truelag away.
func (n neighbour) refusesLogin(tried map[string]*candidate) bool {
	return n.listErr == nil && slices.ContainsFunc(n.addresses, func(address string) bool {
		return tried[address] != nil && server.Errno(tried[address].err) != 0
	})
}

// accountForReaders reports whether the members can be all of a source's binlog readers, counting those that do not answer.
func (r *refresh) accountForReaders(n neighbour) bool {
	strange := r.strangeReaders(n.of)
	for _, m := range r.members {
		if m.view == nil && slices.ContainsFunc(n.addresses, m.isAt) {
			m.reported = m.reported || strange > 0
			strange--
		}
	}
	return strange <= 0
}

// describe names a neighbour for people. The address is empty unless it is known, and is plain text.
func (n neighbour) describe() (subject, address string) {
	var hosts []string
	for _, host := range n.of.view.readerHosts() {
		hosts = append(hosts, fmt.Sprintf("%.60q", host))
	}
	readers := "its readers connect from " + strings.Join(hosts, ", ")
	switch {
	case n.listErr != nil:
		return fmt.Sprintf("a reader of the binlog of %s (%s)", n.of.Name, readers), ""
	case n.isGuess:
		return fmt.Sprintf("the replica with server_id %d of %s (%s)", n.identity.ServerID, n.of.Name, readers), ""
	}
	role := "a replica"
	if n.isSource {
		role = "the source"
	}
	if _, ok := parseEndpoint(n.addresses[0]); !ok {
		return fmt.Sprintf("%.80q, %s of %s,", n.addresses[0], role, n.of.Name), ""
	}
	return fmt.Sprintf("%s, %s of %s,", n.addresses[0], role, n.of.Name), n.addresses[0]
}

// whyNotFound explains why none of a neighbour's addresses has led to it.
func (n neighbour) whyNotFound(tried map[string]*candidate) (reason status.UnwatchedReason, why, fix string) {
	reason = status.Unreachable
	why = "no server at that address replicates with " + n.of.Name
	fix = "set report_host and report_port on it, or list it under servers"
	if n.isGuess {
		why = "its address is not known"
	}
	for _, address := range n.addresses {
		c := tried[address]
		switch {
		case c == nil || c.err == nil:
		case errors.Is(c.err, errNotAllowed):
			reason, why, fix = status.NotAllowed, c.err.Error(), fixNotAllowed
		case c.Address == "":
			return status.Unreachable, c.err.Error(), "set report_host on it to a name that resolves, or list it under servers"
		case n.listErr == nil && errors.Is(c.err, context.DeadlineExceeded):
			return status.Unreachable, "it does not answer", "check that truelag can reach " + address
		case n.listErr == nil:
			fault := server.AsFault(c.err)
			return status.Unreachable, fault.What(), cmp.Or(fault.Fix, "check that truelag can reach "+address)
		}
	}
	if n.listErr != nil && reason == status.Unreachable {
		fix = "if it is a replica on another port, truelag must be able to list the replicas of " + n.of.Name + "; " + server.AsFault(n.listErr).Fix
	}
	return reason, why, fix
}
