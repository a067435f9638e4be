package doctor

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// topologyIndex is a topology at one moment, with its members indexed by name.
type topologyIndex struct {
	topology    *status.Topology
	now         time.Time
	servers     map[string]status.Server
	pipelines   map[string]*status.Pipeline
	inspections map[string]status.Inspection
	sources     map[string][]string // A replica has one source for each of its channels.
	followers   map[string]int      // This counts the channels that follow each server.
}

func newTopologyIndex(t *status.Topology, now time.Time) *topologyIndex {
	index := &topologyIndex{
		topology:    t,
		now:         now,
		servers:     map[string]status.Server{},
		pipelines:   map[string]*status.Pipeline{},
		inspections: map[string]status.Inspection{},
		sources:     map[string][]string{},
		followers:   map[string]int{},
	}
	for _, s := range t.Servers {
		index.servers[s.Name] = s
	}
	for i, p := range t.Pipelines {
		index.pipelines[p.Name] = &t.Pipelines[i]
	}
	for _, i := range t.Inspections {
		index.inspections[i.Server] = i
	}
	for _, r := range t.Replicas {
		index.sources[r.Server] = append(index.sources[r.Server], r.Source)
		index.followers[r.Source]++
	}
	return index
}

// replicaContext is one replica's channel, together with the topology around it.
type replicaContext struct {
	*status.Replica
	*topologyIndex
}

func (c replicaContext) examine() []Finding {
	var found []Finding
	run, isPipeline := c.pipelines[c.Server]
	switch {
	case isPipeline:
		found = pipelineContext{c, run}.examine()
	case c.Cluster != "":
		found = c.explainMember()
	default:
		found = c.explainCause()
	}
	// Only the findings that explain the lag get a weight, so they are listed before the risks.
	for i := range found {
		found[i].weight = 1 + c.lagOrFloor()
	}
	found = append(found, c.risks()...)
	for i := range found {
		found[i].Server = c.Server
		found[i].Channel = c.Channel
	}
	return found
}

// lagOrFloor returns the lag. If that is unknown, it returns the least that the lag can be.
func (c replicaContext) lagOrFloor() reading.Seconds { return max(c.Lag.Value, c.Floor.Value) }

func (c replicaContext) unreachable() bool {
	s, listed := c.servers[c.Server]
	return listed && !s.Up
}

func (c replicaContext) server() status.Server { return c.servers[c.Server] }

// lagEvidence says how large the lag is and which way it moves. Most findings begin with it.
func (c replicaContext) lagEvidence() string {
	switch {
	case !c.Lag.Known && c.Floor.Value > 0:
		return fmt.Sprintf("lag is unknown, and at least %v", c.Floor.Value)
	case !c.Lag.Known:
		return "lag is unknown"
	case c.State == lag.CatchingUp && c.CatchUp.Known:
		return fmt.Sprintf("lag is %v and falling; caught up in %v at this rate", c.Lag.Value, c.CatchUp.Value)
	case c.State == lag.FallingBehind:
		return fmt.Sprintf("lag is %v and not falling", c.Lag.Value)
	case c.Behind.Value > 0:
		return fmt.Sprintf("lag is %v; transactions missing: %s", c.Lag.Value, formatCount(c.Behind.Value))
	}
	return fmt.Sprintf("lag is %v", c.Lag.Value)
}

// lagSplitEvidence says how much of the lag is in receiving, and how much is in applying.
func (c replicaContext) lagSplitEvidence() string {
	if !c.Receive.Known || !c.Apply.Known {
		return ""
	}
	return fmt.Sprintf("%v of it has yet to arrive, and %v waits to be applied", c.Receive.Value, c.Apply.Value)
}
