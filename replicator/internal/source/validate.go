package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// validate proves that the server can be the source from a position on, and records its identity in the Status.
func (s *Source) validate(ctx context.Context, db *sql.DB, options server.Options, from checkpoint.ResumePosition) (sourceServer, error) {
	// Only the short queries have a time limit. The proof may have to read a whole binlog file.
	queryCtx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	facts, err := s.Examine(queryCtx, db)
	p := sourceServer{Facts: facts, db: db, options: options}
	if err == nil {
		err = facts.checkCanResume(from)
	}
	if err == nil && s.Check != nil {
		err = s.Check(queryCtx, db, facts.Info)
	}
	// A MySQL server that lacks some of the GTIDs would send what it has, and say nothing. MariaDB refuses by itself.
	if err == nil && from.ByGTID && facts.Flavor == server.MySQL {
		err = checkNotBehind(queryCtx, db, facts.Info, from)
	}
	if err != nil {
		return p, err
	}
	diff, err := clockDiff(queryCtx, db)
	if err != nil {
		return p, err
	}
	if err := p.prove(ctx, from); err != nil {
		return p, ExplainDenial(err, facts.Info)
	}
	s.update(func(st *Status) {
		st.Identity = facts.Identity
		st.Name = options.Name
		st.ClockDiff = reading.Some(reading.InSeconds(diff))
		st.ClockDiffAtConnect = st.ClockDiff
		s.mark = facts.Mark
	})
	return p, nil
}

// Examine returns a server's Facts, or a Stop if it cannot be this pipeline's source.
func (s *Source) Examine(ctx context.Context, db *sql.DB) (Facts, error) {
	facts, err := Inspect(ctx, db)
	if server.Errno(err) == errno.LoginDenied {
		return facts, fmt.Errorf("%w; check the user and the password", err)
	}
	if err != nil {
		return facts, err
	}
	var isTarget bool
	if err := db.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", s.TargetMark).Scan(&isTarget); err != nil {
		return facts, err
	}
	if isTarget {
		return facts, fault.Stopf("give the pipeline another target or source", "the target is its own source")
	}
	return facts, facts.CheckSuitable()
}

func checkNotBehind(ctx context.Context, db server.Querier, info server.Info, from checkpoint.ResumePosition) error {
	known, err := KnownGTIDs(ctx, db, info)
	missing := from.GTIDs.Minus(known)
	if err == nil && !missing.IsEmpty() {
		return behind(missing)
	}
	return err
}

// behind returns the error for a source that lacks some of what the pipeline has read.
func behind(missing fmt.Stringer) error {
	return &LackError{
		Missing: missing.String(),
		Meaning: "the pipeline already has",
		Fix:     "resume when it has them; if they were lost in a failover or a reset, " + checkpoint.StartOver,
	}
}

// ownerThread is what gtid_owned puts after each GTID.
var ownerThread = regexp.MustCompile(`#\d+`)

// KnownGTIDs returns the transactions that a server has logged or is committing. MySQL sends a transaction before
// it lists it in gtid_executed, and with semi-sync that lasts as long as the wait for an acknowledgement.
func KnownGTIDs(ctx context.Context, q server.Querier, info server.Info) (position.Set, error) {
	var text string
	if info.Flavor == server.MySQL {
		// It is read first, so that a transaction which commits in between is in the second set.
		if err := q.QueryRowContext(ctx, "SELECT @@global.gtid_owned").Scan(&text); err != nil {
			return position.Set{}, err
		}
	}
	owned, err := position.ParseSet(ownerThread.ReplaceAllString(text, ""))
	if err != nil {
		return owned, err
	}
	logged, err := info.LoggedGTIDs(ctx, q)
	return logged.Union(owned), err
}

// ExplainDenial adds the grant to an error in reading the binlog, if that is what it lacks.
func ExplainDenial(err error, info server.Info) error {
	number := server.Errno(err)
	if number == errno.NeedsPrivilege || number == errno.LoginDenied {
		return fmt.Errorf("cannot read the binlog: %w; run: GRANT REPLICATION SLAVE ON *.* TO %s", err, info.Account)
	}
	return err
}

// explain adds the way out to an error in reading the binlog.
func explain(ctx context.Context, err error, db server.Querier, info server.Info, from checkpoint.ResumePosition) error {
	switch {
	case errors.Is(err, binlog.ErrCorrupt), errors.Is(err, binlog.ErrMidTransaction):
		return fault.NewStop(err, "check the file with mysqlbinlog, and resume if it is sound; if not, "+checkpoint.StartOver)
	case server.Errno(err) != errno.CannotSend:
		return ExplainDenial(err, info)
	case isAnonymous(err):
		return anonymousStop(from)
	case strings.Contains(err.Error(), "same server"):
		return fmt.Errorf("%w; give this pipeline a server_id of its own", err)
	}
	if from.ByGTID {
		if err := checkNotBehind(ctx, db, info, from); err != nil {
			return err
		}
	}
	return fault.Stopf("read from a server that still has it; or "+checkpoint.StartOver,
		"the binlog after %.300s has been purged, or cannot be read: %w", from, err)
}

// Try returns the error, if any, that Follow would meet at once.
func (s *Source) Try(ctx context.Context, from checkpoint.ResumePosition) error {
	db, options, err := s.DB()
	if err != nil {
		return err
	}
	p, err := s.validate(ctx, db, options, from)
	if err != nil {
		return err
	}
	// A server may send the first few events before it finds that the rest are gone.
	const maxIdle = 10
	seen := 0
	err = s.Scan(ctx, from, func(t *binlog.Transaction) error {
		seen++
		if t.Outcome != binlog.Idle || seen > maxIdle {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return nil
	}
	return explain(ctx, err, db, p.Info, from)
}
