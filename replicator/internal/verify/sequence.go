package verify

import (
	"context"
	"database/sql"
	"math/big"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// sequenceState is how far a MariaDB sequence has handed out values, as it is stored and logged.
type sequenceState struct {
	next   big.Int
	cycles int64
}

func readSequence(ctx context.Context, db *sql.DB, name ddl.Name) (*sequenceState, error) {
	var s sequenceState
	var next []byte
	if err := db.QueryRowContext(ctx, "SELECT next_not_cached_value, cycle_count FROM "+name.Quoted()).Scan(&next, &s.cycles); err != nil {
		return nil, err
	}
	return &s, s.next.UnmarshalText(next)
}

// isBetween reports whether a sequence that went from one state to another, upwards or downwards, has passed through s.
func (s *sequenceState) isBetween(first, last *sequenceState) bool {
	if first.cycles != last.cycles {
		return first.cycles <= s.cycles && s.cycles <= last.cycles
	}
	return s.cycles == first.cycles && s.next.Cmp(&first.next)*s.next.Cmp(&last.next) <= 0
}

// compareSequence compares a sequence's state. No snapshot holds it still, so the target's must lie between
// the source's before the pipeline caught up and the source's afterwards.
func (c *comparison) compareSequence(ctx context.Context, to, from ddl.Name) error {
	const attempts = 3
	for range attempts {
		first, err := readSequence(ctx, c.Source, from)
		if err != nil {
			return err
		}
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		reached, err := readSequence(ctx, c.Target.DB, to)
		if err != nil {
			return err
		}
		last, err := readSequence(ctx, c.Source, from)
		if err != nil || reached.isBetween(first, last) {
			return err
		}
	}
	c.reportDifference(Difference{Kind: Sequence, Table: to.String(), Problem: "it has another next value on the target"})
	return nil
}
