package discovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// refresh is one search for a topology's servers.
type refresh struct {
	Options
	watcher  Watcher
	reserved []string
	room     int
	slow     *slowHosts

	members   []*member // The listed ones come first, and then the others, oldest first.
	lists     []list
	errors    map[status.Mechanism][]string
	neverRead error // This is the error of a file or a DNS name that has no last good list, or of a replica that refuses the login.
	unwatched []status.Unwatched
}

func (r *refresh) run(ctx context.Context, lastGood []list, now time.Time) {
	r.slow.forgetOld(now)
	r.readLists(ctx, lastGood, now)
	inParallel(len(r.members), func(i int) { r.look(ctx, r.members[i]) })
	r.mergeDuplicates()
	r.addNamed(ctx)
	r.walk(ctx)
	r.forgetLeavers(now)
}

// borrow calls use with the watcher's connection to a member.
func (r *refresh) borrow(ctx context.Context, m *member, use func(context.Context, *server.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, fullTimeout)
	defer cancel()
	return r.watcher.Borrow(ctx, m.login, func(c *server.Conn) error { return use(ctx, c) })
}

// look leaves a member that does not answer without a view. The watcher reports why.
func (r *refresh) look(ctx context.Context, m *member) {
	_ = r.borrow(ctx, m, func(ctx context.Context, c *server.Conn) error {
		v, err := readView(ctx, c)
		if err == nil {
			m.see(v)
		}
		return err
	})
}

// mergeDuplicates drops a discovered member that turns out to be an earlier one, as when both addresses were down at first.
func (r *refresh) mergeDuplicates() {
	var kept []*member
	for _, m := range r.members {
		first := -1
		if m.view != nil && !m.isListed() {
			first = slices.IndexFunc(kept, func(other *member) bool { return other.view != nil && other.is(m.view) })
		}
		if first < 0 {
			kept = append(kept, m)
		} else {
			kept[first].addAlias(m.Name)
		}
	}
	r.members = kept
}

// find returns the first member that matches, or nil.
func (r *refresh) find(matches func(*member) bool) *member {
	if i := slices.IndexFunc(r.members, matches); i >= 0 {
		return r.members[i]
	}
	return nil
}

func (r *refresh) at(address string) *member {
	return r.find(func(m *member) bool { return m.isAt(address) })
}

// admit returns the member that a visited address leads to, and adds one if there is none. The view is nil if the visit failed.
// It returns nil if no member can be added.
func (r *refresh) admit(ctx context.Context, found record, v *view) *member {
	if v == nil {
		if m := r.find(func(m *member) bool { return m.isAt(found.Name) || slices.Contains(m.Aliases, found.Name) }); m != nil {
			return m
		}
		return r.add(found, nil)
	}
	occupant := r.at(found.Name)
	same := r.find(func(m *member) bool { return m.is(v) })
	switch {
	case occupant != nil && (same == nil || same.view == nil):
		// It has been rebuilt, or its name resolves to another IP address.
		r.reroute(occupant, found.Address, v)
		return occupant
	case same == nil:
		return r.add(found, v)
	case same.view == nil && !same.isListed() && r.hasLeft(ctx, same):
		r.move(same, found, v)
	default:
		same.addAlias(found.Name)
	}
	return same
}

// hasLeft tries a member's address once more. The watcher may not have noticed yet that it is back after a restart.
func (r *refresh) hasLeft(ctx context.Context, m *member) bool {
	var v *view
	r.withTimeout(ctx, m.Name, func(ctx context.Context) { v, _ = visit(ctx, m.login) })
	if v == nil || !m.is(v) {
		return true
	}
	m.see(v)
	return false
}

func (r *refresh) reroute(m *member, address string, v *view) {
	if v != nil {
		m.see(v)
	}
	if !m.isListed() {
		m.Address = address
		m.login = r.login(m.record)
	}
}

// move gives a member its new address as its name.
func (r *refresh) move(m *member, to record, v *view) {
	if !r.isFree(to.Name) {
		return
	}
	from := m.Name
	m.Name = to.Name
	m.TLSName = to.TLSName
	r.reroute(m, to.Address, v)
	m.addAlias(from)
}

func (r *refresh) isFree(name string) bool {
	return !slices.Contains(r.reserved, name) && r.find(func(m *member) bool { return m.Name == name }) == nil
}

