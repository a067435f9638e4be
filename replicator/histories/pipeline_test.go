package histories_test

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// pipeline is the code under test, running in this process. It is its own topology, so that its source can change.
type pipeline struct {
	*replicator.Pipeline
	source atomic.Pointer[lab.Server]
	cancel func()
	done   sync.WaitGroup
}

func (p *pipeline) Source() (server.Options, bool) { return pipelineLogin(p.source.Load()), true }
func (p *pipeline) ServerIDs() []uint32            { return nil }

// config is what the config file would say now.
func (h *history) config() replicator.Options {
	options := h.options
	options.Target, options.Rules = pipelineLogin(h.target), h.now().rules.config()
	return options
}

// start runs the pipeline, unless it is running.
func (h *history) start() {
	if h.pipeline != nil {
		return
	}
	h.note("the pipeline starts: %d workers, batch %d, safe mode %t", h.options.Workers, h.options.Batch, h.options.SafeMode)
	p := &pipeline{}
	p.source.Store(h.source)
	p.Pipeline = replicator.New(h.config(), p, zerolog.New(&h.log))
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.done.Go(func() { p.Run(ctx) })
	h.pipeline = p
}

// halt ends the pipeline wherever it is.
func (h *history) halt() {
	if h.pipeline == nil {
		return
	}
	h.pipeline.cancel()
	h.pipeline.done.Wait()
	h.pipeline = nil
}

func (h *history) drawTuning() {
	h.options.Workers = pick(h.Rand, []int{1, 4, 4, 4, 16})
	h.options.Batch = pick(h.Rand, []int{1, 3, 10, 40, 200, 5000})
}

// drawRelay gives a pipeline with a relay log an empty directory for it.
func (h *history) drawRelay() {
	if h.relay {
		h.options.Relay.Dir = lab.TempDir(h.t)
	}
}

func (h *history) startAt(m moment) replicator.Start {
	if h.cluster.hasGTIDs() && chance(h.Rand, 50) {
		return replicator.Start{ByGTID: true, GTIDs: m.GTIDs}
	}
	return replicator.Start{File: m.File}
}

// patiently returns a context that ends only if something hangs.
func (h *history) patiently() context.Context {
	ctx, cancel := context.WithTimeout(h.t.Context(), lab.WaitTimeout)
	h.t.Cleanup(cancel)
	return ctx
}

// reset has a pipeline that is not running begin anew, from another start.
func (h *history) reset(start replicator.Start) {
	h.options.Start = start
	_, err := replicator.ResetStopped(h.patiently(), h.config())
	require.NoError(h.t, err)
}
