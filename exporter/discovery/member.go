package discovery

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// record is what is remembered of a server from one refresh to the next, and across a restart.
type record struct {
	Name    string   `json:"name"`    // For a discovered server, this is its address as it was found.
	Address string   `json:"address"` // This is where truelag connects to: the name, or the IP address that it was resolved to.
	TLSName string   `json:"tls_name,omitempty"`
	Aliases []string `json:"aliases,omitempty"` // These other addresses have led to the same server.

	By     status.Mechanism `json:"by,omitempty"`     // This is empty for a server that the config lists.
	Source string           `json:"source,omitempty"` // This file or DNS name named it last.
	Labels status.Labels    `json:"labels,omitempty"` // These come from the files.
	Named  bool             `json:"named,omitempty"`  // A file or DNS names it now.

	Identity     reading.Identity `json:"identity"` // This is zero until it has answered.
	OwnName      string           `json:"own_name,omitempty"`
	MissingSince time.Time        `json:"missing_since,omitzero"`
	ListDenied   bool             `json:"-"` // The account may not list its replicas.

	UnwatchedReplicas []status.Unwatched `json:"-"` // These are from the last refresh in which it answered.
}

func (r record) isListed() bool { return r.By == "" }

// login returns the options for a discovered server.
func (o Options) login(r record) server.Options {
	login := o.Login
	login.Name = r.Name
	login.Address = r.Address
	login.TLS.ServerName = cmp.Or(login.TLS.ServerName, r.TLSName)
	named, _ := parseEndpoint(r.Name)
	if r.Name != r.Address && login.TLS.ServerName == "" {
		login.TLS.ServerName = named.host
	}
	// Whatever answers at an address that the user names belongs to the topology. Any other address may pass to a stranger.
	if !r.Named {
		login.Expect = r.Identity
	}
	return login
}

// member is a server of the topology during one refresh.
type member struct {
	record
	login      server.Options
	formerName string // This is the name that it had before this refresh. It is empty for a new member.
	view       *view  // This is nil if it has not answered.
	reported   bool   // Another member has it as a source or as a replica.
}

func (m *member) see(v *view) {
	m.view = v
	m.Identity = v.Identity
	m.OwnName = v.ownName
}

// isAt reports whether truelag reaches the member by this address.
func (m *member) isAt(address string) bool {
	return address == m.Address || (!m.isListed() && address == m.Name)
}

// maxAliases keeps the addresses of a server that moves often from piling up.
const maxAliases = 8

func (m *member) addAlias(address string) {
	if m.isAt(address) || slices.Contains(m.Aliases, address) {
		return
	}
	latest := m.Aliases[max(0, len(m.Aliases)+1-maxAliases):]
	m.Aliases = slices.Concat(latest, []string{address})
}

// is reports whether a view is one of this member.
//
// The identity alone does not prove that. A server that was copied keeps the UUID, and servers of MariaDB may share a server_id.
// But a server with a UUID that has stopped answering may have moved to a host of another name.
func (m *member) is(v *view) bool {
	mayHaveMoved := m.view == nil && v.UUID != ""
	return m.Identity == v.Identity && (m.OwnName == v.ownName || mayHaveMoved)
}

// follows reports whether a member that has answered has a channel to another.
func (m *member) follows(source *member) bool {
	return m.view != nil && source.view != nil &&
		slices.ContainsFunc(m.view.sources(), func(c reading.Channel) bool { return source.view.isSourceOf(c, source.Name) })
}

// sources leaves out a stopped channel of a writable server, since a promotion often leaves one behind.
// It also leaves out Group Replication's channel, which has no address.
func (v *view) sources() []reading.Channel {
	return slices.DeleteFunc(slices.Clone(v.channels), func(c reading.Channel) bool {
		return c.InGroup || (c.Receiver.State == reading.ThreadStopped && !v.readOnly)
	})
}
