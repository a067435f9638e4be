package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/doubt"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// maxDoubtPause bounds the backoff before a comparison that has failed is tried again.
const maxDoubtPause = 10 * time.Second

// doubtSettler returns a function that compares each table which an executor puts in doubt, or which an earlier run has left so.
// It runs until its context ends, or returns a Stop for a table that differs.
func (p *Pipeline) doubtSettler(executor *ddlexec.Executor) func(context.Context) error {
	raised := make(chan struct{}, 1)
	executor.OnDoubt = func() {
		select {
		case raised <- struct{}{}:
		default:
		}
	}
	store := executor.Doubts()
	return func(ctx context.Context) error {
		pause := fault.NewBackOff()
		pause.MaxInterval = maxDoubtPause
		for {
			var retry <-chan time.Time
			began := time.Now()
			err := p.settleDoubts(ctx, store)
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case err == nil:
				pause.Reset()
			case fault.AsStop(err) != nil && !isSourceError(err):
				return err
			default:
				p.log.Warn().Str("error", server.Mask(err)).Msg("cannot compare a table with the source yet; trying again")
				retry = time.After(max(pause.NextBackOff(), time.Since(began))) // A large table must not be read all the time.
			}
			select {
			case <-raised:
			case <-retry:
			case <-ctx.Done():
			}
		}
	}
}

func (p *Pipeline) settleDoubts(ctx context.Context, store doubt.Store) error {
	doubts, err := store.List(ctx)
	if err != nil {
		return err
	}
	for _, d := range doubts {
		if err := p.settleDoubt(ctx, store, d); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) settleDoubt(ctx context.Context, store doubt.Store, d doubt.Doubt) error {
	if err := p.until(ctx, nil, func() bool { return !p.isCopying() }); err != nil {
		return err
	}
	p.log.Info().Stringer("table", d.Table).Str("cause", d.Kind.Cause()).Msg("comparing a table with the source")
	var problem string
	err := p.compare(ctx, func(pair verify.Pair) (err error) {
		problem, err = pair.Examine(ctx, d)
		return err
	})
	if err != nil {
		return err
	}
	if problem != "" {
		fix := fmt.Sprintf("copy it again with %s; or repair its rows, then resume. "+
			"If the difference is intended, run DELETE FROM truelag.doubts WHERE id = %d on the target, then resume", p.recopyCommand(d.Table.String()), d.ID)
		return fault.Stopf(fix, "%s; it was compared because %s", problem, d.Kind.Cause()).On(d.Table)
	}
	p.log.Info().Stringer("table", d.Table).Msg("the table agrees with the source")
	return store.Settle(ctx, d)
}

var errComparing = errors.New("is still being compared with the source")

// checkNoDoubts returns an error while a table on a server has yet to be compared with the source.
func (p *Pipeline) checkNoDoubts(ctx context.Context, to *target.Server) error {
	doubts, err := doubt.Store{Target: to, Pipeline: p.options.Name}.List(ctx)
	if err != nil || len(doubts) == 0 {
		return p.ofTarget(err)
	}
	return fmt.Errorf("table %s %w, because %s", doubts[0].Table, errComparing, doubts[0].Kind.Cause())
}
