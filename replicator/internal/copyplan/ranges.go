package copyplan

import (
	"encoding/json"
	"slices"

	"github.com/truelag/truelag/replicator/internal/chunk"
)

// Ranges divides a table's keys into consecutive pieces, and says which are copied. The zero value has nothing copied.
// It never compares two keys, because only the source knows their order. Its methods return a new value, and keep the old.
type Ranges struct{ pieces []piece }

// piece is the keys after the previous piece, up to and including last. The final piece has no last.
type piece struct {
	last  chunk.Bound
	state pieceState
}

type pieceState uint8

const (
	free pieceState = iota
	// taken is being loaded. It is stored as free.
	taken
	copied
)

// AllCopied is the Ranges of a table that has all its rows.
func AllCopied() Ranges { return Ranges{[]piece{{state: copied}}} }

// IsEmpty reports whether nothing is copied.
func (r Ranges) IsEmpty() bool { return len(r.Copied()) == 0 }

// IsComplete reports whether everything is copied.
func (r Ranges) IsComplete() bool { return len(r.pieces) == 1 && r.pieces[0].state == copied }

// Copied returns the ranges that are copied, in order.
func (r Ranges) Copied() []chunk.Range { return r.inState(copied) }

// FirstFree returns the first range that is neither copied nor taken.
func (r Ranges) FirstFree() (chunk.Range, bool) {
	all := r.inState(free)
	if len(all) == 0 {
		return chunk.Range{}, false
	}
	return all[0], true
}

// Take marks the start of a free range as being loaded.
func (r Ranges) Take(part chunk.Range) Ranges {
	pieces := r.all()
	i := r.indexOf(part)
	if !slices.Equal(pieces[i].last, part.Last) {
		pieces = slices.Insert(pieces, i, piece{last: part.Last})
	}
	pieces[i].state = taken
	return Ranges{pieces}
}

// Finish marks a taken range as copied.
func (r Ranges) Finish(part chunk.Range) Ranges {
	pieces := r.all()
	pieces[r.indexOf(part)].state = copied
	return joined(pieces)
}

// Release makes all that is taken free again.
func (r Ranges) Release() Ranges {
	pieces := r.all()
	for i := range pieces {
		if pieces[i].state == taken {
			pieces[i].state = free
		}
	}
	return joined(pieces)
}

// joined makes one piece of neighbours that are both free or both copied.
func joined(pieces []piece) (r Ranges) {
	for i, p := range pieces {
		joinsNext := i+1 < len(pieces) && p.state != taken && p.state == pieces[i+1].state
		if !joinsNext {
			r.pieces = append(r.pieces, p)
		}
	}
	return r
}

// all returns a copy of the pieces, of which there is at least one.
func (r Ranges) all() []piece {
	if len(r.pieces) == 0 {
		return []piece{{}}
	}
	return slices.Clone(r.pieces)
}

// indexOf returns the piece that begins where part does.
func (r Ranges) indexOf(part chunk.Range) int {
	if part.After == nil {
		return 0
	}
	return 1 + slices.IndexFunc(r.pieces, func(p piece) bool { return slices.Equal(p.last, part.After) })
}

func (r Ranges) inState(state pieceState) (ranges []chunk.Range) {
	var after chunk.Bound
	for _, p := range r.all() {
		if p.state == state {
			ranges = append(ranges, chunk.Range{After: after, Last: p.last})
		}
		after = p.last
	}
	return ranges
}

// storedPiece has its values as bytes, since a binary key is not UTF-8.
type storedPiece struct {
	Last   [][]byte `json:"last,omitempty"`
	Copied bool     `json:"copied"`
}

// MarshalJSON implements json.Marshaler.
func (r Ranges) MarshalJSON() ([]byte, error) {
	var stored []storedPiece
	for _, p := range r.Release().pieces {
		s := storedPiece{Copied: p.state == copied}
		for _, value := range p.last {
			s.Last = append(s.Last, []byte(value))
		}
		stored = append(stored, s)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Ranges) UnmarshalJSON(text []byte) error {
	var stored []storedPiece
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	r.pieces = make([]piece, len(stored))
	for i, s := range stored {
		for _, value := range s.Last {
			r.pieces[i].last = append(r.pieces[i].last, string(value))
		}
		if s.Copied {
			r.pieces[i].state = copied
		}
	}
	return nil
}
