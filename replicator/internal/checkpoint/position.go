package checkpoint

import (
	"fmt"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// ResumePosition is a point in a source's history from which reading can go on.
type ResumePosition struct {
	position.Position
	Flavor server.Flavor `json:"flavor"`
	ByGTID bool          `json:"by_gtid"`
	// Server is the one in whose binlog File lies. It matters only without GTIDs.
	Server string `json:"server"`
	// Last identifies the last transaction before the position, and so says which history the position is in.
	Last Fingerprint `json:"last,omitzero"`
}

// ServerName is what ResumePosition.Server calls a server.
func ServerName(id reading.Identity) string {
	if id.UUID != "" {
		return id.UUID
	}
	return fmt.Sprint("server_id ", id.ServerID)
}

// Covers reports whether p is at or past another position of the same source.
func (p ResumePosition) Covers(o position.Position) bool {
	if p.ByGTID {
		return p.GTIDs.Contains(o.GTIDs)
	}
	return p.File.Compare(o.File) >= 0
}

func (p ResumePosition) String() string {
	if p.ByGTID {
		return fmt.Sprintf("GTIDs %q", p.GTIDs)
	}
	return p.File.String()
}

// Tracker moves a ResumePosition along, one transaction at a time, without allocating.
type Tracker struct {
	place ResumePosition
	gtids *position.Builder
}

// NewTracker returns a Tracker that stands at p.
func NewTracker(p ResumePosition) *Tracker {
	return &Tracker{place: p, gtids: position.NewBuilder(p.GTIDs)}
}

// Pass moves past t, unless more of it is to come.
func (tr *Tracker) Pass(t *binlog.Transaction) {
	if t.Outcome == binlog.Continues {
		return
	}
	tr.place.File = t.End
	if t.Outcome != binlog.Idle {
		tr.place.Last = FingerprintOf(t)
	}
	if t.GTID.IsZero() || !tr.place.ByGTID {
		return
	}
	tr.gtids.Pass(t.GTID)
}

// Position returns the position after the last whole transaction.
func (tr *Tracker) Position() ResumePosition {
	p := tr.place
	p.GTIDs = tr.gtids.Set()
	return p
}
