package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/reading"
)

// CopyStalledAfter is how long a copy may make no progress before it counts as stalled.
const CopyStalledAfter reading.Seconds = 300

// Copy is the progress of a copy that is not whole yet. The pipeline reports the counts, and a CopyMeter adds the rest.
type Copy struct {
	reading.Copy

	// Ratio is the share of the rows that has been copied. It stays below 1, because the copy is not whole.
	Ratio         float64                `json:"progress_ratio"`
	RowsPerSecond reading.Maybe[float64] `json:"rows_per_second"`
	// Remaining is the time that the remaining rows will take at that rate. Indexes may take longer.
	Remaining reading.Maybe[reading.Seconds] `json:"remaining_seconds"`
	// Idle is the time since the copy last made progress.
	Idle reading.Seconds `json:"idle_seconds"`
}

// IsStalled reports whether the copy has made no progress for so long that someone should look.
func (c *Copy) IsStalled() bool { return c.Idle >= CopyStalledAfter }

// Percent is Ratio as text. It is rounded down, so that it never reads 100%.
func (c *Copy) Percent() string { return fmt.Sprintf("%d%%", int(100*c.Ratio)) }

// Summary describes the progress in one line: "3 of 8 tables, 1,200 of about 5,000 rows, 400 rows a second, 10s left".
func (c *Copy) Summary() string {
	rows := humanize.Comma(int64(c.Rows))
	if c.Rows < c.EstimatedRows {
		rows += " of about " + humanize.Comma(int64(c.EstimatedRows))
	}
	parts := []string{fmt.Sprintf("%d of %d tables", c.TablesDone, c.Tables), rows + " rows"}
	switch {
	case c.IsStalled():
		parts = append(parts, "no progress for "+c.Idle.String())
	case c.Step != reading.CopyingRows && c.Step != "":
		parts = append(parts, strings.ReplaceAll(string(c.Step), "_", " "))
	case c.RowsPerSecond.Known:
		parts = append(parts, humanize.Comma(int64(c.RowsPerSecond.Value))+" rows a second")
	}
	if c.Remaining.Known {
		left := max(c.Remaining.Value.Duration().Round(time.Second), time.Second)
		parts = append(parts, left.String()+" left")
	}
	return strings.Join(parts, ", ")
}
