package monitor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// pipeline runs a replicator.Pipeline, and reads it as one more replica.
type pipeline struct {
	*replicator.Pipeline
	config     replicator.Options
	topology   *topology
	goroutines *group
	startedAt  time.Time
	earlier    *status.Tuning
	reading    string // the server that it was last told to read from; the topology's mutex guards it

	copyMu    sync.Mutex
	copyMeter status.CopyMeter
}

// startPipeline carries over the rates of a pipeline of the same name that had other tuning, for the doctor to compare.
func startPipeline(t *topology, o replicator.Options, before []status.Pipeline) *pipeline {
	p := &pipeline{config: o, topology: t, goroutines: newGroup(), startedAt: time.Now()}
	if t.memory.storage != nil {
		o.StorageDir = filepath.Join(t.memory.storage.store.Dir(), "pipelines")
	}
	p.Pipeline = replicator.New(o, p, t.log)
	now := p.Stats()
	for _, old := range before {
		if old.Name == o.Name && (old.Workers != now.Workers || old.BatchLimit != now.BatchLimit) {
			p.earlier = &status.Tuning{Workers: old.Workers, BatchLimit: old.BatchLimit, Recent: old.Recent}
		}
	}
	p.goroutines.start(p.Run)
	return p
}

func pipelineName(o replicator.Options) string { return o.Name }

func (p *pipeline) options() replicator.Options { return p.config }
func (p *pipeline) stop()                       { p.goroutines.stop() }

func (p *pipeline) observe(context.Context) {
	asked := time.Now()
	stats := p.Stats()
	if stats.Copy != nil || stats.State == status.PipelineEnded {
		p.topology.track(func(t *lag.Tracker) { t.Suspend(p.config.Name, asked) })
		return
	}
	if channel, ok := p.Channel(); ok && !p.isReconnecting(channel) {
		reading := reading.Reading{Bracket: reading.Bracket{Asked: asked, Answered: time.Now()}, ReadOnly: true, Channels: []reading.Channel{channel}}
		p.topology.track(func(t *lag.Tracker) { t.Observe(p.config.Name, reading) })
	}
}

func (p *pipeline) describe() status.Pipeline {
	stats := p.Stats()
	stats.Earlier = p.earlier
	stats.Copy = p.measureCopy(stats.Copy)
	return stats
}

// measureCopy adds the rate and the time left to the counts that the pipeline reports.
func (p *pipeline) measureCopy(reported *status.Copy) *status.Copy {
	p.copyMu.Lock()
	defer p.copyMu.Unlock()
	if reported == nil {
		p.copyMeter = status.CopyMeter{}
		return nil
	}
	return p.copyMeter.Measure(reported.Copy, time.Now())
}

// Source is the configured server, or else the origin. It is false while that is in doubt.
func (p *pipeline) Source() (o server.Options, ok bool) {
	awaitNone(p.goroutines.ctx, []*topology{p.topology}, func(t *topology) bool {
		if t.isResuming() {
			return true
		}
		o, ok = p.chooseSource()
		// It is no fault that the origin is unknown until the servers have been read.
		return !ok && time.Since(p.startedAt) < lag.StartGrace
	})
	return o, ok
}

func (p *pipeline) chooseSource() (o server.Options, ok bool) {
	p.topology.track(func(t *lag.Tracker) {
		var servers []server.Options
		for _, s := range p.topology.samplers {
			servers = append(servers, s.Options)
		}
		o, ok = ChooseSource(p.config, servers, t, p.reading, time.Now())
		if ok {
			p.reading = o.Name
		}
	})
	return o, ok
}

// ChooseSource returns the server that the config names, or else the origin.
func ChooseSource(o replicator.Options, servers []server.Options, t *lag.Tracker, current string, now time.Time) (server.Options, bool) {
	name := o.Source
	if name == "" {
		name, _ = t.PipelineSource(current, now)
	}
	i := slices.IndexFunc(servers, func(s server.Options) bool { return s.Name == name })
	if i < 0 {
		return server.Options{}, false
	}
	return servers[i], true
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
