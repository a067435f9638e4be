package monitor_test

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/sim"
	"github.com/truelag/truelag/internal/status"
)

// player runs a script of the simulator on real servers and a real Monitor, and on the model beside them.
type player struct {
	t       *testing.T
	script  sim.Script
	mysql   lab.Version
	model   *sim.Model
	servers map[string]*playedServer
	watcher *watcher // nil until the script first looks at truelag
	rows    int      // written so far
	writers sync.WaitGroup
}

func play(t *testing.T, script sim.Script, mysql lab.Version) {
	p := &player{t: t, script: script, mysql: mysql, model: sim.NewModel(1), servers: map[string]*playedServer{}}
	t.Cleanup(p.writers.Wait) // after the servers have gone
	for i, step := range script {
		require.Nil(t, p.model.Do(step), "the model, at step %d: %v", i+1, step)
		p.do(step)
		p.compareWithModel(script[:i+1])
	}
}

// compareWithModel waits until the servers have done all that they can, which the model says.
func (p *player) compareWithModel(soFar sim.Script) {
	want, got := p.model.Settle(), map[string]sim.Facts{}
	lab.Poll(func() bool {
		for name := range want {
			got[name] = p.servers[name].facts()
		}
		return maps.EqualFunc(want, got, func(a, b sim.Facts) bool { return a.Rows == b.Rows && maps.Equal(a.Channels, b.Channels) })
	})
	require.Equal(p.t, want, got, "the model differs from the servers after:\n%v", soFar)
}

func (p *player) do(step sim.Step) {
	s := p.servers[step.Server]
	switch step.Verb {
	case sim.Interval:
	case sim.Declare:
		p.declare(step)
	case sim.Wait:
		p.throughout(step.Duration, func() {})
	case sim.Expect:
		var err error
		if !lab.Poll(func() bool { err = step.Check(p.report(step)); return err == nil }) {
			p.t.Fatalf("%v\nThe log has:\n%s", err, p.watcher.log.String())
		}
	case sim.Always:
		p.throughout(step.Duration, func() { require.NoError(p.t, step.Check(p.report(step))) })
	case sim.Reload, sim.Unlist, sim.List, sim.RestartTruelag, sim.Acknowledge:
		p.operateTruelag(step, s)
	case sim.Boot, sim.Restore, sim.Wipe, sim.Link:
		s.operateHost(step)
	default:
		if !s.down {
			p.operateServer(step, s)
		}
	}
}

func (p *player) operateTruelag(step sim.Step, s *playedServer) {
	w := p.watching()
	switch step.Verb {
	case sim.Acknowledge:
		_, err := w.Acknowledge("lab", step.Server)
		require.NoError(p.t, err)
	case sim.RestartTruelag:
		w.Close()
		p.watcher = nil
	default:
		if s != nil {
			s.unlisted = step.Verb == sim.Unlist
		}
		w.Apply([]monitor.Options{p.options()})
	}
}

func (p *player) options() monitor.Options {
	o := options()
	for _, name := range slices.Sorted(maps.Keys(p.servers)) {
		if s := p.servers[name]; !s.unlisted {
			o.Servers = append(o.Servers, s.login)
		}
	}
	return o
}

// watching starts truelag if it does not run, and waits for a reading of each server that can give one.
func (p *player) watching() *watcher {
	if p.watcher == nil {
		p.watcher = watch(p.t, p.options())
		for name, s := range p.servers {
			if !s.down && !s.unlisted {
				lab.Wait(p.t, "a reading", func() bool { return p.watcher.serverNamed(name).Samples > 0 })
			}
		}
	}
	return p.watcher
}

// throughout calls check until truelag has taken as many readings of some server as that time holds.
func (p *player) throughout(length time.Duration, check func()) {
	w := p.watching()
	before, readings := w.topology().Servers, uint64(length/p.options().Interval)
	lab.Wait(p.t, "more readings", func() bool {
		check()
		for i, s := range w.topology().Servers {
			if s.Samples >= before[i].Samples+readings {
				return true
			}
		}
		return false
	})
}

func (p *player) report(step sim.Step) (r sim.Report) {
	p.watching().WithTracker("lab", func(tracker *lag.Tracker, topology status.Topology, now time.Time) {
		standing := tracker.MemberStatus(step.Server, now)
		source, _ := tracker.PipelineSource("", now)
		r = sim.Report{Origin: standing.Origin, Lost: standing.Lost, Heartbeat: tracker.TakesWrites(step.Server, now), Pipeline: source == step.Server}
		for _, replica := range topology.Replicas {
			if replica.Server == step.Server && replica.Channel == step.Channel() {
				r.Maybe = reading.Some(lag.ChannelStatus{Source: replica.Source, ReplicaStatus: replica.ReplicaStatus})
			}
		}
	})
	return r
}
