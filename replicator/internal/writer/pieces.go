package writer

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Escapes can double a value's size, and the driver copies a statement once more. So the sql writer sends a very large value
// of a new row ahead of its INSERT, in pieces that user variables hold. The INSERT only joins them.

const (
	minPiecedValue = 4 << 20
	pieceSize      = 256 << 10
)

// pieces holds the very large values of the statement that is being rendered.
type pieces struct {
	// isAllowed says that the statement will go through sqlSession.send, and only stores its values.
	isAllowed bool
	parts     [][]byte
	// largest is the size of the largest value.
	largest int
}

func pieceVariable(i int) string { return fmt.Sprint("@truelag_piece_", i) }

// appendJoined appends an expression for a value. Its result is binary, which a column of any character set takes as its own bytes.
func (p *pieces) appendJoined(dst, value []byte) []byte {
	p.largest = max(p.largest, len(value))
	var variables []string
	for part := range slices.Chunk(value, pieceSize) {
		variables = append(variables, pieceVariable(len(p.parts)))
		p.parts = append(p.parts, part)
	}
	return append(dst, "CONCAT("+strings.Join(variables, ",")+")"...)
}

// sendPieces sets the variables. It returns the statement that frees them on the target.
func (s *sqlSession) sendPieces(ctx context.Context, p pieces) (release string, err error) {
	// CONCAT would give NULL for a result that is larger than a packet.
	if err := s.conn.CheckSize(p.largest); err != nil {
		return "", err
	}
	var assignments []string
	for i, part := range p.parts {
		build := func(script []byte) []byte {
			return appendString(append(script, "SET "+pieceVariable(i)+" = "...), part, "")
		}
		if err := s.conn.Append(ctx, 2*len(part), build); err != nil {
			return "", err
		}
		assignments = append(assignments, pieceVariable(i)+" = NULL")
	}
	return "SET " + strings.Join(assignments, ", "), nil
}
