package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/snapshot"
	"github.com/truelag/truelag/replicator"
)

// pipeline runs a replicator.Pipeline, and reads it as one more replica.
type pipeline struct {
	*replicator.Pipeline
	config   replicator.Options
	topology *topology
	crew     *crew
	earlier  *snapshot.Tuning
	reading  string // the server that it was last told to read from; the topology's mutex guards it
}

// startPipeline carries over the rates of a pipeline of the same name that had other tuning, for the doctor to compare.
func startPipeline(t *topology, o replicator.Options, before []snapshot.Pipeline) *pipeline {
	p := &pipeline{config: o, topology: t, crew: newCrew()}
	p.Pipeline = replicator.New(o, p, t.log)
	now := p.Stats()
	for _, old := range before {
		if old.Name == o.Name && (old.Workers != now.Workers || old.BatchLimit != now.BatchLimit) {
			p.earlier = &snapshot.Tuning{Workers: old.Workers, BatchLimit: old.BatchLimit, Recent: old.Recent}
		}
	}
	p.crew.start(p.Run)
	return p
}

func pipelineName(o replicator.Options) string { return o.Name }

func (p *pipeline) options() replicator.Options { return p.config }
func (p *pipeline) stop()                       { p.crew.stop() }

func (p *pipeline) observe(context.Context) {
	asked := time.Now()
	if channel, ok := p.Channel(); ok {
		reading := lag.Reading{Bracket: lag.Bracket{Asked: asked, Answered: time.Now()}, ReadOnly: true, Channels: []lag.Channel{channel}}
		p.topology.track(func(t *lag.Tracker) { t.Observe(p.config.Name, reading) })
	}
}

func (p *pipeline) describe() snapshot.Pipeline {
	stats := p.Stats()
	stats.Earlier = p.earlier
	return stats
}

// Source is the configured server, or else the origin. It is false while that is in doubt.
func (p *pipeline) Source() (o server.Options, ok bool) {
	p.topology.track(func(t *lag.Tracker) {
		var servers []server.Options
		for _, s := range p.topology.samplers {
			servers = append(servers, s.Options)
		}
		if o, ok = chooseSource(p.config, servers, t, p.reading); ok {
			p.reading = o.Name
		}
	})
	return o, ok
}

// chooseSource stays with the current one among several origins.
func chooseSource(o replicator.Options, servers []server.Options, t *lag.Tracker, current string) (server.Options, bool) {
	now := time.Now()
	candidates := slices.DeleteFunc(slices.Clone(servers), func(s server.Options) bool {
		if o.Source != "" {
			return s.Name != o.Source
		}
		// A target that is merely listed is an origin of nothing. One that really is the origin makes the pipeline stop and say so.
		standing := t.Standing(s.Name, now)
		return s.Address == o.Target.Address && !standing.Followed && len(servers) > 1 || !t.Up(s.Name, now) || !standing.Origin
	})
	// After a failover the old origin may still be up, read-only or deserted.
	for _, better := range []func(name string) bool{
		func(name string) bool { return t.TakesWrites(name, now) },
		func(name string) bool { return t.Standing(name, now).Followed },
	} {
		if kept := slices.DeleteFunc(slices.Clone(candidates), func(s server.Options) bool { return !better(s.Name) }); len(kept) > 0 {
			candidates = kept
		}
	}
	if i := slices.IndexFunc(candidates, func(s server.Options) bool { return s.Name == current }); i >= 0 {
		return candidates[i], true
	}
	if len(candidates) != 1 {
		return server.Options{}, false
	}
	return candidates[0], true
}

// ServerIDs are those of the topology's servers.
func (p *pipeline) ServerIDs() (ids []uint32) {
	p.topology.track(func(*lag.Tracker) {
		for _, s := range p.topology.samplers {
			ids = append(ids, s.info.ServerID)
		}
	})
	return ids
}

// ErrNoPipeline is the error for a name that no pipeline has.
var ErrNoPipeline = errors.New("no such pipeline")

// Pipeline finds a running pipeline by NAME, or by TOPOLOGY/NAME.
func (m *Monitor) Pipeline(name string) (*replicator.Pipeline, error) {
	var found *replicator.Pipeline
	var matches []string
	for _, t := range m.all() {
		t.track(func(*lag.Tracker) {
			for _, p := range t.pipelines {
				if full := t.name + "/" + p.config.Name; name == full || name == p.config.Name {
					found, matches = p.Pipeline, append(matches, full)
				}
			}
		})
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("%w: %.100q", ErrNoPipeline, name)
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("several pipelines are called %q; name one of %s", name, strings.Join(matches, ", "))
}
