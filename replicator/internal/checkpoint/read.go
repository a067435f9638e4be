package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// row is a checkpoint as it is stored.
type row struct {
	format         int
	lineage        string
	owner, commits uint64
	place          ResumePosition
	intent         []byte
	settled        position.Set // the GTIDs of the position that are kept in truelag.settled
}

// Read returns a pipeline's checkpoint, and false if it has none.
func Read(ctx context.Context, to *target.Server, pipeline string) (ResumePosition, bool, error) {
	r, found, err := find(ctx, to, pipeline)
	return r.place, found, err
}

// ReadLineage returns the Lineage of a pipeline's checkpoint, or "" if it has none.
func ReadLineage(ctx context.Context, to *target.Server, pipeline string) (string, error) {
	r, _, err := find(ctx, to, pipeline)
	return r.lineage, err
}

func find(ctx context.Context, to *target.Server, pipeline string) (row, bool, error) {
	r, err := read(ctx, to, pipeline)
	if errors.Is(err, sql.ErrNoRows) || isAbsent(err) {
		return row{}, false, nil
	}
	return r, err == nil, explain(to, err)
}

const fixRow = "put the row back as it was; or " + StartOver

func read(ctx context.Context, to *target.Server, pipeline string) (r row, err error) {
	from := " FROM truelag.checkpoint" + wherePipeline(pipeline)
	if err := to.DB.QueryRowContext(ctx, "SELECT format"+from).Scan(&r.format); err != nil {
		return r, err
	}
	// One statement reads all the parts, because the owner may be moving them.
	settledQuery := "(SELECT gtids FROM truelag.settled" + wherePipeline(pipeline) + ")"
	var newer string // It selects what the later formats have added.
	switch r.format {
	case wholeFormat:
		newer = "'', NULL"
	case splitFormat:
		newer = settledQuery + ", NULL"
	case historyFormat, copyingFormat:
		newer = settledQuery + ", fingerprint"
	default:
		return r, fault.Stopf("run the version of truelag that wrote it",
			"the checkpoint has format %d, and this truelag knows none past %d", r.format, copyingFormat)
	}
	var gtids, settled sql.NullString
	var fingerprint []byte
	p := &r.place
	err = to.DB.QueryRowContext(ctx, "SELECT lineage, owner, commits, flavor, gtids, server, file, file_offset, intent, "+newer+from).
		Scan(&r.lineage, &r.owner, &r.commits, &p.Flavor, &gtids, &p.Server, &p.File.Name, &p.File.Offset, &r.intent, &settled, &fingerprint)
	if err != nil && server.Errno(err) != errno.NoTable {
		return r, err
	}
	if !settled.Valid { // A damaged checkpoint must not be taken for a missing one.
		return r, fault.Stopf(fixRow, "the checkpoint, of format %d, has lost its row in truelag.settled", r.format)
	}
	if err := r.parse(gtids, settled.String, fingerprint); err != nil {
		return r, fault.NewStop(err, fixRow)
	}
	return r, nil
}

func (r *row) parse(gtids sql.NullString, settled string, fingerprint []byte) error {
	recent, err := position.ParseSet(gtids.String)
	if err != nil {
		return fmt.Errorf("the GTIDs in truelag.checkpoint cannot be read: %w", err)
	}
	r.settled, err = position.ParseSet(settled)
	if err != nil {
		return fmt.Errorf("the GTIDs in truelag.settled cannot be read: %w", err)
	}
	if err := r.place.Last.UnmarshalText(fingerprint); err != nil {
		return fmt.Errorf("the fingerprint in truelag.checkpoint cannot be read: %w", err)
	}
	r.place.ByGTID = gtids.Valid
	r.place.GTIDs = recent.Union(r.settled)
	return nil
}
