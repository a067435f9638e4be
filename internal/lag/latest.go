package lag

import (
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// Latest is what was last read from a member, however long ago that was.
type Latest struct {
	*reading.Reading // It is good until the Tracker's next call, and must not be changed.
	BinlogEnd        position.File
	Purged           reading.Maybe[position.Set]
	Fault            string // This says why the member may lack transactions that its position includes.
}

// Latest returns a member's last readings. It is false if the member has never answered.
func (t *Tracker) Latest(name string) (Latest, bool) {
	n := t.byName[name]
	if n == nil || !n.hasAnswered() {
		return Latest{}, false
	}
	latest := Latest{Reading: &n.Reading, BinlogEnd: n.files.head.file()}
	for _, l := range n.links {
		if latest.Fault == "" && !l.endedByPromotion && !l.placeholder {
			latest.Fault = l.positionFault()
		}
	}
	switch {
	case n.isMariaDB() && !n.oldest.since.IsZero():
		latest.Purged = reading.Some(n.oldest.After)
	case !n.isMariaDB() && n.retention.Known:
		latest.Purged = reading.Some(n.retention.Value.Purged)
	}
	return latest, true
}
