package ddlexec

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// A listing of the source is ahead of the pipeline. So it may show an object that a statement in the backlog has yet to make.

// makes reports whether an effect gives the source an object, or may do so.
func makes(e ddl.Effect, o ddl.Object) bool {
	return e.Action == ddl.Creates && e.Object == o || e.Action == ddl.Renames && e.To == o.Name
}

// isYetToBeCreated reports whether an object is in the inventory only because a later listing was ahead of the statement that makes it.
func (f *facts) isYetToBeCreated(o ddl.Object) bool {
	return f.inventory.WasListedLater(o) && f.findEffect(func(e ddl.Effect) bool { return makes(e, o) })
}

// mayBeYetToBeCreated is the same for a table in the first listing. No earlier listing shows whether the source had it before.
func (f *facts) mayBeYetToBeCreated(o ddl.Object) bool {
	if o.Type != ddl.TableObject || !f.inventory.WasOnlyListedFirst(o) || f.inventory.IsPastFirstListing(f.at) {
		return false
	}
	if !f.findEffect(func(e ddl.Effect) bool { return makes(e, o) }) {
		return false
	}
	// A table keeps its age when it is renamed, so its age then says nothing of the name.
	takesName := func(e ddl.Effect) bool { return e.Action == ddl.Renames && makes(e, o) }
	return f.findEffect(takesName) || !f.isOlderThanStatement(o.Name)
}

// findEffect reports whether this statement or a later one has a matching effect.
func (f *facts) findEffect(match func(ddl.Effect) bool) bool {
	if slices.ContainsFunc(f.effects, match) {
		return true // The look-ahead would miss a routine, an event or a database.
	}
	later, err := f.Source.FindLater(f.ctx, f.at, func(s *ddl.Statement) bool { return slices.ContainsFunc(s.Effects(), match) })
	f.noteError(err)
	return later
}

// isOlderThanStatement reports whether the source's present table was created in an earlier second than the statement began in.
func (f *facts) isOlderThanStatement(table ddl.Name) bool {
	present, err := schema.ReadPresent(f.ctx, f.Source, []ddl.Name{table}, f.at)
	if err != nil {
		f.noteError(err)
		return false
	}
	rows, err := schema.Ask(f.ctx, present, table, func(ctx context.Context, q server.Querier, table ddl.Name) ([]server.Row, error) {
		return server.Query(ctx, q, fmt.Sprintf("SELECT 1 FROM information_schema.tables WHERE %s AND UNIX_TIMESTAMP(create_time) < %d",
			isTable(table), f.logged.Began.Unix()))
	})
	f.noteError(err)
	return len(rows) > 0
}
