package replicator

import (
	"context"
	"errors"
	"sync"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/relay"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// run wires the stages and runs them from the checkpoint, until an error. All of a run's state dies with it,
// so a restart of the process and a retry take the same path.
func (p *Pipeline) run(ctx context.Context) error {
	to, err := p.openTarget(ctx)
	if err != nil {
		return err
	}
	defer to.Close()
	guard, err := p.newGuard(ctx, to)
	if err != nil {
		return err
	}
	if err := errors.Join(p.checkRules(ctx), p.checkRelay()); err != nil {
		return err
	}
	stored, err := p.prepareCheckpoint(ctx, to, guard)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	// The test of the writer takes a dozen round trips, so it runs beside the steps that follow.
	chosenWriter := sync.OnceValues(func() (writer.Writer, error) { return p.chooseWriter(ctx, to, stored.Position) })
	background.Go(func() { _, _ = chosenWriter() })
	store, err := p.claimCheckpoint(ctx, to, stored)
	if err != nil {
		return err
	}
	store.Via = guard.Via
	executor, err := p.prepareToRead(ctx, to, store)
	if err != nil {
		return err
	}
	waiting := queue.New()
	from := store.Position()
	settleDoubts := p.doubtSettler(executor)
	background.Go(func() { waiting.Close(p.read(ctx, from, guard, waiting, settleDoubts)) })
	if err := executor.Open(ctx); err != nil {
		return err
	}
	w, err := chosenWriter()
	if err != nil {
		return err
	}
	err = p.applyAndCopy(ctx, p.newApplier(executor, w, waiting))
	return p.blameLostCheckpoint(ctx, to, p.suggestRecopy(err))
}

func (p *Pipeline) newApplier(executor *ddlexec.Executor, w writer.Writer, waiting *queue.Queue) *apply.Applier {
	to := executor.Target
	executor.NoTriggers = w.FiresTriggers()
	w = p.wrapWriter(w, executor)
	return &apply.Applier{
		Workers:           p.options.Workers,
		BatchRows:         p.options.Batch,
		MaxThreadsRunning: p.options.MaxThreadsRunning,
		InOverlap:         executor.MayOverlap,
		State:             p.apply,
		Queue:             waiting,
		Target:            to,
		Store:             executor.Store,
		Catalog:           &schema.Catalog{Target: to, Source: executor.Source, Rules: executor.Rules, Writer: w, Shapes: executor.Shapes()},
		DDL:               executor,
		Writer:            w,
		Meter:             p.meter,
		FindPrepared:      p.preparedFinder(),
	}
}

// prepareToRead does all that must come before the first read of the binlog. It settles any DDL that the last owner
// left in doubt, which may move the checkpoint. Then it fixes the end of safe mode's overlap, and attaches the relay log.
func (p *Pipeline) prepareToRead(ctx context.Context, to *target.Server, store *checkpoint.Store) (executor *ddlexec.Executor, err error) {
	executor = &ddlexec.Executor{Pipeline: p.options.Name, Target: to, Source: p.scout(to), Store: store, Rules: p.rulesInForce()}
	executor.Dump = p.options.Start.Dump
	if err := executor.Recover(ctx); err != nil {
		return nil, err
	}
	executor.MayOverlap, err = p.overlapTest(ctx, store)
	if err != nil || p.relay == nil {
		return executor, err
	}
	return executor, p.relay.Attach(store.Position(), store.Lineage())
}

func (p *Pipeline) scout(to *target.Server) *source.DDLLookahead {
	return &source.DDLLookahead{Source: p.source, Feed: p.feed, Parse: func(st *binlog.Statement) *ddl.Statement { return ddlexec.Parse(st, to) }}
}

func (p *Pipeline) checkRelay() error {
	if p.relay == nil {
		return nil
	}
	return relay.Check(p.relay.Dir, p.relay.Owner)
}

// checkRules warns of patterns that match nothing, and refuses rules that cut a cascade. It does so once.
// A source that is down does not hold up the start: each table is checked again before its first row.
func (p *Pipeline) checkRules(ctx context.Context) error {
	if p.options.Rules.IsZero() || p.rulesChecked {
		return nil
	}
	tables, keys, err := p.sourceTables(ctx)
	if err != nil {
		p.log.Debug().Err(err).Msg("cannot check the rules yet")
		return nil
	}
	if err := keys.CheckRules(p.options.Rules); err != nil {
		return fault.NewStop(err, schema.FixRules)
	}
	for _, pattern := range p.options.Rules.Unmatched(tables) {
		p.log.Warn().Stringer("pattern", pattern).Msg("a pattern matches no table on the source")
	}
	p.rulesChecked = true
	return nil
}

func (p *Pipeline) sourceTables(ctx context.Context) ([]ddl.Name, schema.ForeignKeys, error) {
	db, _, err := p.source.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	tables, err := schema.Tables(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	keys, err := schema.ReadForeignKeys(ctx, db)
	return tables, keys, err
}
