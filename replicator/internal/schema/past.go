package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Present is the source's tables as they are now. With the DDL in the backlog, it shows how they were at an earlier position.
type Present struct {
	source Source
	db     server.Querier
	info   server.Info
	// sourceTables has an entry for each name that was looked up. It is nil if the source lists no such table.
	sourceTables map[ddl.Name]*Definition
	at           checkpoint.ResumePosition
	// backlog is the DDL after at. If backlogIsWhole, it has all that was logged before the last of sourceTables was read.
	backlog        []*ddl.Statement
	backlogIsWhole bool
}

// sourceTimeout bounds a query, since the source may have gone silent and another taken its place.
const sourceTimeout = 2 * time.Minute

// ReadPresent reads some of the source's tables, to learn how they were at a position.
func ReadPresent(ctx context.Context, source Source, names []ddl.Name, at checkpoint.ResumePosition) (p *Present, err error) {
	p = &Present{source: source, at: at, sourceTables: map[ddl.Name]*Definition{}}
	if p.db, p.info, err = source.Connect(ctx); err != nil {
		return nil, err
	}
	return p, p.read(ctx, names...)
}

func (p *Present) read(ctx context.Context, names ...ddl.Name) error {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	found, err := Describe(ctx, p.db, names)
	if err != nil {
		return fmt.Errorf("reading the source's tables: %w", err)
	}
	for _, name := range names {
		p.sourceTables[name] = cmp.Or(found[name], found[name.Folded()])
	}
	p.backlogIsWhole = false
	return nil
}

// Table returns one of the tables that ReadPresent was given, or nil if the source lists no such table.
func (p *Present) Table(name ddl.Name) *Definition { return p.sourceTables[name] }

// Ask has read query the source about a table, within the same time limit as ReadPresent, and in the source's letter case.
func Ask[T any](ctx context.Context, p *Present, table ddl.Name, read func(context.Context, server.Querier, ddl.Name) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if p.Table(table) != nil {
		table = p.Table(table).Name
	}
	return read(ctx, p.db, table)
}

// FindLater is like Source.FindLater, and asks the source for the end of its log only once.
func (p *Present) FindLater(ctx context.Context, match func(*ddl.Statement) bool) (bool, error) {
	if p.backlogIsWhole {
		return slices.ContainsFunc(p.backlog, match), nil
	}
	p.backlog = nil
	found, err := p.source.FindLater(ctx, p.at, func(s *ddl.Statement) bool {
		p.backlog = append(p.backlog, s)
		return match(s)
	})
	p.backlogIsWhole = err == nil && !found
	return found, err
}

// pastTable is what became of the columns that a table is supposed to have had.
type pastTable struct {
	// problem says why the table cannot have had them in that order. If it is nil, the rest holds.
	problem error
	columns []pastColumn
}

type pastColumn struct {
	name string
	// had is false for a column that the source's table lacked, such as one that only the target has.
	had bool
	// now is the source's present column, unless it has been dropped or redefined.
	now *Column
}

func (t pastTable) names() (names []string) {
	for _, c := range t.columns {
		if c.had {
			names = append(names, c.name)
		}
	}
	return names
}

// assumedColumns is a list of columns that a table may have had.
type assumedColumns struct {
	names []string
	// compare checks the i-th column against the source's current one. It is called only if no DDL has redefined the column.
	compare func(i int, now *Column) error
	// confirms, if set, says whether an agreement on names leaves no doubt.
	confirms func(pastTable) bool
}

// reconstruct tests the assumption that a table had the named columns, or some of them, in that order. It carries them
// through the backlog's DDL and compares the result with the source's table.
func (p *Present) reconstruct(ctx context.Context, name ddl.Name, g assumedColumns) (pastTable, error) {
	names := []ddl.Name{name}
	for {
		result, unread, err := p.replayBacklog(ctx, newProjection(name, g.names), g)
		if err != nil || unread == (ddl.Name{}) {
			return result, err
		}
		// Its earlier names are read again. If they were read at different times, a rename could hide the table from all of them.
		names = append(names, unread)
		if err := p.read(ctx, names...); err != nil {
			return result, err
		}
	}
}

// replayBacklog applies the backlog's DDL to a list of columns, and compares the list with the source's table.
// It returns a name instead of a result if the table was renamed to one that has not been read.
//
// The source's table was read at some unknown point of the backlog. So it is compared after each statement,
// and the last agreement counts. One that leaves no column over is final.
func (p *Present) replayBacklog(ctx context.Context, table *projection, g assumedColumns) (result pastTable, unread ddl.Name, err error) {
	agreed := false
	compareWithSource := func() (final bool) {
		now, read := p.sourceTables[table.name]
		if !read {
			unread = table.name
			return true
		}
		if now == nil {
			return false
		}
		latest := table.compareWith(now, g.compare)
		if latest.problem == nil || !agreed {
			result = latest
			agreed = latest.problem == nil
		}
		return latest.problem == nil && len(table.columns) == len(now.Columns) && (g.confirms == nil || g.confirms(latest))
	}
	result = table.unchecked()
	if compareWithSource() {
		return result, unread, nil
	}
	_, err = p.FindLater(ctx, func(s *ddl.Statement) bool {
		if !s.Changes(table.name) {
			return false
		}
		table.apply(s)
		if table.dropped {
			// Nothing is left to compare with, and the rows will go with the table.
			result = table.unchecked()
			return true
		}
		return compareWithSource()
	})
	return result, unread, err
}

// Backlog returns all the DDL on tables that the log now holds after the position.
func (p *Present) Backlog(ctx context.Context) ([]*ddl.Statement, error) {
	p.backlogIsWhole = false
	_, err := p.FindLater(ctx, func(*ddl.Statement) bool { return false })
	return p.backlog, err
}

// ReadUnderLatestName reads the source's table that had a name at a position, whatever the backlog has renamed it to.
// It returns nil if there is none, and says whether that is because the backlog drops it.
func ReadUnderLatestName(ctx context.Context, source Source, name ddl.Name, at checkpoint.ResumePosition) (d *Definition, isDropped bool, err error) {
	table := newProjection(name, nil)
	isDropped, err = source.FindLater(ctx, at, func(s *ddl.Statement) bool {
		if s.Changes(table.name) {
			table.apply(s)
		}
		return table.dropped
	})
	if err != nil || isDropped {
		return nil, isDropped, err
	}
	present, err := ReadPresent(ctx, source, []ddl.Name{table.name}, at)
	if err != nil {
		return nil, false, err
	}
	return present.Table(table.name), false, nil
}
