package discovery

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// Watcher is whoever reads the servers between two refreshes.
type Watcher interface {
	// Borrow calls use with a connection to a server, so that a refresh needs no login of its own.
	Borrow(ctx context.Context, o server.Options, use func(*server.Conn) error) error
	// StandsApart reports whether a server has no source, no replica and no fault, as after `truelag acknowledge`.
	StandsApart(name string) bool
	// IsNeeded reports whether a server is in maintenance, or a replica is still judged against it, even by a removed channel.
	IsNeeded(name string) bool
	// Room is how many servers the topology may have.
	Room() int
}

// Finder keeps the list of one topology's servers. It is not safe for concurrent use.
type Finder struct {
	watcher  Watcher
	options  Options
	listed   []server.Options
	reserved []string
	memory   Memory
	recalled bool // The memory comes from before a restart.
	renamed  map[string]string
	status   status.Discovery
	slow     slowHosts
}

// Memory is what a Finder needs to go on after a restart. It can be stored as JSON, and holds no password.
type Memory struct {
	Servers []record `json:"servers"` // The listed ones come first.
	Lists   []list   `json:"lists"`
}

// Server is a server to watch.
type Server struct {
	server.Options
	By     status.Mechanism // This is empty if the config lists it.
	Labels status.Labels    // These come from the files.
	// FormerName is set if the latest refresh has found that the server has moved to this address, or the config has given it a name.
	FormerName string
}

// NewFinder returns a Finder that goes on from a memory, which may be zero. Configure must be called next.
func NewFinder(watcher Watcher, memory Memory) *Finder {
	return &Finder{watcher: watcher, memory: memory, recalled: len(memory.Servers) > 0}
}

// Configure sets the options, the servers that the config lists, and further names that no server may have.
// It forgets at once each discovered server that these options do not allow.
func (f *Finder) Configure(o Options, listed []server.Options, reserved []string) {
	f.options = o
	f.listed = listed
	f.reserved = reserved
	f.renamed = map[string]string{}

	before := map[string]record{}
	for _, r := range f.memory.Servers {
		before[r.Name] = r
	}
	var servers []record
	taken := map[string]bool{}
	for _, s := range listed {
		r := before[s.Name]
		address := canonical(s.Address)
		if !r.isListed() || r.Address != address {
			r = record{Name: s.Name, Address: address}
		}
		if found, ok := before[address]; ok && !found.isListed() && address != s.Name {
			f.renamed[s.Name] = address
		}
		r.ListDenied = false
		servers = append(servers, r)
		taken[s.Name] = true
		taken[address] = true
	}
	for _, r := range f.memory.Servers {
		if r.isListed() && !taken[r.Name] && !taken[r.Address] {
			// The next refresh drops it, as it does a server that a file no longer names, unless it is still to be found.
			r.Name, r.By = r.Address, status.ByFiles
		}
		isAllowed := o.Enabled() && (o.permits(r.Name) || o.permits(r.Address))
		if !r.isListed() && isAllowed && !taken[r.Name] && !slices.Contains(reserved, r.Name) {
			servers = append(servers, r)
		}
	}
	f.memory.Servers = servers
}

// Servers returns the listed servers, and then the discovered ones in the order in which they were found.
func (f *Finder) Servers() []Server {
	servers := make([]Server, len(f.memory.Servers))
	for i, r := range f.memory.Servers {
		servers[i] = Server{By: r.By, Labels: r.Labels, FormerName: f.renamed[r.Name]}
		if r.isListed() {
			servers[i].Options = f.listed[i]
		} else {
			servers[i].Options = f.options.login(r)
		}
	}
	return servers
}

// Memory returns a value that later refreshes do not change.
func (f *Finder) Memory() Memory { return f.memory }

// IsStarting reports whether there may be servers to discover, and none is known from a refresh or from before a restart.
func (f *Finder) IsStarting() bool {
	return f.options.Enabled() && f.status.Refreshes == 0 && !f.recalled
}

// Status describes the latest refresh.
func (f *Finder) Status() status.Discovery {
	s := f.status
	if f.IsStarting() {
		s.Incomplete = "discovery has not finished its first search"
	}
	return s
}

// Refresh looks for servers once. It changes nothing if the context ends before it has finished.
func (f *Finder) Refresh(ctx context.Context, now time.Time) {
	r := &refresh{
		Options: f.options, watcher: f.watcher, reserved: f.reserved, room: f.watcher.Room(), slow: &f.slow,
		errors: map[status.Mechanism][]string{},
	}
	for i, s := range f.Servers() {
		m := &member{record: f.memory.Servers[i], login: s.Options, formerName: s.Name}
		m.Named = false
		r.members = append(r.members, m)
	}
	r.run(ctx, f.memory.Lists, now)
	if ctx.Err() != nil {
		return
	}
	f.memory = Memory{Lists: r.lists}
	f.renamed = map[string]string{}
	for _, m := range r.members {
		f.memory.Servers = append(f.memory.Servers, m.record)
		if m.formerName != m.Name {
			f.renamed[m.Name] = m.formerName
		}
	}
	f.status = r.describe(f.status)
}

// MergeLabels returns the labels of both, where those of first win. Unlike Labels.With, it keeps empty values.
func MergeLabels(first, second status.Labels) status.Labels {
	if len(second) == 0 {
		return first
	}
	merged := maps.Clone(second)
	maps.Copy(merged, first)
	return merged
}
