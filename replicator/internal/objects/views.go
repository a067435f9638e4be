package objects

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/verify"
)

const function verify.Kind = "function"

// orderViews puts each view after those that it reads, and refuses those that no server could create.
func (p *planner) orderViews(ctx context.Context) error {
	planned := map[verify.Object]*program{}
	var views []*program
	for _, g := range p.programs {
		planned[p.pair.Key(g.Kind, g.Name)] = g
		if g.Kind == verify.View {
			views = append(views, g)
		}
	}
	if len(views) == 0 {
		return nil
	}
	var ordered []*program
	visited := map[*program]bool{}
	var visit func(*program)
	visit = func(view *program) {
		if visited[view] {
			return
		}
		visited[view] = true
		for _, used := range p.usedBy(view, planned) {
			used.isUsed = true
			if used.Kind == verify.View {
				visit(used)
			}
		}
		ordered = append(ordered, view)
	}
	for _, view := range views {
		visit(view)
	}
	copy(p.programs[slices.Index(p.programs, views[0]):], ordered)
	return p.refuseBrokenViews(ctx, views)
}

// usedBy returns the planned views and functions that a view names. It refuses the view if it calls a function that is left out.
func (p *planner) usedBy(view *program, planned map[verify.Object]*program) (used []*program) {
	for _, ref := range view.parse().Refs[1:] {
		other := planned[p.pair.Key(verify.View, ref.Name)]
		if other != nil {
			used = append(used, other)
		}
	}
	for _, name := range calls(view) {
		key := p.pair.Key(function, name)
		switch {
		case planned[key] != nil:
			used = append(used, planned[key])
		case p.OnSource[key] && !p.OnTarget[key]:
			p.refuse("include the function's whole database, or create the function on the target; or exclude the view",
				"%s calls the function %s, which the rules leave out", view, name)
		}
	}
	return used
}

// calls returns the stored functions that a view may call. A server prints their names in quotes.
func calls(view *program) (names []ddl.Name) {
	all := splitWords(view.Text)
	for i, w := range all {
		if w.Kind != ddl.QuotedName || !all.at(i+1).Is("(") {
			continue
		}
		name := ddl.Name{Schema: view.Name.Schema, Table: w.Text}
		if all.at(i - 1).Is(".") {
			name.Schema = all.at(i - 2).Text
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// refuseBrokenViews finds the views whose tables, columns or functions the source has dropped. It shows them with a warning.
func (p *planner) refuseBrokenViews(ctx context.Context, views []*program) error {
	var queries []string
	for _, view := range views {
		queries = append(queries, "SHOW CREATE VIEW "+view.Name.Quoted(), "SHOW WARNINGS")
	}
	conn, err := p.Source.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	answers, err := server.QueryEach(ctx, conn, queries)
	if err != nil {
		return err
	}
	isInvalid := func(warning server.Row) bool { return warning.Uint("code") == errno.InvalidView }
	for i, view := range views {
		if slices.ContainsFunc(answers[2*i+1].Rows, isInvalid) {
			p.refuse("mend or drop it on the source; or exclude it", "%s is broken on the source: a table, a column or a function that it uses is gone", view)
		}
	}
	return nil
}
