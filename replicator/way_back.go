package replicator

import (
	"cmp"
	"context"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// WayBack describes a pipeline that brings the target's writes after a cut-over back to the source.
type WayBack struct {
	// Impossible says why there is no such pipeline. The other fields are then empty.
	Impossible string `json:"impossible,omitempty"`

	// SourceName and SourceAddress are those of the server that the ended pipeline read from.
	SourceName    string `json:"source_name"`
	SourceAddress string `json:"source_address"`
	// The way back starts after GTIDs, or else at an offset in a file of the target's binlog.
	GTIDs  string `json:"gtids,omitempty"`
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
	Rules  Rules  `json:"rules"`
	// Filtered says that filters have made some tables differ, so that changes to them may not fit the source.
	Filtered bool `json:"filtered,omitempty"`
}

// planWayBack must be called after the cut-over's last change to the target's tables. That there is no way back is no error.
func (c *cutOver) planWayBack(ctx context.Context, pair verify.Pair) (WayBack, error) {
	// The topology may be in doubt about its origin just now, since that has become read-only. The source knows what it reads from.
	_, from, err := c.source.DB()
	if err != nil {
		return WayBack{}, err
	}
	way := WayBack{SourceName: from.Name, SourceAddress: from.Address, Filtered: len(pair.Rules.Filters) > 0}
	sourceTables, sourceErr := schema.Tables(ctx, pair.Source)
	targetTables, targetErr := schema.Tables(ctx, c.to.DB)
	facts, factsErr := source.Inspect(ctx, c.to.DB)
	err = cmp.Or(sourceErr, c.ofTarget(targetErr), c.ofTarget(factsErr))
	if err != nil {
		return way, err
	}
	if facts.CheckSuitable() != nil {
		return WayBack{Impossible: "the target does not log its changes as rows; that takes log_bin and binlog_format=ROW"}, nil //nolint:nilerr // The cut-over goes on.
	}
	way.Rules, err = pair.Rules.Reverse(sourceTables, targetTables)
	if err != nil {
		return WayBack{Impossible: err.Error()}, nil //nolint:nilerr // The cut-over goes on.
	}
	err = way.setStart(ctx, c.to.DB, facts)
	if fault.IsDenial(err) {
		return WayBack{Impossible: "the target's binlog position cannot be read: " + server.Mask(err)}, nil
	}
	return way, c.ofTarget(err)
}

func (w *WayBack) setStart(ctx context.Context, to server.Querier, facts source.Facts) error {
	if facts.HasGTIDs {
		gtids, err := facts.LoggedGTIDs(ctx, to)
		w.GTIDs = gtids.String()
		return err
	}
	end, err := source.LastFile(ctx, to, facts.Info)
	w.File, w.Offset = end.Name, end.Offset
	return err
}
