package replicator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/target"
)

// RecopyReport says what Recopy has ordered.
type RecopyReport struct {
	// Tables are the source's tables that will be copied. If Everything is set, the copy also has a new start.
	Tables     []ddl.Name
	Everything bool
	Paused     bool
}

func (r RecopyReport) String() string {
	const maxNamed = 5
	var names []string
	for _, table := range r.Tables[:min(len(r.Tables), maxNamed)] {
		names = append(names, table.String())
	}
	if len(r.Tables) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(r.Tables)-maxNamed))
	}
	what := strings.Join(names, ", ")
	if r.Everything {
		what = "everything"
	}
	if r.Paused {
		return "it stays paused, and copies " + what + " again when you resume it"
	}
	return "copying " + what + " again"
}

// Recopy has the tables that match a pattern dropped from the target, and copied again. The other tables go on meanwhile.
// With an empty pattern it does so for everything, from a new start. It returns once the target has stored the order.
// A pipeline that has failed tries again.
func (p *Pipeline) Recopy(ctx context.Context, pattern string) (report RecopyReport, err error) {
	if err := p.checkControllable(); err != nil {
		return report, err
	}
	if p.options.SafeMode {
		return report, errors.New("a copy cannot run in safe mode; turn safe_mode off first")
	}
	order := p.recopyEverything
	if pattern != "" {
		tables, err := ParsePattern(pattern)
		if err != nil {
			return report, err
		}
		order = func(ctx context.Context, to *target.Server) (RecopyReport, error) {
			return p.recopyTables(ctx, to, tables)
		}
	}
	var orderErr error
	err = p.asOwner(ctx, func(ctx context.Context, _ *target.Server) error {
		to, err := p.openTarget(ctx)
		if err == nil {
			defer to.Close()
			report, orderErr = order(ctx, to)
		}
		return err
	})
	if err = errors.Join(err, orderErr); err != nil {
		return report, err
	}
	report.Paused = p.apply.Status().Paused
	p.log.Warn().Stringer("order", report).Msg("tables will be copied again, as the operator asked")
	return report, nil
}

// whileStopped ends the present run, and calls store. If that succeeds, a pipeline that has failed tries again.
func (p *Pipeline) whileStopped(store func() error) error {
	release := p.runs.interrupt()
	defer release()
	if err := store(); err != nil {
		return err
	}
	p.enter(phase{state: status.PipelineRetrying})
	return nil
}

var errNotBegun = errors.New("the pipeline has not begun on this target, so no table there is its own to drop")

func (p *Pipeline) recopyEverything(ctx context.Context, to *target.Server) (RecopyReport, error) {
	report := RecopyReport{Everything: true}
	stored, err := checkpoint.Load(ctx, to, p.options.Name)
	if err != nil && fault.AsStop(err) == nil { // A damaged checkpoint is a reason to copy again, and no obstacle.
		return report, err
	}
	hasBegun := err != nil || stored.Found || stored.History.Begun() || stored.History.WasReset() || p.checkNotBegun() != nil
	if !hasBegun {
		return report, errNotBegun
	}
	return report, p.whileStopped(func() error {
		at, plan, err := p.planCopy(ctx, objects.Copier{Target: to, Rules: p.options.Rules, Replaces: true}, nil)
		if err != nil {
			return err
		}
		owned, err := p.readOwnership(ctx, to, stored)
		if err != nil {
			return err
		}
		var tables []ddl.Name
		for _, t := range plan.Tables {
			tables = append(tables, t.Sources...)
		}
		if err := p.checkReplaceable(ctx, to, owned, tables); err != nil {
			return err
		}
		progress := copier.New(p.options.Name, p.options.Rules)
		progress.BeginAgain(plan, p.droppable(owned))
		p.apply.Forget()
		_, err = p.createCopy(ctx, to, p.recopiedStart(stored.History), at, progress)
		return err
	})
}

// recopiedStart returns the start to record for a copy of everything. The config's `start` must still fit it.
func (p *Pipeline) recopiedStart(history checkpoint.History) startRecord {
	start, _, err := decodeHistory(history)
	if err != nil || start.checkUnchanged(p.options.Start) != nil {
		start = quickStartRecord(p.options.Start)
	}
	start.Recopied = true
	start.OverlapEnd = nil
	return start
}

