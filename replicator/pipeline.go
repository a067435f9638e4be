// Package replicator copies a source's transactions to a target, exactly once. The target is always
// a real past state of the source, or the pipeline has stopped and says why.
//
//	source -> read -> [relay log] -> route, filter -> batch, compact -> workers -> target
//
// Each stage is a sub-package. This one wires them, and keeps them running.
package replicator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/relay"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Pipeline is one source-to-target link. Its methods are safe for concurrent use.
type Pipeline struct {
	options Options
	log     zerolog.Logger
	source  *source.Source
	relay   *relay.Log // nil without one
	feed    source.Feed
	apply   *apply.State
	meter   *meter.Meter
	// rulesChecked is Run's own.
	rulesChecked bool
	// history is that of the checkpoint last seen, or nil. While it is set, the start in the config is spent.
	history atomic.Pointer[checkpoint.History]
	pause   pauseWish
	runs    runSwitch

	mu        sync.Mutex
	phase     phase
	changed   chan struct{} // closed and replaced when phase changes
	writer    writer.Kind
	roundTrip reading.Maybe[float64]
}

// phase is where Run stands.
type phase struct {
	state status.PipelineState // running, retrying, standby or failed
	err   error                // why it is retrying or has failed
}

// New returns a pipeline that has not started.
func New(options Options, topology Topology, log zerolog.Logger) *Pipeline {
	options = options.WithDefaults()
	p := &Pipeline{
		options: options, log: log.With().Str("pipeline", options.Name).Logger(),
		apply: apply.NewState(options.Workers), meter: meter.New(options.Workers),
		phase: phase{state: status.PipelineRetrying}, changed: make(chan struct{}),
	}
	p.source = &source.Source{
		Topology: topology, ServerID: func() uint32 { return serverID(options, topology.ServerIDs()) },
		TargetMark: newTargetMark(), Meter: p.meter, Log: p.log,
		Check: func(ctx context.Context, q server.Querier, info server.Info) error {
			return checkBinlogFilters(ctx, q, info, options.Rules)
		},
	}
	if p.feed = p.source; options.Relay.Dir != "" {
		owner := relay.Owner{Pipeline: options.Name, Target: options.Target.Address}
		p.relay = &relay.Log{Dir: options.Relay.Dir, MaxSize: options.Relay.MaxSize, Owner: owner, Source: p.source}
		p.feed = p.relay
	}
	return p
}

func newTargetMark() string { return "truelag.target." + rand.Text() }

// serverID is the same at every start, so that the source drops the reader that a crash has left behind.
func serverID(o Options, taken []uint32) uint32 {
	if o.ServerID != 0 {
		return o.ServerID
	}
	id := uint32(xxhash.Sum64String(o.Name+" "+o.Target.Address)) | 1<<30
	for slices.Contains(taken, id) {
		id = (id + 1) | 1<<30
	}
	return id
}

// Run replicates until ctx ends. A failure is a state, not a return.
func (p *Pipeline) Run(ctx context.Context) {
	defer p.source.Close()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		for fault.Sleep(ctx, meter.SampleEvery) == nil {
			p.meter.Sample(time.Now(), p.apply.Status().QueueRows)
		}
	})
	if p.relay != nil {
		defer p.relay.Close()
		p.relay.Resume()
		helpers.Go(func() { p.purge(ctx) })
	}
	p.persist(ctx, p.own)
}

// purge keeps the relay log trimmed to the checkpoint.
func (p *Pipeline) purge(ctx context.Context) {
	for fault.Sleep(ctx, 50*time.Millisecond) == nil {
		applied, moved := p.apply.Applied()
		if applied.Known {
			if err := p.relay.Purge(applied.Value); err != nil {
				p.log.Warn().Err(err).Msg("cannot purge the relay log")
			}
		}
		select {
		case <-moved:
		case <-time.After(time.Second): // a new file can make the one before it needless
		case <-ctx.Done():
		}
	}
}

