package verify

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// VerifyDefinitions is Verify without the rows, for a source that runs no DDL and a target that has caught up. It needs no Pipeline.
func (p Pair) VerifyDefinitions(ctx context.Context, report func(Progress)) error {
	c := &comparison{Pair: p, report: report, definitionDiffers: map[Object]bool{}}
	findings, err := p.CompareDefinitions(ctx)
	if err != nil {
		return fmt.Errorf("comparing definitions: %w", err)
	}
	c.reportFindings(findings)
	return nil
}

// RaiseSequences moves each of MariaDB's sequences on the target past all the values that the source may have handed out.
func (p Pair) RaiseSequences(ctx context.Context) error {
	rows, err := server.Query(ctx, p.Source,
		"SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'SEQUENCE' AND table_schema"+rules.NotSystem)
	if err != nil {
		return fmt.Errorf("listing the source's sequences: %w", err)
	}
	for _, row := range rows {
		name := schema.NameIn(row)
		m := p.Rules.Map(name)
		if m.LeftOut != "" {
			continue
		}
		if err := p.raiseSequence(ctx, name, p.Target.Stored(m.To)); err != nil {
			return fmt.Errorf("raising the sequence %s: %w", m.To, err)
		}
	}
	return nil
}

func (p Pair) raiseSequence(ctx context.Context, from, to ddl.Name) error {
	state, err := readSequence(ctx, p.Source, from)
	if err != nil {
		return err
	}
	// SETVAL never moves a sequence back. Its 0 says that the value has not been handed out yet.
	_, err = p.Target.DB.ExecContext(ctx, fmt.Sprintf("DO SETVAL(%s, %s, 0, %d)", to.Quoted(), &state.next, state.cycles))
	return err
}

// Advice is something that a cut-over leaves to the operator.
type Advice struct {
	Text string `json:"text"`
	// Statements are to be run on the target.
	Statements []string `json:"statements,omitempty"`
}

// AdviseOnCutOver says what the target still needs before it does all that the source did, and how the source could yet be written to.
func (p Pair) AdviseOnCutOver(ctx context.Context) ([]Advice, error) {
	onSource, sourceErr := server.Variables(ctx, p.Source, "super_read_only", "event_scheduler", "wsrep_on", "group_replication_group_name")
	onTarget, targetErr := server.Variables(ctx, p.Target.DB, "read_only", "event_scheduler")
	enable, running, eventsErr := p.eventsToEnable(ctx)
	untransactional, tablesErr := p.tablesWithoutTransactions(ctx)
	if err := cmp.Or(sourceErr, targetErr, eventsErr, tablesErr); err != nil {
		return nil, err
	}
	channels, _ := server.Query(ctx, p.Source, p.SourceInfo.ReplicaStatusSQL()) // The account may lack the grant.

	var all []Advice
	adviseIf := func(condition bool, text string, statements ...string) {
		if condition {
			all = append(all, Advice{Text: text, Statements: statements})
		}
	}
	adviseIf(onSource["super_read_only"] != "ON", "administrators can still write on the source, and the target will not get that")
	adviseIf(onSource["wsrep_on"] == "ON" || onSource["group_replication_group_name"] != "",
		"the source is a member of a cluster; make sure that no other member takes writes")
	adviseIf(len(channels) > 0, "the source has a source of its own; the target will not get what only that server has")
	adviseIf(running > 0 && onSource["event_scheduler"] == "ON", "the source still runs its events; run SET GLOBAL event_scheduler = OFF there")
	adviseIf(len(enable) > 0, "events that ran on the source are disabled on the target; enable them there:", enable...)
	adviseIf(running > 0 && onTarget["event_scheduler"] != "ON", "the target runs no events; put event_scheduler=ON in its option file, and run there:",
		"SET GLOBAL event_scheduler = ON")
	adviseIf(onTarget["read_only"] == "ON", "the target is read-only; before the application can write, run there:", "SET GLOBAL read_only = OFF")
	adviseIf(len(untransactional) > 0, "a way back can write only to transactional tables on the source; before you start one, convert these to InnoDB there: "+
		strings.Join(untransactional, ", "))
	return all, nil
}

// tablesWithoutTransactions lists such tables among those that the source replicates.
func (p Pair) tablesWithoutTransactions(ctx context.Context) (names []string, err error) {
	rows, err := server.Query(ctx, p.Source, "SELECT table_schema, table_name FROM information_schema.tables JOIN information_schema.engines USING (engine)"+
		" WHERE transactions = 'NO' AND table_schema"+rules.NotSystem)
	for _, row := range rows {
		if name := schema.NameIn(row); p.Rules.Map(name).LeftOut == "" {
			names = append(names, name.String())
		}
	}
	return names, err
}

// eventsToEnable returns a statement for each event that is enabled on the source only, and counts all that are enabled there.
func (p Pair) eventsToEnable(ctx context.Context) (statements []string, running int, err error) {
	o, err := p.openObjects(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer o.close()
	sources, sourceErr := o.source.list(ctx)
	targets, targetErr := o.target.list(ctx)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return nil, 0, err
	}
	matches, _ := o.matchUp(sources, targets)
	for _, m := range matches {
		if m.key.Kind != Event || m.target == nil || len(m.sources) == 0 || m.sources[0].status != "ENABLED" {
			continue
		}
		running++
		if m.target.status == "ENABLED" {
			continue
		}
		if err := o.target.showCreate(ctx, []*entry{m.target}); err != nil {
			return nil, 0, err
		}
		statements = append(statements, alterEvent(m.target, "ENABLE"))
	}
	return statements, running, nil
}
