// Package discovery finds the servers of a topology: by walking replication, from Prometheus's file_sd files, and by DNS.
//
// A Finder keeps the list for a running exporter. One refresh (refresh.go) goes in this order:
//
//  1. sources.go reads the files and asks DNS. A source that fails keeps its last good list.
//  2. visit.go asks each known server who it is, whom it follows, and who reads its binlog.
//  3. named.go adds the servers that the files and DNS name.
//  4. walk.go adds the sources and replicas of all those.
//  5. refresh.go forgets the servers that have left.
//
// Every discovered address passes through route.go, which applies `allow`, before anything connects to it.
//
// Survey is the single walk of `truelag init`.
package discovery

import (
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// MaxServers is how many servers one process can monitor.
const MaxServers = 2000

// These are the defaults of Options.
const (
	DefaultRefresh     = 10 * time.Second
	DefaultForgetAfter = time.Hour
)

// unlistedPeriod is how often a topology without discovery looks for replicas that are not listed.
const unlistedPeriod = time.Minute

// Options say how to find a topology's servers. With the zero value, a Finder only names the replicas that are not listed.
type Options struct {
	Login server.Options // This is used for every discovered server. It has no name and no address.

	Replication bool
	Allow       Allow    // If it is empty, the files and DNS may name any address, and there must be no walk.
	Files       []string // Each is a path, with wildcards at most in its last part.
	DNS         []string // Each is HOST:PORT for A and AAAA records, or a name without a port for SRV records.
	DNSServer   string   // This is IP:PORT, or empty for the system's resolver.
	Refresh     time.Duration
	ForgetAfter time.Duration

	// ReadFile reads one of the Files. Package config knows their format.
	ReadFile func(path string) ([]Target, error)
}

// Target is an address that a file or a DNS answer names.
type Target struct {
	Address string        `json:"address"`
	Labels  status.Labels `json:"labels,omitempty"`
	TLSName string        `json:"tls_name,omitempty"` // This is the name that was looked up, if Address is an IP address from DNS.
}

// Enabled reports whether any mechanism is on.
func (o Options) Enabled() bool { return len(o.mechanisms()) > 0 }

func (o Options) mechanisms() []status.Mechanism {
	var all []status.Mechanism
	if len(o.Files) > 0 {
		all = append(all, status.ByFiles)
	}
	if len(o.DNS) > 0 {
		all = append(all, status.ByDNS)
	}
	if o.Replication {
		all = append(all, status.ByReplication)
	}
	return all
}

// Period is the time between two refreshes.
func (o Options) Period() time.Duration {
	if !o.Enabled() {
		return unlistedPeriod
	}
	return o.Refresh
}
