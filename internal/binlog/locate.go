package binlog

import (
	"errors"
	"fmt"
	"io"

	"github.com/truelag/truelag/internal/position"
)

// Locate reads a binlog file from its start up to a position. It proves that no transaction spans
// that position, and returns the GTIDs before it.
func (r *Reader) Locate(place position.File) (position.Set, error) {
	seen := position.NewBuilder(position.Set{})
	found := false
	for !found || r.previousGTIDs == nil {
		t, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) || err == nil && t.End.Name != place.Name && !found:
			return position.Set{}, fmt.Errorf("%w: %s is shorter than that", ErrMidTransaction, place.Name)
		case err != nil:
			return position.Set{}, err
		case !found && t.End.Offset > place.Offset && t.Start.Offset != place.Offset:
			return position.Set{}, fmt.Errorf("%w: the one around it begins at %s", ErrMidTransaction, t.Start)
		}
		if !t.GTID.IsZero() && t.End.Offset <= place.Offset {
			seen.Pass(t.GTID)
		}
		if t.Outcome != Continues && t.End.Offset >= place.Offset {
			found = true
		}
	}
	earlier, err := r.PreviousGTIDs()
	later := seen.Set()
	// On MariaDB, a domain's last GTID in this file replaces the earlier one, even if its number is lower.
	stillCounts := func(s position.Stream) bool { return !s.MariaDB || later.Last(s).IsZero() }
	return earlier.Only(stillCounts).Union(later), err
}

// Head is what the first event of a binlog file says.
type Head struct {
	Start   position.File
	Created uint32 // The file was created at this time, in Unix seconds.
}

// Head reads the start of a binlog file.
func (r *Reader) Head() (head Head, err error) {
	r.OnEvent = func(raw []byte, end position.File) error {
		if event(raw).kind() == formatDescriptionEvent {
			head = Head{Start: position.File{Name: end.Name, Offset: uint64(len(Magic))}, Created: event(raw).timestamp()}
		}
		return nil
	}
	for err == nil && head.Start.IsZero() {
		_, err = r.Next()
	}
	return head, err
}

// SkipTo makes the Reader skip everything before a position. That is needed because a server cannot be asked to start past 4 GiB.
func (r *Reader) SkipTo(place position.File) { r.skipTo = place }
