package binlog

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/truelag/truelag/internal/position"
)

// Locate reads a binlog file from its start up to a place. It proves that no transaction spans
// that place, and returns the GTIDs before it.
func (r *Reader) Locate(place position.File) (position.Set, error) {
	seen := position.NewBuilder(position.Set{})
	for found := false; !found || r.earlier == nil; {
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
			seen = Pass(seen, t.GTID)
		}
		found = found || t.Outcome != Continues && t.End.Offset >= place.Offset
	}
	earlier, err := r.Earlier()
	later := seen.Set()
	return earlier.Only(func(s position.Stream) bool { return !s.MariaDB || later.Last(s).IsZero() }).Union(later), err
}

// Head is what the first event of a binlog file says.
type Head struct {
	Start   position.File
	Created uint32 // in Unix seconds
}

// Head reads the start of a binlog file.
func (r *Reader) Head() (head Head, err error) {
	r.OnEvent = func(raw []byte, end position.File) error {
		if event(raw).kind() == replication.FORMAT_DESCRIPTION_EVENT {
			head = Head{Start: position.File{Name: end.Name, Offset: uint64(len(Magic))}, Created: event(raw).timestamp()}
		}
		return nil
	}
	for err == nil && head.Start.IsZero() {
		_, err = r.Next()
	}
	return head, err
}

// SkipTo makes the Reader pass over all before a place. A server cannot be asked to start past 4 GiB.
func (r *Reader) SkipTo(place position.File) { r.skipTo = place }
