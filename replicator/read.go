package replicator

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/loop"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
)

// loopCheckInterval is how often the source is asked whether it has become a replica of the target, and how long it has to answer.
const loopCheckInterval = 2 * time.Second

// read fills the queue from a position on. It ends with a Stop if replication forms a loop, or with the error of beside, which it runs meanwhile.
func (p *Pipeline) read(ctx context.Context, from checkpoint.ResumePosition, guard *loop.Guard, waiting *queue.Queue, beside func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return beside(ctx) })
	group.Go(func() error { return markOfStream(p.watchChannels(ctx, guard.Target)) })
	group.Go(func() error {
		return markOfStream(p.feed.Follow(ctx, from, func(t *binlog.Transaction) error {
			if err := guard.Check(ctx, t); err != nil {
				return err
			}
			return waiting.Put(ctx, t)
		}))
	})
	return group.Wait()
}

// markOfStream notes in a Stop that no transaction gets past it, whichever tables are replicated. It returns err.
func markOfStream(err error) error {
	if stop := fault.AsStop(err); stop != nil {
		stop.OfStream = true
	}
	return err
}

func (p *Pipeline) newGuard(ctx context.Context, to *target.Server) (*loop.Guard, error) {
	identity, err := loop.Identify(ctx, to)
	return &loop.Guard{
		Target: identity, SourceMark: p.source.Mark, IsSharedID: p.isSourceID, UnrelatedUntil: p.unrelatedUntil,
		IsPaused: func() bool { return p.apply.Status().Paused },
	}, err
}

// unrelatedUntil implements loop.Guard.UnrelatedUntil. It is what lets a way back pass over the later move of another database.
func (p *Pipeline) unrelatedUntil(ctx context.Context, other string) (position.File, error) {
	db, info, err := p.source.Connect(ctx)
	if err != nil {
		return position.File{}, err
	}
	history, err := checkpoint.ReadHistoryOn(ctx, db, other)
	if err != nil && !fault.IsRefusal(err) {
		return position.File{}, err
	}
	_, written, err := decodeHistory(history)
	if err != nil || p.options.Rules.MayTakeFrom(written.rules()) {
		return position.File{}, nil //nolint:nilerr // Rules that cannot be read may take in anything.
	}
	return source.LastFile(ctx, db, info)
}

// isSourceID reports whether a server_id belongs to a listed server, or to one that has written the history so far.
func (p *Pipeline) isSourceID(id uint32) bool {
	applied, _ := p.apply.Applied()
	for _, last := range applied.Value.GTIDs.Ranges() {
		if last.Server == id {
			return true
		}
	}
	return applied.Value.Last.ServerID == id || slices.Contains(p.source.Topology.ServerIDs(), id)
}

// checkNoLoop returns a Stop if a channel or another pipeline leads from the target to the source.
// A source that does not answer holds nothing up, because each transaction is checked too.
func (p *Pipeline) checkNoLoop(ctx context.Context, to loop.Target) error {
	ctx, cancel := context.WithTimeout(ctx, loopCheckInterval)
	defer cancel()
	db, info, err := p.source.Connect(ctx)
	if err != nil {
		p.log.Debug().Err(err).Msg("cannot look for a loop yet")
		return nil
	}
	if err := to.CheckChannels(ctx, db, info); err != nil {
		return err
	}
	return to.CheckPipelines(ctx, db)
}

func (p *Pipeline) watchChannels(ctx context.Context, to loop.Target) error {
	for fault.Sleep(ctx, loopCheckInterval) == nil {
		db, info, err := p.source.Connect(ctx)
		if err != nil {
			continue // The reader reports it.
		}
		if err := to.CheckChannels(ctx, db, info); err != nil {
			return err
		}
	}
	return ctx.Err()
}
