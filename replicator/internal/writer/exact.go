package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Exact wraps a writer, so that what the target works out by itself comes out as on the source, or the pipeline stops.
//
// Ordinary rows go straight through. Where an expression may depend on the session, the rows are written under the source's
// settings, and then read back and compared with the binlog. The settings are only a guess, because the binlog seldom has them all.
// The comparison is the proof.
func Exact(w Writer, source Source) Writer { return exactWriter{w, &sourceSessions{source: source}} }

type exactWriter struct {
	Writer
	sessions *sourceSessions
}

func (w exactWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	inner, err := w.Writer.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	return &exactSession{conn: conn, inner: inner, sendsSQL: w.Kind() == SQL, sessions: w.sessions}, nil
}

type exactSession struct {
	conn     *target.Conn
	inner    Session
	sendsSQL bool
	sessions *sourceSessions
	// lastFound are the settings that the last search came up with. The next rows are likely to need the same.
	lastFound *settings
}

// Write passes on stretches of plain runs whole, so that they still travel together.
func (s *exactSession) Write(ctx context.Context, runs []Run) error {
	from := 0
	for i := range runs {
		run := &runs[i]
		if err := checkDefaults(run); err != nil {
			return err
		}
		var write func(*exactSession, context.Context, Run) error
		switch {
		case run.Cause == binlog.ByEither && mayBeReplace(run):
			write = (*exactSession).writeUnlessReplace
		case isPartialSequence(run):
			write = (*exactSession).writeSequence
		case run.Table.NeedsProof():
			write = (*exactSession).writeProved
		default:
			continue
		}
		if err := s.writePlain(ctx, runs[from:i]); err != nil {
			return err
		}
		if err := write(s, ctx, *run); err != nil {
			return err
		}
		from = i + 1
	}
	return s.writePlain(ctx, runs[from:])
}

// mayBeRefused reports whether the target can refuse rows that the source took, only because of the session that writes them.
func (s *exactSession) mayBeRefused(run *Run) bool {
	// A session that is not strict may leave out a column that has no default.
	lacksColumns := run.Op == binlog.Insert && run.After != binlog.AllColumns
	return run.Table.Computes || s.sendsSQL && (lacksColumns || run.Table.Partitioned) || mayBeStale(run)
}

