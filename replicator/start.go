package replicator

import (
	"context"
	"database/sql"
	"errors"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/dump"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/source"
)

const fixStart = "set `start:` to the position of the target's data: {dump: FILE}, {gtid: SET} or {file: NAME, position: N}"

// firstPlace works out where a pipeline without a checkpoint begins.
func (p *Pipeline) firstPlace(ctx context.Context) (checkpoint.Place, error) {
	if p.started.Load() {
		return checkpoint.Place{}, fault.Stopf("put its row back in truelag.checkpoint, or make sure that the target's data is at `start:`; then resume",
			"the checkpoint has gone from the target, and beginning again would apply transactions twice")
	}
	start, err := p.options.Start.resolve()
	if err != nil {
		return checkpoint.Place{}, err
	}
	db, options, err := p.source.DB()
	if err != nil {
		return checkpoint.Place{}, err
	}
	place, err := p.locate(ctx, db, options, start)
	return place, source.Named(options, err)
}

// resolve reads the dump, if there is one.
func (s Start) resolve() (Start, error) {
	if s.Dump != "" {
		recorded, err := dump.ReadFile(s.Dump)
		if err != nil {
			return s, &fault.Stop{Cause: err, Fix: fixStart}
		}
		return Start{ByGTID: recorded.HasGTIDs, GTIDs: recorded.GTIDs, File: recorded.File}, nil
	}
	if !s.ByGTID && s.File.IsZero() {
		return s, fault.Stopf(fixStart, "the target has no checkpoint, and truelag never guesses one")
	}
	return s, nil
}

// locate checks a start against the source. A file offset becomes GTIDs if the source has them,
// so that the pipeline can follow a failover.
func (p *Pipeline) locate(ctx context.Context, db *sql.DB, options server.Options, start Start) (place checkpoint.Place, err error) {
	facts, err := p.source.Examine(ctx, db)
	if err != nil {
		return place, err
	}
	place = checkpoint.Place{Flavor: facts.Flavor, ByGTID: facts.HasGTIDs, Server: checkpoint.ServerName(facts.Identity)}
	if start.ByGTID && facts.HasGTIDs {
		place.GTIDs = start.GTIDs
		return place, checkStartGTIDs(ctx, db, facts, start)
	}
	if start.File.IsZero() {
		return place, fault.Stopf(fixStart, "the start is a GTID set, and the source has GTIDs off")
	}
	place.File = start.File
	place.GTIDs, err = binlog.Locate(ctx, options, start.File)
	if errors.Is(err, binlog.ErrMidTransaction) || errors.Is(err, binlog.ErrCorrupt) || server.Errno(err) == fault.CannotSend {
		return place, fault.Stopf(fixStart, "cannot start at %s, which may have been purged: %w", start.File, err)
	}
	return place, source.ExplainDenial(err, facts.Info)
}

// checkStartGTIDs refuses a start that cannot be right, before it becomes a checkpoint that outlasts the config.
func checkStartGTIDs(ctx context.Context, db *sql.DB, facts source.Facts, start Start) error {
	if !start.GTIDs.IsEmpty() && start.GTIDs.IsMariaDB() != (facts.Flavor == server.MariaDB) {
		return fault.Stopf(fixStart, "the start's GTIDs are not in the notation of a %s source", facts.Flavor)
	}
	logged, err := facts.LoggedGTIDs(ctx, db)
	if unknown := start.GTIDs.Minus(logged); err == nil && !unknown.IsEmpty() {
		return fault.Stopf(fixStart, "the start has GTIDs that the source does not: %.300s", unknown)
	}
	return err
}
