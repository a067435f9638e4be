package discovery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// Found is a server that Survey has logged in to.
type Found struct {
	Address string
	Info    server.Info
	Actions []server.Action // Monitoring the server needs the grants of these actions.

	*view
	neighbours []string // Its sources and replicas probably listen at these addresses.
	hidden     []error  // This has an error for each query that the account may not run.
	err        error
}

// Result is a topology as far as it could be walked.
type Result struct {
	Servers   []Found
	Unreached []error
	Unseen    []string // Each line is a reason why the walk may have missed a server.
}

// Survey visits the given servers, then their sources and replicas, and so on. It uses the first server's login for all.
// It fails if one of the given servers cannot be read. Any other such server is listed in Result.Unreached.
func Survey(ctx context.Context, start []server.Options) (Result, error) {
	var result Result
	var toVisit []string
	tried := map[string]bool{}
	for _, s := range start {
		toVisit = append(toVisit, s.Address)
		tried[s.Address] = true
	}
	for isFirstRound := true; len(toVisit) > 0; isFirstRound = false {
		if len(tried) > MaxServers {
			return result, fmt.Errorf("there are more than %d addresses to try; set report_host on the replicas, or write the config by hand", MaxServers)
		}
		visits := surveyAll(ctx, start[0], toVisit)
		toVisit = nil
		for _, found := range visits {
			switch {
			case found.err != nil && isFirstRound:
				return result, found.err
			case found.err != nil:
				result.Unreached = append(result.Unreached, found.err)
			case !result.has(found) && (isFirstRound || result.isLinkedTo(found)):
				result.Servers = append(result.Servers, found)
				for _, address := range found.neighbours {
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
		if !slices.ContainsFunc(r.Servers, func(source Found) bool { return source.feeds(c) }) {
			unseen = append(unseen, fmt.Sprintf("%s: its source at %s was not found", f.Address, c.Address))
		}
	}
	connected := 0
	for _, replica := range r.Servers {
		connected += replica.connectionsTo(f.view)
	}
	if len(f.readers) > connected {
		unseen = append(unseen, fmt.Sprintf("%s: connections that read its binlog: %d, from %s; replicas found among them: %d",
			f.Address, len(f.readers), strings.Join(f.readerHosts(), ", "), connected))
	}
	for _, err := range f.hidden {
		unseen = append(unseen, err.Error())
	}
	return unseen
}

func (f Found) feeds(c reading.Channel) bool { return f.isSourceOf(c, f.Address) }

func (f Found) follows(source Found) bool {
	return slices.ContainsFunc(f.channels, source.feeds)
}

func (r Result) has(f Found) bool {
	return slices.ContainsFunc(r.Servers, func(o Found) bool { return o.Info.Identity == f.Info.Identity })
}

// isLinkedTo reports whether f is a source or a replica of a server already found. Some addresses are guessed, and an unrelated
// server may be listening at one.
func (r Result) isLinkedTo(f Found) bool {
	return slices.ContainsFunc(r.Servers, func(o Found) bool { return f.follows(o) || o.follows(f) })
}

func surveyAll(ctx context.Context, login server.Options, addresses []string) []Found {
	visits := make([]Found, len(addresses))
	inParallel(len(addresses), func(i int) {
		o := login
		o.Name = addresses[i]
		o.Address = addresses[i]
		visits[i] = surveyOne(ctx, o)
	})
	return visits
}

func surveyOne(ctx context.Context, o server.Options) Found {
	c := server.NewConn(o)
	defer c.Close()
	v, err := readView(ctx, c)
	if err != nil {
		return Found{err: err}
	}
	f := Found{Address: o.Address, Info: c.Info, Actions: c.MonitorActions(), view: v}
	settings, _, err := c.Settings(ctx)
	if err == nil && settings.RetentionSetting == reading.RDSRetention {
		f.Actions = append(f.Actions, server.ReadRDSRetention)
	}
	if v.readersErr != nil {
		f.hidden = append(f.hidden, v.readersErr)
	}
	replicas, err := c.RegisteredReplicas(ctx)
	if isDenied(err) {
		f.hidden = append(f.hidden, err)
		replicas = append(replicas, v.anyReplica())
	} else {
		f.err = err
	}
	for _, channel := range v.channels {
		if !channel.InGroup {
			f.neighbours = append(f.neighbours, canonical(channel.Address))
		}
	}
	for _, replica := range replicas {
		f.neighbours = append(f.neighbours, v.addressesOf(replica)...)
	}
	slices.Sort(f.neighbours)
	return f
}
