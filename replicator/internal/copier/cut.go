package copier

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/chunk"
)

const (
	// A table's first range is small. The next ones grow until they take rangeTime, or have rangeBytes or maxRangeRows.
	rangeTime  = time.Second
	rangeBytes = 32 << 20
	// usualBatchRows is the most rows in a first range.
	usualBatchRows = 5000
	// largeRowBytes is the size from which only one row at a time may be in memory.
	largeRowBytes = 1 << 20
)

// firstRangeRows is lower for a table that has columns which can hold megabytes.
func (c *Copier) firstRangeRows(hasLargeValues bool) int {
	if hasLargeValues {
		return max(c.BatchRows/25, 1)
	}
	return c.BatchRows
}

func (c *Copier) maxRangeRows() int { return 40 * c.firstRangeRows(false) }

// fewRows is the number of rows under which a table is copied in one transaction, with all its indexes.
func (c *Copier) fewRows() uint64 { return 2 * uint64(c.firstRangeRows(false)) }

// part is a range of a table, or all of it, and what is known of its size.
type part struct {
	chunk.Range
	// rows is how many it was cut to have at most.
	rows int
	// largeBytes is what it holds in columns which can hold megabytes.
	largeBytes  uint64
	hasLargeRow bool
}

// takeRange cuts the next range off the first free one. It reports false if there is none.
func (l *loader) takeRange(ctx context.Context, from *reader, j *job) (next part, found bool, err error) {
	j.cutting.Lock()
	defer j.cutting.Unlock()
	var free chunk.Range
	l.Progress.locked(func() {
		free, found = j.state.Ranges.FirstFree()
		next.rows = j.rangeRows
	})
	if !found {
		return next, false, nil
	}
	next.rows = cmp.Or(next.rows, l.firstRangeRows(j.rows.LargeValues() != ""))
	for {
		if next.Range, _, err = j.key.Chunk().First(ctx, from.conn, j.rows.From, free, next.rows); err != nil {
			return next, false, l.explainReadError(err, j)
		}
		next.Last = j.key.Normal(next.Last)
		if next.Last != nil && slices.Equal(next.Last, free.After) {
			next.Range = free // The bound has changed on its way through UTF-8.
		}
		if err := l.measure(ctx, from, j, &next); err != nil {
			return next, false, err
		}
		if next.largeBytes <= 2*rangeBytes || next.rows == 1 {
			break
		}
		next.rows = max(int(uint64(next.rows)*rangeBytes/next.largeBytes), 1)
	}
	l.Progress.locked(func() { j.state.Ranges = j.state.Ranges.Take(next.Range) })
	return next, true, nil
}

// measure finds out how large the values in a part are, if its table can have very large ones.
func (l *loader) measure(ctx context.Context, from *reader, j *job, p *part) error {
	size := j.rows.LargeValues()
	if size == "" {
		return nil
	}
	query := fmt.Sprintf("SELECT MAX(%s) AS largest, SUM(%[1]s) AS total FROM %s WHERE %s", size, j.rows.From, j.key.Chunk().Condition(p.Range))
	rows, err := server.Query(ctx, from.conn, query)
	if err != nil {
		return l.explainReadError(err, j)
	}
	p.largeBytes = rows[0].Uint("total")
	p.hasLargeRow = rows[0].Uint("largest") > largeRowBytes
	return nil
}

// nextRangeRows returns the size for a table's next range, from what its last one took.
func (c *Copier) nextRangeRows(rows, bytes int, took time.Duration) int {
	const maxGrowth = 8
	growth := min(float64(rangeTime)/float64(max(took, 1)), rangeBytes/float64(max(bytes, 1)), maxGrowth)
	return min(max(int(float64(rows)*growth), 1), c.maxRangeRows())
}
