package monitor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
)

// Found is a server that Discover logged in to.
type Found struct {
	Address string
	Info    server.Info
	Actions []server.Action // what monitoring it takes

	sources    []lag.Identity
	neighbours []string
	err        error
}

// Discovery is a topology as far as it could be walked.
type Discovery struct {
	Servers   []Found
	Unreached []error
}

// mostGuesses bounds the addresses that one walk tries. It is as many as one process can monitor.
const mostGuesses = 2000

// Discover walks up and down from the given servers, with the first one's login.
func Discover(ctx context.Context, start []server.Options) (d Discovery, err error) {
	tried := map[string]bool{}
	var round []string
	for _, s := range start {
		round, tried[s.Address] = append(round, s.Address), true
	}
	for first := true; len(round) > 0; first = false {
		if len(tried) > mostGuesses {
			return d, fmt.Errorf("there are more than %d addresses to try; set report_host on the replicas, or write the config by hand", mostGuesses)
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
				for _, address := range found.neighbours {
					if !tried[address] {
						round, tried[address] = append(round, address), true
					}
				}
			}
		}
	}
	return d, nil
}

func (d Discovery) has(f Found) bool {
	return slices.ContainsFunc(d.Servers, func(o Found) bool { return o.Info.Identity == f.Info.Identity })
}

// adjoins weeds out a server that merely listens at an address that was guessed.
func (d Discovery) adjoins(f Found) bool {
	follows := func(replica, source Found) bool { return slices.ContainsFunc(replica.sources, source.Info.Is) }
	return slices.ContainsFunc(d.Servers, func(o Found) bool { return follows(f, o) || follows(o, f) })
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
	reading, err := c.Status(ctx)
	if err != nil {
		return Found{err: err}
	}
	f := Found{Address: o.Address, Info: c.Info, Actions: c.MonitorActions()}
	for _, channel := range reading.Channels {
		f.sources = append(f.sources, channel.Source)
	}
	f.neighbours, f.err = c.Neighbours(ctx)
	return f
}