// persist repeats attempt until ctx ends: with back-off after a passing error, and after a Stop when told to resume.
func (p *Pipeline) persist(ctx context.Context, attempt func(context.Context) error) {
	for pause := fault.NewBackOff(); ; {
		began := time.Now()
		err := attempt(ctx)
		if time.Since(began) > time.Second {
			pause.Reset()
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, apply.ErrRedo), errors.Is(err, errInterrupted):
		case fault.AsStop(err) != nil:
			resumed := p.enter(phase{status.PipelineFailed, err})
			select {
			case <-resumed:
			case <-ctx.Done():
			}
		default:
			p.retrying(err)
			_ = fault.Sleep(ctx, pause.NextBackOff())
		}
	}
}

func (p *Pipeline) retrying(err error) {
	reason := meter.TargetError
	if _, ofSource := errors.AsType[*source.Error](err); ofSource {
		reason = meter.SourceError
	} else {
		if fault.IsConflict(err) {
			reason = meter.Conflict
		}
		switch server.Errno(err) {
		case errno.LoginDenied:
			err = fmt.Errorf("%w; check the pipeline's user and password", err)
		case errno.PluginNotLoaded: // MySQL 8.4 refuses an unknown user under a random login plug-in
			err = fmt.Errorf("%w; check the pipeline's user and password, and that the server has loaded the account's login plug-in", err)
		}
		err = p.ofTarget(err)
	}
	p.meter.Retried(reason)
	p.enter(phase{status.PipelineRetrying, err})
}

// enter logs a phase if it is news, and returns a channel that closes when it ends.
func (p *Pipeline) enter(next phase) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next.state == p.phase.state && next.text() == p.phase.text() {
		return p.changed
	}
	close(p.changed)
	p.phase, p.changed = next, make(chan struct{})
	switch {
	case next.state == status.PipelineFailed:
		p.log.Error().Str("error", next.text()).Msg("the pipeline has stopped")
	case next.err != nil:
		p.log.Warn().Str("error", next.text()).Msg("the pipeline is retrying")
	case next.state == status.PipelineStandby:
		p.log.Info().Msg("the pipeline is on standby: another instance owns it")
	case next.state == status.PipelineRunning:
		p.log.Info().Msg("the pipeline is running")
	}
	return p.changed
}

func (ph phase) text() string {
	if ph.err == nil {
		return ""
	}
	return server.Mask(ph.err)
}

func (p *Pipeline) present() (phase, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.phase, p.changed
}

// own becomes the pipeline's one owner, and runs it for as long as that lasts.
// It stays the owner while it has failed or is paused, so that a standby does not go on in its place.
func (p *Pipeline) own(ctx context.Context) error {
	connecting, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	to, err := target.Reach(connecting, p.options.Target)
	if cancel(); err != nil {
		return err
	}
	defer to.Close()
	tenure, err := checkpoint.Acquire(ctx, to, p.options.Name, p.source.TargetMark, func(ctx context.Context) {
		if p.enter(phase{state: status.PipelineStandby}); p.relay != nil {
			p.relay.Close() // the source would take two readers with one id for one
		}
		p.pause.drop()
		if stored, err := checkpoint.Load(ctx, to, p.options.Name); err == nil {
			p.remember(stored)
		}
	})
	if err != nil {
		return err
	}
	defer p.notePing(0)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return tenure.Keep(ctx, p.notePing) })
	p.persist(ctx, func(ctx context.Context) error {
		err := p.runs.run(ctx, p.run)
		if errors.Is(err, checkpoint.ErrNotOwner) {
			// The target's address has moved to another server, where ownership must be won anew.
			group.Go(func() error { return err })
			<-ctx.Done()
		}
		return err
	})
	return group.Wait()
}

func (p *Pipeline) openTarget(ctx context.Context) (*target.Server, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	return target.Open(ctx, p.options.Target)
}

// notePing takes 0 for unknown.
func (p *Pipeline) notePing(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roundTrip = reading.Maybe[float64]{Value: d.Seconds(), Known: d > 0}
}
