package source

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// DDLLookahead reads ahead of a pipeline to find DDL that is still to come. It implements schema.Source.
// It reads no transaction twice, and no further than it must.
type DDLLookahead struct {
	*Source
	Feed  Feed
	Parse func(*binlog.Statement) *ddl.Statement

	// Truncates counts TRUNCATE too, which changes no definition.
	Truncates bool

	// The scan so far began at from, and has reached scanned.
	from    checkpoint.ResumePosition
	scanned *checkpoint.Tracker
	seen    []loggedDDL // all such DDL that has been scanned, in order
}

// loggedDDL is a statement, and where it is in the log.
type loggedDDL struct {
	*ddl.Statement
	gtid position.GTID
	end  position.File
}

func (s loggedDDL) isAfter(p checkpoint.ResumePosition) bool {
	if p.ByGTID {
		return !p.GTIDs.Has(s.gtid)
	}
	return s.end.Compare(p.File) > 0
}

// ChangesLater reports whether the log holds DDL on any of the tables after a position.
func (s *DDLLookahead) ChangesLater(ctx context.Context, after checkpoint.ResumePosition, tables ...ddl.Name) (bool, error) {
	return s.FindLater(ctx, after, func(st *ddl.Statement) bool { return slices.ContainsFunc(tables, st.Changes) })
}

// FindLater passes match, in order, each statement after a position that can change a table, a view or a trigger.
// It ends when match returns true, and reports whether it did.
func (s *DDLLookahead) FindLater(ctx context.Context, after checkpoint.ResumePosition, match func(*ddl.Statement) bool) (bool, error) {
	// The scan so far is of use only if it began no later than this position, and has reached it.
	if s.scanned == nil || !after.Covers(s.from.Position) || !s.scanned.Position().Covers(after.Position) {
		s.from = after
		s.scanned = checkpoint.NewTracker(after)
		s.seen = nil
	}
	matches := func(seen loggedDDL) bool { return seen.isAfter(after) && match(seen.Statement) }
	if slices.ContainsFunc(s.seen, matches) {
		return true, nil
	}
	err := s.Feed.Scan(ctx, s.scanned.Position(), func(t *binlog.Transaction) error {
		before := len(s.seen)
		s.scanned.Pass(t)
		s.collect(t)
		if slices.ContainsFunc(s.seen[before:], matches) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// collect keeps the statements of t that FindLater passes on.
func (s *DDLLookahead) collect(t *binlog.Transaction) {
	for i := range t.Changes {
		if t.Changes[i].Op != binlog.Query {
			continue
		}
		st := s.Parse(t.Changes[i].Statement)
		changesTable := st.Kind == ddl.Table && (s.Truncates || st.Verb != ddl.Truncate) && st.Verb != ddl.Maintain
		dropsDatabase := st.Kind == ddl.Database && (st.Verb == ddl.Drop || st.Replaces)
		if changesTable || dropsDatabase || st.Kind == ddl.Trigger || st.Kind == ddl.View {
			s.seen = append(s.seen, loggedDDL{st, t.GTID, t.End})
		}
	}
}
