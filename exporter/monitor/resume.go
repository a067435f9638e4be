package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// pipelinesValue is the key under which each pipeline's state is kept, by its name.
const pipelinesValue = "pipelines"

// AwaitResume waits until the topologies that were restored can be judged again. A scrape before that would find
// every lag unknown and no pipeline failed, and so resolve their alerts. It takes little more than lag.StartGrace at most.
func (m *Monitor) AwaitResume(ctx context.Context) {
	started := time.Now()
	awaitNone(ctx, m.all(), func(t *topology) bool {
		return t.isResuming() || (time.Since(started) < lag.StartGrace && t.hasStartingPipeline())
	})
	for _, t := range m.all() {
		t.observePipelines(ctx)
		t.tick() // Otherwise the episodes would be as they were saved, until the next tick.
	}
}

func awaitNone(ctx context.Context, topologies []*topology, isAwaited func(*topology) bool) {
	for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil && slices.ContainsFunc(topologies, isAwaited); {
		<-ticks
	}
}

func (t *topology) isResuming() (resuming bool) {
	t.track(func(tracker *lag.Tracker) {
		if tracker.Resuming() {
			t.refresh() // The tracker resumes when it is evaluated, and its next tick may be seconds away.
		}
		resuming = tracker.Resuming()
	})
	return resuming
}

// hasStartingPipeline reports whether a pipeline has yet to get back to where it was. One that had failed runs for a moment
// before it meets its error again.
func (t *topology) hasStartingPipeline() bool {
	now := t.current()
	return slices.ContainsFunc(now.Pipelines, func(p status.Pipeline) bool {
		before, wasSaved := t.memory.pipelines[p.Name]
		hasNoLag := p.Copy != nil || p.State == status.PipelineEnded || p.State == status.PipelineStandby
		isSettled := hasNoLag || p.State == status.PipelineFailed
		if !wasSaved || before == status.PipelineRetrying || isSettled {
			return false
		}
		isConnected := slices.ContainsFunc(now.Replicas, func(r status.Replica) bool {
			return r.Server == p.Name && r.Floor.Known && r.Cause != lag.CauseConnectionError
		})
		return !isConnected || before == status.PipelineFailed
	})
}

// observePipelines brings the status up to date with pipelines that have only just changed their state.
func (t *topology) observePipelines(ctx context.Context) {
	var pipelines []*pipeline
	t.track(func(*lag.Tracker) { pipelines = t.pipelines })
	for _, p := range pipelines {
		p.observe(ctx)
	}
	t.track(func(*lag.Tracker) { t.refresh() })
}

// isReconnecting reports whether a pipeline only makes its first connection after a restart of truelag.
// That is no fault, and must not become the cause of its episode.
func (p *pipeline) isReconnecting(c reading.Channel) bool {
	isConnecting := c.Receiver.State == reading.ThreadConnecting && !c.Receiver.Failed() && c.Applier.State != reading.ThreadStopped
	_, wasSaved := p.topology.memory.pipelines[p.config.Name]
	return isConnecting && wasSaved && time.Since(p.topology.memory.loadedAt) < lag.StartGrace
}

// keepPipelines needs the mutex.
func (t *topology) keepPipelines() {
	states := map[string]status.PipelineState{}
	for _, p := range t.cached.Load().Pipelines {
		states[p.Name] = p.State
	}
	t.memory.keep(pipelinesValue, states)
}
