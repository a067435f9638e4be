package replicator

import (
	"context"
	"errors"
	"sync"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/loop"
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
	definer, err := p.claim(ctx, to, guard)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer cancel()
	waiting, from := queue.New(), definer.Store.Place()
	reader.Go(func() { waiting.Close(p.read(ctx, from, guard, waiting)) })
	w, err := p.chooseWriter(ctx, to, from)
	if err == nil {
		w, err = p.guardWriter(ctx, w, definer)
	}
	if err != nil {
		return err
	}
	o := p.options
	definer.NoTriggers = w.FiresTriggers()
	catalog := &schema.Catalog{Target: to, Source: definer.Source, Rules: o.Rules, Writer: w, Shapes: definer.Shapes()}
	applier := &apply.Applier{
		Workers: o.Workers, BatchRows: o.Batch, MaxThreadsRunning: o.MaxThreadsRunning, InOverlap: definer.MayOverlap,
		State: p.apply, Queue: waiting, Target: to, Store: definer.Store, DDL: definer, Meter: p.meter,
		Catalog: catalog, Writer: w,
	}
	err = applier.Run(ctx, func() { p.enter(phase{state: status.PipelineRunning}) })
	return p.blameLostCheckpoint(ctx, to, err)
}

// claim takes the checkpoint, and settles any DDL that the last owner left in doubt. The Definer's Store is where to go on from.
func (p *Pipeline) claim(ctx context.Context, to *target.Server, guard *loop.Guard) (*ddlexec.Executor, error) {
	if err := errors.Join(p.checkRules(ctx), p.checkRelay()); err != nil {
		return nil, err
	}
	store, err := p.claimCheckpoint(ctx, to, guard)
	if err != nil {
		return nil, err
	}
	store.Via = guard.Via
	definer := &ddlexec.Executor{Pipeline: p.options.Name, Target: to, Source: p.scout(to), Store: store, Rules: p.options.Rules}
	if err := definer.Recover(ctx); err != nil {
		return nil, err
	}
	if err := definer.Open(ctx); err != nil || p.relay == nil {
		return definer, err
	}
	return definer, p.relay.Attach(store.Place(), store.Lineage())
}

func (p *Pipeline) scout(to *target.Server) *source.DDLLookahead {
	return &source.DDLLookahead{Source: p.source, Feed: p.feed, Parse: func(st *binlog.Statement) *ddl.Statement { return ddlexec.Parse(st, to) }}
}

func (p *Pipeline) chooseWriter(ctx context.Context, to *target.Server, from checkpoint.ResumePosition) (writer.Writer, error) {
	w, why, err := writer.Choose(ctx, p.options.Writer, from.Flavor, to)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writer != w.Kind() {
		p.writer = w.Kind()
		p.log.Info().Str("writer", string(p.writer)).Stringer("reason", why).Stringer("from", from).Msg("chose a writer")
	}
	return w, nil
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
