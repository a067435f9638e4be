// Package discovery finds the servers of a topology by following replication up and down from one of them. `truelag init` turns
// the result into a config. The running exporter does not use it: it watches only the servers that are listed.
package discovery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// Found is a server that Walk has logged in to.
type Found struct {
	Address string
	Info    server.Info
	Actions []server.Action // Monitoring the server needs the grants of these actions.

	channels   []reading.Channel
	neighbours server.Neighbours
	err        error
}

// Result is a topology as far as it could be walked.
type Result struct {
	Servers   []Found
	Unreached []error
	Unseen    []string // Each line is a reason why the walk may have missed a server.
}

// Walk visits the given servers, then their sources and replicas, and so on. It uses the first server's login for all.
// It fails if one of the given servers cannot be read. Any other such server is listed in Result.Unreached.
func Walk(ctx context.Context, start []server.Options) (Result, error) {
	var result Result
	var toVisit []string
	tried := map[string]bool{}
	for _, s := range start {
		toVisit = append(toVisit, s.Address)
		tried[s.Address] = true
	}
	for isFirstRound := true; len(toVisit) > 0; isFirstRound = false {
		if len(tried) > monitor.MaxServers {
			return result, fmt.Errorf("there are more than %d addresses to try; set report_host on the replicas, or write the config by hand", monitor.MaxServers)
		}
		visits := visitAll(ctx, start[0], toVisit)
		toVisit = nil
		for _, found := range visits {
			switch {
			case found.err != nil && isFirstRound:
				return result, found.err
			case found.err != nil:
				result.Unreached = append(result.Unreached, found.err)
			case !result.has(found) && (isFirstRound || result.isLinkedTo(found)):
				result.Servers = append(result.Servers, found)
				for _, address := range found.neighbours.Addresses {
					if !tried[address] {
						toVisit = append(toVisit, address)
						tried[address] = true
					}
				}
			}
		}
	}
	for _, s := range result.Servers {
		result.Unseen = append(result.Unseen, result.missingNeighbours(s)...)
	}
	return result, nil
}

// missingNeighbours lists the signs that a source or a replica of this server was not found.
func (r Result) missingNeighbours(f Found) (unseen []string) {
	for _, c := range f.channels {
		if !slices.ContainsFunc(r.Servers, func(source Found) bool { return source.isSourceOf(c) }) {
			unseen = append(unseen, fmt.Sprintf("%s: its source at %s was not found", f.Address, c.Address))
		}
	}
	connected := 0
	for _, replica := range r.Servers {
		for _, c := range replica.channels {
			if c.Receiver.State == reading.ThreadRunning && f.isSourceOf(c) {
				connected++
			}
		}
	}
	readers := f.neighbours.Readers
	if len(readers) > connected {
		hosts := slices.Compact(slices.Sorted(slices.Values(readers)))
		unseen = append(unseen, fmt.Sprintf("%s: connections that read its binlog: %d, from %s; replicas found among them: %d",
			f.Address, len(readers), strings.Join(hosts, ", "), connected))
	}
	for _, err := range f.neighbours.Hidden {
		unseen = append(unseen, err.Error())
	}
	return unseen
}

// isSourceOf compares identities. A channel that has never connected does not know its source's identity, so for that one it
// compares addresses.
func (f Found) isSourceOf(c reading.Channel) bool {
	if c.Source == (reading.Identity{}) {
		return c.Address == f.Address
	}
	return f.Info.Is(c.Source)
}

func (f Found) follows(source Found) bool {
	return slices.ContainsFunc(f.channels, source.isSourceOf)
}

func (r Result) has(f Found) bool {
	return slices.ContainsFunc(r.Servers, func(o Found) bool { return o.Info.Identity == f.Info.Identity })
}

// isLinkedTo reports whether f is a source or a replica of a server already found. Some addresses are guessed, and an unrelated
// server may be listening at one.
func (r Result) isLinkedTo(f Found) bool {
	return slices.ContainsFunc(r.Servers, func(o Found) bool { return f.follows(o) || o.follows(f) })
}

func visitAll(ctx context.Context, login server.Options, addresses []string) []Found {
	visits := make([]Found, len(addresses))
	var visitors sync.WaitGroup
	for i, address := range addresses {
		o := login
		o.Name = address
		o.Address = address
		visitors.Go(func() { visits[i] = visit(ctx, o) })
	}
	visitors.Wait()
	return visits
}

func visit(ctx context.Context, o server.Options) Found {
	c := server.NewConn(o)
	defer c.Close()
	latest, err := c.Status(ctx)
	if err != nil {
		return Found{err: err}
	}
	f := Found{Address: o.Address, Info: c.Info, Actions: c.MonitorActions(), channels: latest.Channels}
	settings, _, err := c.Settings(ctx)
	if err == nil && settings.RetentionSetting == reading.RDSRetention {
		f.Actions = append(f.Actions, server.ReadRDSRetention)
	}
	f.neighbours, f.err = c.Neighbours(ctx)
	return f
}
