package source

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// Fingerprint reads the fingerprint of a position that no transaction has brought the pipeline to: its start, or a checkpoint of an older format.
// It is unknown if the source cannot send its binlog from there, which the next connection reports.
func (s *Source) Fingerprint(ctx context.Context, at checkpoint.ResumePosition) (checkpoint.Fingerprint, error) {
	p, err := s.inspectCurrent(ctx)
	if err == nil {
		err = p.checkCanResume(at)
	}
	if err != nil {
		return checkpoint.Fingerprint{}, Named(p.options, err)
	}
	last, err := p.fingerprint(ctx, at)
	if err != nil {
		return checkpoint.Fingerprint{}, Named(p.options, ExplainDenial(ignoreUnreadable(err), p.Info))
	}
	return last, nil
}

func (p sourceServer) fingerprint(ctx context.Context, at checkpoint.ResumePosition) (last checkpoint.Fingerprint, err error) {
	file := at.File.Name
	next := at.File
	if at.ByGTID {
		file, next, err = p.resumePoint(ctx, at.GTIDs)
		if err != nil {
			return last, err
		}
	}
	head, err := p.scanWholeFile(ctx, file, func(t *binlog.Transaction) error {
		switch {
		case t.End.Name != file || !next.IsZero() && t.Start.Compare(next) >= 0:
			return errFound
		case t.Outcome != binlog.Idle && t.Outcome != binlog.Continues && canEnd(at, t.GTID):
			last = checkpoint.FingerprintOf(t)
		}
		return nil
	})
	if err != nil || !last.IsZero() {
		return last, err
	}
	return checkpoint.Fingerprint{LoggedBy: p.ServerID, Start: head.Start, Began: head.Created}, nil
}

// canEnd reports whether a transaction can be the last one before a position.
func canEnd(at checkpoint.ResumePosition, g position.GTID) bool {
	if g.MariaDB {
		return at.GTIDs.Last(g.Stream) == g
	}
	return !at.ByGTID || at.GTIDs.Has(g)
}

// resumePoint returns the file in which the server goes on from a GTID set, and where the first transaction starts that it sends.
// The second result is zero if it has no transaction to send.
func (p sourceServer) resumePoint(ctx context.Context, from position.Set) (file string, next position.File, err error) {
	err = p.scanGTIDs(ctx, from, func(t *binlog.Transaction) error {
		if file == "" {
			file = t.End.Name
		}
		if t.Outcome == binlog.Idle {
			return nil
		}
		next = t.Start
		return errFound
	})
	return file, next, err
}

// inspectCurrent connects to the present source, and reads its Facts.
func (s *Source) inspectCurrent(ctx context.Context) (sourceServer, error) {
	db, options, err := s.DB()
	if err != nil {
		return sourceServer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	facts, err := Inspect(ctx, db)
	return sourceServer{Facts: facts, db: db, options: options}, err
}

// QuietUntil reports whether the source logged no transaction after a GTID set until a time on this host's clock.
func (s *Source) QuietUntil(ctx context.Context, after position.Set, until time.Time) (bool, error) {
	p, err := s.inspectCurrent(ctx)
	if err != nil {
		return false, err
	}
	diff, err := clockDiff(ctx, p.db)
	if err != nil {
		return false, err
	}
	quiet := true
	err = p.scanGTIDs(ctx, after, func(t *binlog.Transaction) error {
		if t.Outcome == binlog.Idle {
			return nil
		}
		quiet = t.Time().Add(diff).After(until)
		return errFound
	})
	return quiet, explain(ctx, err, p.db, p.Info, checkpoint.ResumePosition{Position: position.Position{GTIDs: after}, ByGTID: true})
}
