// Package discovery finds the servers of a topology, by walking replication from one of them.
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

// Found is a server that Discover logged in to.
type Found struct {
	Address string
	Info    server.Info
	Actions []server.Action // what monitoring it takes

	channels   []reading.Channel
	neighbours server.Neighbours
	err        error
}

// Result is a topology as far as it could be walked.
type Result struct {
	Servers   []Found
	Unreached []error
	Unseen    []string // why the walk may have missed a server
}

// Walk walks up and down from the given servers, with the first one's login.
func Walk(ctx context.Context, start []server.Options) (d Result, err error) {
	tried := map[string]bool{}
	var round []string
	for _, s := range start {
		round, tried[s.Address] = append(round, s.Address), true
	}
	for first := true; len(round) > 0; first = false {
		if len(tried) > monitor.MaxServers {
			return d, fmt.Errorf("there are more than %d addresses to try; set report_host on the replicas, or write the config by hand", monitor.MaxServers)
		}
		visits := visitAll(ctx, start[0], round)
		round = nil
		for _, found := range visits {
			switch {
			case found.err != nil && first:
				return d, found.err
			case found.err != nil:
				d.Unreached = append(d.Unreached, found.err)
			case !d.has(found) && (first || d.adjoins(found)):
				d.Servers = append(d.Servers, found)
				for _, address := range found.neighbours.Addresses {
					if !tried[address] {
						round, tried[address] = append(round, address), true
					}
				}
			}
		}
	}
	for _, s := range d.Servers {
		d.Unseen = append(d.Unseen, d.unseenFrom(s)...)
	}
	return d, nil
}

// unseenFrom says what may be missing around a server.
func (d Result) unseenFrom(f Found) (unseen []string) {
	for _, c := range f.channels {
		if !slices.ContainsFunc(d.Servers, func(source Found) bool { return source.isSourceOf(c) }) {
			unseen = append(unseen, fmt.Sprintf("%s: its source at %s was not found", f.Address, c.Address))
		}
	}
	connected := 0
	for _, replica := range d.Servers {
		for _, c := range replica.channels {
			if c.Receiver.State == reading.ThreadRunning && f.isSourceOf(c) {
				connected++
			}
		}
	}
	readers := f.neighbours.Readers
	if len(readers) > connected {
		unseen = append(unseen, fmt.Sprintf("%s: connections that read its binlog: %d, from %s; replicas found among them: %d",
			f.Address, len(readers), strings.Join(slices.Compact(slices.Sorted(slices.Values(readers))), ", "), connected))
	}
	for _, err := range f.neighbours.Hidden {
		unseen = append(unseen, err.Error())
	}
	return unseen
}

// isSourceOf goes by the address for a channel that has never connected, since that does not know its source's identity.
func (f Found) isSourceOf(c reading.Channel) bool {
	if c.Source == (reading.Identity{}) {
		return c.Address == f.Address
	}
	return f.Info.Is(c.Source)
}

func (f Found) follows(source Found) bool {
	return slices.ContainsFunc(f.channels, source.isSourceOf)
}

func (d Result) has(f Found) bool {
	return slices.ContainsFunc(d.Servers, func(o Found) bool { return o.Info.Identity == f.Info.Identity })
}

// adjoins weeds out a server that merely listens at an address that was guessed.
func (d Result) adjoins(f Found) bool {
	return slices.ContainsFunc(d.Servers, func(o Found) bool { return f.follows(o) || o.follows(f) })
}

func visitAll(ctx context.Context, login server.Options, addresses []string) []Found {
	visits := make([]Found, len(addresses))
	var visitors sync.WaitGroup
	for i, address := range addresses {
		o := login
		o.Name, o.Address = address, address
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
