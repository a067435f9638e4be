package replicator

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/loop"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/target"
)

// loopCheckInterval is how often the source is asked whether it has become a replica of the target, and how long it has to answer.
const loopCheckInterval = 2 * time.Second

// read fills the queue from a position on. It ends with a Stop if replication forms a loop, or with the error of beside, which it runs meanwhile.
func (p *Pipeline) read(ctx context.Context, from checkpoint.ResumePosition, guard *loop.Guard, waiting *queue.Queue, beside func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return beside(ctx) })
	group.Go(func() error { return p.watchChannels(ctx, guard.Target) })
	group.Go(func() error {
		return p.feed.Follow(ctx, from, func(t *binlog.Transaction) error {
			if err := guard.Check(t); err != nil {
				return err
			}
			return waiting.Put(ctx, t)
		})
	})
	return group.Wait()
}

func (p *Pipeline) newGuard(ctx context.Context, to *target.Server) (*loop.Guard, error) {
	identity, err := loop.Identify(ctx, to)
	return &loop.Guard{Target: identity, SourceMark: p.source.Mark, IsSharedID: p.isSourceID}, err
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
