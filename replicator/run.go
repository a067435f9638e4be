package replicator

import (
	"context"
	"errors"
	"sync"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/snapshot"
	"github.com/truelag/truelag/replicator/apply"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/define"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/meter"
	"github.com/truelag/truelag/replicator/queue"
	"github.com/truelag/truelag/replicator/relay"
	"github.com/truelag/truelag/replicator/rules"
	"github.com/truelag/truelag/replicator/schema"
	"github.com/truelag/truelag/replicator/source"
	"github.com/truelag/truelag/replicator/target"
	"github.com/truelag/truelag/replicator/writer"
)

// run wires the stages and runs them from the checkpoint, until an error. All of a run's state dies with it,
// so a restart of the process and a retry take the same path.
func (p *Pipeline) run(ctx context.Context) error {
	to, err := p.openTarget(ctx)
	if err != nil {
		return err
	}
	defer to.Close()
	applier, err := p.wire(ctx, to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer cancel()
	from := applier.Store.Place()
	reader.Go(func() {
		applier.Queue.Close(p.feed.Follow(ctx, from, func(t *binlog.Transaction) error { return applier.Queue.Put(ctx, t) }))
	})
	return applier.Run(ctx, func() { p.enter(phase{state: snapshot.PipelineRunning}) })
}

func (p *Pipeline) wire(ctx context.Context, to *target.Server) (*apply.Applier, error) {
	o := p.options
	if err := errors.Join(p.checkRules(ctx), p.checkRelay()); err != nil {
		return nil, err
	}
	store, err := checkpoint.Claim(ctx, to, o.Name, p.source.TargetMark, p.firstPlace)
	if err != nil {
		return nil, err
	}
	p.apply.SetApplied(store.Place())
	w, err := p.chooseWriter(ctx, to, store.Place())
	if err != nil {
		return nil, err
	}
	if p.relay != nil {
		if err := p.relay.Attach(store.Place(), store.Lineage()); err != nil {
			return nil, err
		}
	}
	scout := p.scout(to)
	definer := &define.Definer{Pipeline: o.Name, Target: to, Source: scout, Store: store, Rules: o.Rules, NoTriggers: w.FiresTriggers()}
	return &apply.Applier{
		Workers: o.Workers, BatchRows: o.Batch, MaxThreadsRunning: o.MaxThreadsRunning, SafeMode: o.SafeMode,
		State: p.apply, Queue: queue.New(), Target: to, Store: store, Definer: definer, Writer: w, Meter: p.meter,
		Catalog: &schema.Catalog{Target: to, Source: scout, Rules: o.Rules, Writer: w},
	}, definer.Recover(ctx)
}

func (p *Pipeline) scout(to *target.Server) *source.Scout {
	return &source.Scout{Source: p.source, Feed: p.feed, Parse: func(st *binlog.Statement) *ddl.Statement { return define.Parse(st, to) }}
}

func (p *Pipeline) chooseWriter(ctx context.Context, to *target.Server, from checkpoint.Place) (writer.Writer, error) {
	w, why, err := writer.Choose(ctx, p.options.Writer, from.Flavor, to)
	if err != nil {
		return nil, err
	}
	if p.options.SafeMode {
		w = writer.Safe(w, func() { p.meter.Skipped(meter.MissingRow, 1) })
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
		return &fault.Stop{Cause: err, Fix: schema.FixRules}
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
	tables, err := schema.Tables(ctx, db, rules.SystemSchemas)
	if err != nil {
		return nil, nil, err
	}
	keys, err := schema.ReadForeignKeys(ctx, db)
	return tables, keys, err
}