func (r *refresh) add(found record, v *view) *member {
	switch {
	case len(r.members) >= r.room:
		r.leaveOut(found.Name, status.OverLimit, fmt.Sprintf("%s is not watched: one process takes at most %d servers", found.Name, MaxServers),
			"spread the topologies over several processes")
		return nil
	case !r.isFree(found.Name):
		r.leaveOut(found.Name, status.Unreachable, found.Name+" is not watched: the config gives that name to something else", "rename that in the config")
		return nil
	}
	m := &member{record: found}
	r.reroute(m, found.Address, v)
	r.members = append(r.members, m)
	return m
}

// forgetLeavers drops the discovered members that are no longer wanted, or have been missing for too long.
func (r *refresh) forgetLeavers(now time.Time) {
	var kept []*member
	for _, m := range r.members {
		if !m.Named && m.isListed() {
			m.Labels = nil
		}
		if !m.Named && r.Replication && r.isWithdrawn(m) && r.isConnected(m) {
			// The walk would find it again, and it would have lost its history.
			m.By, m.Source, m.Labels = status.ByReplication, "", nil
		}
		switch {
		case m.isListed() || m.Named:
			m.MissingSince = time.Time{}
		case r.isWithdrawn(m):
			continue
		case r.isStillPart(m):
			m.MissingSince = time.Time{}
		case m.MissingSince.IsZero():
			m.MissingSince = now
		case now.Sub(m.MissingSince) >= r.ForgetAfter:
			continue
		}
		kept = append(kept, m)
	}
	r.members = kept
}

// isStillPart reports whether a member that nothing names belongs to the topology all the same.
// Forgetting a source would clear its replicas' lag, and the evidence that a promotion needs.
func (r *refresh) isStillPart(m *member) bool {
	if r.Replication && (m.reported || (m.view != nil && !r.watcher.StandsApart(m.Name))) {
		return true
	}
	return r.watcher.IsNeeded(m.Name)
}

// isWithdrawn reports whether it is the user's doing that nothing names a member any more.
func (r *refresh) isWithdrawn(m *member) bool {
	switch m.By {
	case status.ByFiles:
		return true
	case status.ByDNS:
		return !slices.Contains(r.DNS, m.Source)
	case status.ByReplication:
		return !r.Replication
	}
	return false
}

// isConnected reports whether a member answers, and the walk leads to it from another.
func (r *refresh) isConnected(m *member) bool {
	return m.view != nil && nil != r.find(func(other *member) bool {
		return other != m && other.view != nil && (other.follows(m) || m.view.connectionsTo(other.view) > 0)
	})
}

func (r *refresh) fail(by status.Mechanism, err error) {
	if !slices.Contains(r.errors[by], err.Error()) {
		r.errors[by] = append(r.errors[by], err.Error())
	}
}

// leaveOut lists a server that is not watched.
func (r *refresh) leaveOut(address string, reason status.UnwatchedReason, what, fix string) {
	isThis := func(u status.Unwatched) bool { return u.What == what || (address != "" && u.Address == address) }
	if len(r.unwatched) < MaxServers && !slices.ContainsFunc(r.unwatched, isThis) {
		r.unwatched = append(r.unwatched, status.Unwatched{Address: address, Reason: reason, What: what, Fix: fix})
	}
}

// describe returns the status of this refresh, and counts on from that of the one before.
func (r *refresh) describe(before status.Discovery) status.Discovery {
	d := status.Discovery{Refreshes: before.Refreshes + 1, Unwatched: r.unwatched}
	switch {
	case r.neverRead != nil:
		d.Incomplete = "discovery has never had the whole list: " + r.neverRead.Error()
	case len(r.members) == 0:
		d.Incomplete = "discovery has found no server"
	}
	for _, by := range r.mechanisms() {
		s := status.MechanismStatus{Mechanism: by, Errors: r.errors[by]}
		for _, earlier := range before.Mechanisms {
			if earlier.Mechanism == by {
				s.Failures = earlier.Failures
			}
		}
		if len(s.Errors) > 0 {
			s.Failures++
		}
		for _, m := range r.members {
			if m.By == by {
				s.Servers++
			}
		}
		d.Mechanisms = append(d.Mechanisms, s)
	}
	return d
}