func (p *Pipeline) recopyTables(ctx context.Context, to *target.Server, pattern Pattern) (report RecopyReport, err error) {
	stored, err := checkpoint.Load(ctx, to, p.options.Name)
	if err != nil {
		return report, err
	}
	if !stored.Found {
		return report, errNotBegun
	}
	if stop := p.presentStop(); stop != nil && stop.OfStream {
		return report, errors.New("the pipeline cannot read on in the binlog, so the table would stay missing; remove that cause first, or copy everything again")
	}
	if report.Tables, err = p.tablesToRecopy(ctx, to, pattern); err != nil {
		return report, err
	}
	owned, err := p.readOwnership(ctx, to, stored)
	if err != nil {
		return report, err
	}
	if err := p.checkReplaceable(ctx, to, owned, report.Tables); err != nil {
		return report, err
	}
	// This plan only shows that the tables can be created again. The one that counts is made when the stream has caught up.
	isChosen := func(o ddl.Object) bool { return o.Type == ddl.TableObject && slices.Contains(report.Tables, o.Name) }
	_, replaced, err := p.planCopy(ctx, objects.Copier{Target: to, Rules: p.options.Rules, Replaces: true}, isChosen)
	if err != nil {
		return report, err
	}
	var patterns []Pattern
	for _, table := range report.Tables {
		patterns = append(patterns, Pattern(table))
		place := p.options.Rules.Map(table).To
		if !slices.ContainsFunc(replaced.Tables, func(t objects.Table) bool { return t.To == place }) {
			// The source no longer has the table.
			replaced.Objects = append(replaced.Objects, objects.Object{Object: ddl.Object{Type: ddl.TableObject, Name: place}})
		}
	}
	return report, p.whileStopped(func() error {
		store, err := checkpoint.Claim(ctx, to, p.options.Name)
		if err == nil {
			err = p.claimCopy(ctx, to, store, nil)
		}
		if err != nil {
			return err
		}
		if progress := p.copy.progress.Load(); progress != nil && progress.IsCreating() {
			return errors.New("a copy is still creating its tables; try again when it has, or copy everything again")
		}
		p.ensureProgress().Remember(owned.list(), owned.isComplete)
		return p.orderCopy(ctx, to, store, patterns, replaced)
	})
}

// tablesToRecopy returns the source's tables that a pattern matches by either of their names, and those that must go with them.
func (p *Pipeline) tablesToRecopy(ctx context.Context, to *target.Server, pattern Pattern) ([]ddl.Name, error) {
	onSource, keys, err := p.sourceTables(ctx)
	if err != nil {
		return nil, err
	}
	r := p.options.Rules
	chosen := slices.DeleteFunc(slices.Clone(onSource), func(table ddl.Name) bool {
		m := r.Map(table)
		return m.LeftOut != "" || !pattern.Matches(table) && !pattern.Matches(m.To)
	})
	if len(chosen) == 0 && p.hasStoppedOn(ddl.Name(pattern)) {
		// The source has dropped or renamed the table since. Leaving it out lets the stream get there.
		chosen = r.Origins(ddl.Name(pattern))
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%.200s matches no table on the source that the rules take in", pattern)
	}
	return copier.Together(ctx, to, r, chosen, onSource, keys)
}

// presentStop returns what the pipeline has failed on, or nil.
func (p *Pipeline) presentStop() *fault.Stop {
	ph, _ := p.present()
	return fault.AsStop(ph.err)
}

func (p *Pipeline) hasStoppedOn(table ddl.Name) bool {
	stop := p.presentStop()
	return stop != nil && stop.Table == table.String()
}

// suggestRecopy adds a way out to a Stop at a transaction, and returns err.
func (p *Pipeline) suggestRecopy(err error) error {
	stop := fault.AsStop(err)
	if stop == nil || stop.Transaction == "" || p.options.SafeMode || meetsOwnTable(stop) {
		return err
	}
	if stop.Table != "" {
		stop.Fix += "; or copy the table again with " + p.recopyCommand(stop.Table)
	}
	if held := p.heldTables(); len(held) > 0 {
		stop.Fix = fmt.Sprintf("the pipeline leaves out %.200s until it has caught up and can copy that; if this statement involves it, "+
			"copy everything again with `truelag pipeline recopy %s`; otherwise %s", fmt.Sprint(held), p.options.Name, stop.Fix)
	}
	return err
}

func (p *Pipeline) recopyCommand(table string) string {
	return fmt.Sprintf("`truelag pipeline recopy %s %s`", p.options.Name, table)
}
