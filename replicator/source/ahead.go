package source

import (
	"context"
	"errors"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/ddl"
)

// Scout reads ahead of a pipeline to find DDL that is still to come. It implements schema.Source.
// It reads no transaction twice, and no further than it must.
type Scout struct {
	*Source
	Feed  Feed
	Parse func(*binlog.Statement) *ddl.Statement

	// Truncates counts TRUNCATE too, which changes no definition.
	Truncates bool

	scanned *checkpoint.Tracker
	// last holds the latest DDL seen on each table or database, in lower case.
	last map[ddl.Name]sighting
}

type sighting struct {
	gtid position.GTID
	end  position.File
}

func (s sighting) isAfter(p checkpoint.Place) bool {
	if p.ByGTID {
		return !p.GTIDs.Has(s.gtid)
	}
	return s.end.Compare(p.File) > 0
}

// ChangesLater reports whether the log holds DDL on any of the tables after a place.
func (s *Scout) ChangesLater(ctx context.Context, after checkpoint.Place, tables ...ddl.Name) (bool, error) {
	found := func() bool {
		for _, table := range tables {
			for _, name := range []ddl.Name{table, {Schema: table.Schema}} {
				if seen, ok := s.last[name.Folded()]; ok && seen.isAfter(after) {
					return true
				}
			}
		}
		return false
	}
	if found() {
		return true, nil
	}
	if s.scanned == nil || !s.scanned.Place().Covers(after.Position) {
		s.scanned, s.last = checkpoint.NewTracker(after), map[ddl.Name]sighting{}
	}
	err := s.Feed.Scan(ctx, s.scanned.Place(), func(t *binlog.Transaction) error {
		if s.scanned.Pass(t); s.note(t) && found() {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// note reports whether t holds DDL that can change a table.
func (s *Scout) note(t *binlog.Transaction) (noted bool) {
	for i := range t.Changes {
		if t.Changes[i].Op != binlog.Query {
			continue
		}
		st := s.Parse(t.Changes[i].Statement)
		changesTable := st.Kind == ddl.Table && (s.Truncates || st.Verb != ddl.Truncate) && st.Verb != ddl.Maintain
		for _, ref := range st.Refs {
			if ref.Role != ddl.Model && (changesTable || st.Kind == ddl.Database && (st.Verb == ddl.Drop || st.Replaces)) {
				s.last[ref.Folded()], noted = sighting{t.GTID, t.End}, true
			}
		}
	}
	return noted
}
