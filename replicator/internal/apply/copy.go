package apply

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Copy is a copy that is not whole, as the planner sees it. Package copier implements it. Only the planner's goroutine calls it.
type Copy interface {
	// HoldsBack returns nil if a transaction may be applied now. Otherwise it returns a channel that closes when that may have changed.
	// IsPlain says that the transaction is whole, and holds only rows.
	HoldsBack(t *binlog.Transaction, isPlain bool) <-chan struct{}
	// Admit sees all rows before they are planned, in order. It replaces each passage's Items with what the target must get.
	Admit(ctx context.Context, passages []copyplan.Passage) error
	// BeforeDDL prepares the target for a statement, which has the source's names. No job is writing.
	BeforeDDL(ctx context.Context, s *ddl.Statement) error
	// AfterDDL returns the statements that must commit with the checkpoint, once a statement has been passed.
	AfterDDL(s *ddl.Statement, effects []ddl.Effect) []string
}

// notHeldByCopy returns the waiting transactions that may go into the next job.
// If a copy holds back the first, it returns a channel to wait on instead.
func (p *planner) notHeldByCopy(waiting []*binlog.Transaction) ([]*binlog.Transaction, <-chan struct{}) {
	if p.copy == nil || len(waiting) == 0 {
		return waiting, nil
	}
	plain := p.batchLength(waiting, p.operator.skipID())
	waiting = waiting[:max(plain, 1)]
	for i, t := range waiting {
		if moved := p.copy.HoldsBack(t, plain > 0); moved != nil {
			return waiting[:i], moved
		}
	}
	return waiting, nil
}

// admitBatch lets a copy rewrite the items of a batch.
func (p *planner) admitBatch(ctx context.Context, b *batchJob) error {
	if p.copy == nil {
		return nil
	}
	passages := make([]copyplan.Passage, len(b.transactions))
	for i, t := range b.transactions {
		passages[i] = copyplan.Passage{First: t, Changes: t.Changes, Items: b.items[b.starts[i]:b.starts[i+1]]}
	}
	if err := p.copy.Admit(ctx, passages); err != nil {
		return err
	}
	b.items = nil
	for i, passage := range passages {
		b.items = append(b.items, passage.Items...)
		b.starts[i+1] = len(b.items)
	}
	return nil
}

// admit lets a copy rewrite the items of one step of a stream.
func (s *streamPlanner) admit(ctx context.Context, passage copyplan.Passage) ([]rowsItem, error) {
	if s.planner.copy == nil {
		return passage.Items, nil
	}
	passage.First = s.job.first
	passages := []copyplan.Passage{passage}
	err := s.planner.copy.Admit(ctx, passages)
	return passages[0].Items, err
}

// undo sends statements that roll back changes of the transaction, and tells a copy of that.
func (s *streamPlanner) undo(ctx context.Context, statements ...string) error {
	if _, err := s.admit(ctx, copyplan.Passage{Undoes: true}); err != nil {
		return err
	}
	return s.sendStatements(ctx, statements...)
}

// tellCopy calls pass, which runs or skips a statement. A copy hears of the statement before and after.
func (s *streamPlanner) tellCopy(ctx context.Context, job ddlexec.Job, pass func(context.Context, ddlexec.Job) (ddlexec.Outcome, error)) (ddlexec.Outcome, error) {
	if s.planner.copy == nil {
		return pass(ctx, job)
	}
	statement, err := s.planner.ddl.ParseLogged(ctx, job.Logged)
	if err == nil {
		err = s.planner.copy.BeforeDDL(ctx, statement)
	}
	if err != nil {
		return ddlexec.Outcome{}, err
	}
	outcome, err := pass(ctx, job)
	if err == nil && outcome.LeftOut != rules.Local { // A temporary table may have the name of one that is being copied.
		s.copyProgress = append(s.copyProgress, s.planner.copy.AfterDDL(statement, outcome.Effects)...)
	}
	return outcome, err
}

// Bind pairs layouts of the source's tables, as they are at the checkpoint, with the target's tables.
// It is for rows that do not come from the binlog.
func (s *Stepper) Bind(ctx context.Context, logs []*binlog.Table) ([]*schema.Binding, error) {
	p := s.planner
	unknown := tableSet{}
	for _, log := range logs {
		unknown[log] = true
	}
	if err := p.router.learn(ctx, unknown, p.tracker); err != nil {
		return nil, err
	}
	bindings := make([]*schema.Binding, len(logs))
	for i, log := range logs {
		bindings[i] = p.catalog.Lookup(log)
	}
	return bindings, nil
}

// EndCopy has the planner go on without its Copy.
func (s *Stepper) EndCopy() { s.planner.copy = nil }
