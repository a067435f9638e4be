package replicator

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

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
	relay   *relay.Log // nil if there is no relay log
	feed    source.Feed
	apply   *apply.State
	meter   *meter.Meter
	// Only Run's goroutine uses rulesChecked.
	rulesChecked bool
	// history is that of the checkpoint last seen, or nil. While it is set, the pipeline must not begin again from the config's start.
	history atomic.Pointer[checkpoint.History]
	pause   pauseWish
	runs    runSwitch
	copy    copyState
	// ended says that a cut-over has ended the pipeline. Only one cut-over at a time holds cuttingOver.
	ended       atomic.Bool
	cuttingOver sync.Mutex

	// mu guards the fields below it.
	mu        sync.Mutex
	phase     phase
	changed   chan struct{} // closed and replaced when phase changes
	writer    writer.Kind
	roundTrip reading.Maybe[float64]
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
			if err := checkBinlogFilters(ctx, q, info, options.Rules); err != nil {
				return err
			}
			return p.checkOverlapCanEnd(ctx, q, info)
		},
	}
	p.feed = p.source
	if options.Relay.Dir != "" {
		owner := relay.Owner{Pipeline: options.Name, Target: options.Target.Address}
		p.relay = &relay.Log{Dir: options.Relay.Dir, MaxSize: options.Relay.MaxSize, Owner: owner, Source: p.source}
		p.feed = p.relay
	}
	return p
}

// newTargetMark returns the name of a user lock that no other instance holds. See source.Source.TargetMark.
func newTargetMark() string { return "truelag.target." + rand.Text() }

// serverID returns the server_id to read the binlog under. It is the same at every start,
// so that the source drops the reader that a crash has left behind.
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

// Run replicates until ctx ends. It does not return on a failure: the pipeline's state shows that.
func (p *Pipeline) Run(ctx context.Context) {
	defer p.source.Close()
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		for fault.Sleep(ctx, meter.SampleEvery) == nil {
			p.meter.Sample(time.Now(), p.apply.Status().QueueRows)
		}
	})
	if p.relay != nil {
		defer p.relay.Close()
		p.relay.Resume()
		background.Go(func() { p.purgeRelayLog(ctx) })
	}
	p.retryForever(ctx, p.runAsOwner)
}

// purgeRelayLog keeps the relay log trimmed to the checkpoint.
func (p *Pipeline) purgeRelayLog(ctx context.Context) {
	for fault.Sleep(ctx, 50*time.Millisecond) == nil {
		applied, moved := p.apply.Applied()
		if applied.Known {
			if err := p.relay.Purge(applied.Value); err != nil {
				p.log.Warn().Err(err).Msg("cannot purge the relay log")
			}
		}
		select {
		case <-moved:
		case <-time.After(time.Second): // A new file can make the one before it needless.
		case <-ctx.Done():
		}
	}
}

// runAsOwner becomes the pipeline's one owner, and runs it for as long as that lasts.
// It stays the owner while it has failed or is paused, so that a standby does not go on in its place.
func (p *Pipeline) runAsOwner(ctx context.Context) error {
	connecting, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	to, err := target.Reach(connecting, p.options.Target)
	cancel()
	if err != nil {
		return err
	}
	defer to.Close()
	lease, err := checkpoint.Acquire(ctx, to, p.options.Name, p.source.TargetMark, func(ctx context.Context) {
		p.enter(phase{state: status.PipelineStandby})
		if p.relay != nil {
			p.relay.Close() // The owner reads under the same server_id, and the source allows only one such reader.
		}
		p.pause.drop()
		_ = p.readEnded(ctx, to) // A standby asks again each second.
		if stored, err := checkpoint.Load(ctx, to, p.options.Name); err == nil {
			_ = p.noteCopy(ctx, to, stored)
			p.noteCheckpoint(stored)
		}
	})
	if err != nil {
		return err
	}
	defer p.noteRoundTrip(0)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return lease.Keep(ctx, p.noteRoundTrip) })
	p.retryForever(ctx, func(ctx context.Context) error {
		err := p.runs.run(ctx, func(ctx context.Context) error { return p.runUnlessEnded(ctx, to) })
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

// noteRoundTrip records the time of a round trip to the target. Zero means that it is unknown.
func (p *Pipeline) noteRoundTrip(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roundTrip = reading.Maybe[float64]{Value: d.Seconds(), Known: d > 0}
}
