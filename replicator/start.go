package replicator

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/dump"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
)

const (
	fixStart = "set `start:` to the position of the target's data: {dump: PATH}, {gtid: SET} or {file: NAME, position: N}; " +
		"or, for an empty target, to {copy: true}"
	fixDump = "take the dump again with --single-transaction and --source-data=2 (--master-data=2 on MariaDB and MySQL 5.7); " +
		"or, if you know the position of its data, give that as `start:`"
)

// locateStart checks a start against the source, and returns its position there.
func (p *Pipeline) locateStart(ctx context.Context, start startRecord) (checkpoint.ResumePosition, error) {
	db, options, err := p.source.DB()
	if err != nil {
		return checkpoint.ResumePosition{}, err
	}
	facts, err := p.source.Examine(ctx, db)
	if err != nil {
		return checkpoint.ResumePosition{}, source.Named(options, err)
	}
	l := locator{Facts: facts, source: p.source, db: db, options: options}
	place := checkpoint.ResumePosition{Flavor: facts.Flavor, ByGTID: facts.HasGTIDs, Server: checkpoint.ServerName(facts.Identity)}
	place.Position, err = l.locate(ctx, start.Given)
	return place, source.Named(options, err)
}

// locator finds positions in the source's binlog.
type locator struct {
	source.Facts
	source  *source.Source
	db      *sql.DB
	options server.Options
}

// locate turns a file offset into GTIDs if the source has them, so that the pipeline can follow a failover.
func (l locator) locate(ctx context.Context, given dump.Position) (position.Position, error) {
	hasGTIDs := given.HasGTIDs && l.HasGTIDs
	switch {
	case hasGTIDs && given.File.IsZero():
		return given.Position, l.checkGTIDsAlone(ctx, given)
	case given.File.IsZero():
		return given.Position, fault.Stopf(fixStart, "the start is a GTID set, and the source has GTIDs off")
	}
	before, err := l.gtidsBefore(ctx, given.File)
	located := position.Position{GTIDs: before, File: given.File}
	switch {
	case !hasGTIDs:
		return located, err
	case fault.AsStop(err) != nil && !given.Loose:
		// The dump is of another server of the same history, where only its GTIDs mean the same.
		return position.Position{GTIDs: given.GTIDs}, l.checkGTIDs(ctx, given.GTIDs)
	case err != nil:
		return located, err
	case before.Equal(given.GTIDs), given.Loose && given.GTIDs.Contains(before):
		return located, nil
	}
	return located, fault.Stopf("if the dump is of another server, give its GTIDs as `start: {gtid: SET}`; if not, take it again",
		"the dump's two positions disagree: it records the GTIDs %.200q, and the source has %.200q before %s", given.GTIDs, before, given.File)
}

func (l locator) gtidsBefore(ctx context.Context, at position.File) (position.Set, error) {
	before, err := remote.Locate(ctx, l.options, at)
	if source.IsUnreadable(err) {
		return before, fault.Stopf(fixStart, "cannot start at %s, which may have been purged: %w", at, err)
	}
	return before, source.ExplainDenial(err, l.Info)
}

// checkGTIDs refuses a start that cannot be right, before it is stored as a checkpoint, where a corrected config would not replace it.
func (l locator) checkGTIDs(ctx context.Context, start position.Set) error {
	if !start.IsEmpty() && start.IsMariaDB() != (l.Flavor == server.MariaDB) {
		return fault.Stopf(fixStart, "the start's GTIDs are not in the notation of a %s source", l.Flavor)
	}
	known, err := source.KnownGTIDs(ctx, l.db, l.Info)
	unknown := start.Minus(known)
	if err == nil && !unknown.IsEmpty() {
		return fault.Stopf(fixStart, "the start has GTIDs that the source does not: %.300s", unknown)
	}
	return err
}

// checkGTIDsAlone checks a start that has no offset. Without --source-data, mysqldump may read the GTIDs and the rows
// at different moments, and its output does not say. They agree for certain only if the source logged nothing meanwhile.
func (l locator) checkGTIDsAlone(ctx context.Context, given dump.Position) error {
	err := l.checkGTIDs(ctx, given.GTIDs)
	if err != nil || given.Written.IsZero() {
		return err
	}
	unsure := fault.Stopf(fixDump, "the dump records GTIDs but no binlog offset, so its position is not known to be that of its data")
	if given.Loose {
		return unsure
	}
	quiet, err := l.source.QuietUntil(ctx, given.GTIDs, given.Written)
	if err == nil && !quiet {
		return unsure
	}
	return err
}
