package doctor

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// ward is a topology at one moment, with its members by name.
type ward struct {
	topology    *status.Topology
	now         time.Time
	servers     map[string]status.Server
	pipelines   map[string]*status.Pipeline
	inspections map[string]status.Inspection
	sources     map[string][]string // one for each channel
	followers   map[string]int
}

func newWard(t *status.Topology, now time.Time) *ward {
	w := &ward{
		topology: t, now: now, servers: map[string]status.Server{}, pipelines: map[string]*status.Pipeline{},
		inspections: map[string]status.Inspection{}, sources: map[string][]string{}, followers: map[string]int{},
	}
	for _, s := range t.Servers {
		w.servers[s.Name] = s
	}
	for i, p := range t.Pipelines {
		w.pipelines[p.Name] = &t.Pipelines[i]
	}
	for _, i := range t.Inspections {
		w.inspections[i.Server] = i
	}
	for _, r := range t.Replicas {
		w.sources[r.Server] = append(w.sources[r.Server], r.Source)
		w.followers[r.Source]++
	}
	return w
}

// patient is one replica in its surroundings.
type patient struct {
	*status.Replica
	*ward
}

func (p patient) examine() []Finding {
	var found []Finding
	if run, ok := p.pipelines[p.Server]; ok {
		found = pipeline{p, run}.examine()
	} else {
		found = p.byCause()
	}
	// What explains lag comes before what only accompanies it.
	for i := range found {
		found[i].weight = 1 + p.behind()
	}
	found = append(found, p.risks()...)
	for i := range found {
		found[i].Server, found[i].Channel = p.Server, p.Channel
	}
	return found
}

// behind is the lag, or the least that it can be.
func (p patient) behind() reading.Seconds { return max(p.Lag.Value, p.Floor.Value) }

func (p patient) unreachable() bool {
	s, listed := p.servers[p.Server]
	return listed && !s.Up
}

func (p patient) server() status.Server { return p.servers[p.Server] }

// progress is the first evidence of most findings.
func (p patient) progress() string {
	switch {
	case !p.Lag.Known && p.Floor.Value > 0:
		return fmt.Sprintf("lag is unknown, and at least %v", p.Floor.Value)
	case !p.Lag.Known:
		return "lag is unknown"
	case p.State == lag.CatchingUp && p.CatchUp.Known:
		return fmt.Sprintf("lag is %v and falling; caught up in %v at this rate", p.Lag.Value, p.CatchUp.Value)
	case p.State == lag.FallingBehind:
		return fmt.Sprintf("lag is %v and not falling", p.Lag.Value)
	case p.Behind.Value > 0:
		return fmt.Sprintf("lag is %v; transactions missing: %s", p.Lag.Value, count(p.Behind.Value))
	}
	return fmt.Sprintf("lag is %v", p.Lag.Value)
}

// split says where the lag lies.
func (p patient) split() string {
	if !p.Receive.Known || !p.Apply.Known {
		return ""
	}
	return fmt.Sprintf("%v of it has yet to arrive, and %v waits to be applied", p.Receive.Value, p.Apply.Value)
}