// writePlain writes runs in the connection's own session. Only if the target refuses them does it try the source's.
func (s *exactSession) writePlain(ctx context.Context, runs []Run) error {
	atRisk := false
	for i := range runs {
		atRisk = atRisk || s.mayBeRefused(&runs[i])
	}
	if !atRisk {
		return s.inner.Write(ctx, runs)
	}
	refused, err := withSavepoint(ctx, s.conn, "plain_rows", func() error { return s.inner.Write(ctx, runs) })
	switch {
	case err != nil || refused == nil:
		return err
	case len(runs) > 1:
		for i := range runs {
			if err := s.writePlain(ctx, runs[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	case mayBeStale(&runs[0]) && server.Errno(refused) == errno.MissingRow:
		return s.deleteStale(ctx, runs[0])
	case maySucceedOtherwise(refused, runs[0].Table):
		return s.writeProved(ctx, runs[0])
	}
	return refused
}

// withSavepoint calls write. If the target refuses some of it, all that it wrote is undone, and the transaction can go on.
// After any other error it cannot.
func withSavepoint(ctx context.Context, conn *target.Conn, savepoint string, write func() error) (refused, err error) {
	// The savepoint is sent first, so that it exists whatever write fails on.
	conn.Queue("SAVEPOINT " + savepoint)
	if err := conn.Flush(ctx); err != nil {
		return nil, err
	}
	err = write()
	if !fault.IsRefusal(err) {
		return nil, err
	}
	conn.Discard()
	return err, conn.Exec(ctx, "ROLLBACK TO SAVEPOINT "+savepoint)
}

// maySucceedOtherwise reports whether other settings could get rows past an error.
func maySucceedOtherwise(err error, t *schema.Table) bool {
	switch server.Errno(err) {
	case 0:
		return errors.Is(err, errWarned) || errors.Is(err, errOtherValues)
	case errno.MissingRow, errno.DuplicateKey:
		return t.KeysDependOnSession() || t.NeedsProof() // A guessed sql_mode can turn a date with zeros in a key into another.
	case errno.HasChildren, errno.NoParent:
		return t.NeedsProof()
	}
	return !fault.IsDenial(err)
}

// writeProved writes a run under settings that give the source's values. It halves a run whose rows need different ones.
func (s *exactSession) writeProved(ctx context.Context, run Run) error {
	guess, err := s.sessions.settings(ctx, s.conn.Server, run.Settings)
	if err != nil {
		return err
	}
	if run.Table.ZoneInIndex() {
		if guess.zone, err = s.sessions.indexZone(ctx, s.conn.Server, &run); err != nil {
			return err
		}
	}
	run.Compacted = false
	for rows := range slices.Chunk(run.Rows, rowsPerProof(&run)) {
		run.Rows = rows
		if err := s.searchSettings(ctx, run, guess); err != nil {
			return err
		}
	}
	return nil
}

// ZoneInIndex is why a table cannot be written, and FixZone the way out.
const (
	ZoneInIndex = "one of its indexes holds an expression that depends on the time zone, and the target does not have the source's zone"
	FixZone     = "give the target's host the zone of the source's, or load the time zone tables there if the source uses a named zone"
)

// searchSettings writes a run under the guessed settings, and if the values come out wrong, under others.
func (s *exactSession) searchSettings(ctx context.Context, run Run, guess settings) error {
	first, err := s.writeUnder(ctx, &run, guess)
	if err != nil || !maySucceedOtherwise(first, run.Table) {
		return cmp.Or(err, first)
	}
	if s.sendsSQL && !run.ZeroesNulls && generatedNull(first, &run) {
		// The source took the row by INSERT IGNORE. The proof still compares every column with the binlog.
		run.ZeroesNulls = true
		return s.searchSettings(ctx, run, guess)
	}
	var others []settings
	if s.lastFound != nil {
		others = append(others, *s.lastFound)
	}
	if len(run.Rows) == 1 {
		others = append(others, guess.alternatives()...)
	}
	for _, other := range others {
		if other.zone != guess.zone && run.Table.ZoneInIndex() {
			continue
		}
		refused, err := s.writeUnder(ctx, &run, other)
		if err != nil {
			return err
		}
		if refused == nil {
			s.lastFound = &other
			return nil
		}
	}
	if len(run.Rows) == 1 {
		return first
	}
	for half := range slices.Chunk(run.Rows, (len(run.Rows)+1)/2) {
		run.Rows = half
		if err := s.searchSettings(ctx, run, guess); err != nil {
			return err
		}
	}
	return nil
}

// generatedNull reports whether an insert may have been refused because a generated NOT NULL column came out as NULL.
func generatedNull(refusal error, run *Run) bool {
	forbidsNull := func(c *schema.Column) bool { return c.IsStoredGenerated() && !c.Nullable }
	return server.Errno(refusal) == errno.NullNotAllowed && run.Op == binlog.Insert && slices.ContainsFunc(run.Table.Logged, forbidsNull)
}

// writeUnder writes rows under some settings, and keeps them only if they read back as the source logged them.
func (s *exactSession) writeUnder(ctx context.Context, run *Run, settings settings) (refused, err error) {
	return withSavepoint(ctx, s.conn, "proved_rows", func() error {
		proof, err := prepareProof(ctx, s.conn, run, s.sendsSQL)
		if err != nil {
			return err
		}
		err = s.conn.Imitate(ctx, settings.assignments(), func() error { return s.inner.Write(ctx, []Run{*run}) })
		if err != nil {
			return err
		}
		return proof.check(ctx, s.conn)
	})
}
