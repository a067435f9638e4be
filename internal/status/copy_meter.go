package status

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	// copyRateWindow is the time over which a copy's rate is taken. It spans the pauses between two snapshots.
	copyRateWindow = time.Minute
	// copySampleGap is the least time between two samples that are kept, and the least over which a rate is taken.
	copySampleGap = time.Second
	// maxCopyRatio is the ratio of a copy that has all its rows and is not whole.
	maxCopyRatio = 0.99
	// maxCopyRemaining is the longest time left that is worth showing.
	maxCopyRemaining reading.Seconds = 365 * 24 * 3600
)

// CopyMeter works out the rate of a copy and its time left, from its counts. The zero value is ready for a new copy.
// It is not safe for concurrent use.
type CopyMeter struct {
	samples []copySample // oldest first
	// furthest has the highest of each count so far. Work that is rolled back and done again is no progress.
	furthest   reading.Copy
	progressAt time.Time
}

type copySample struct {
	at   time.Time
	rows uint64
}

// Measure takes the copy's latest counts, and returns its progress.
func (m *CopyMeter) Measure(counts reading.Copy, now time.Time) *Copy {
	m.noteProgress(counts, now)
	c := &Copy{Copy: counts, Ratio: copyRatio(counts), Idle: reading.InSeconds(now.Sub(m.progressAt))}
	if counts.Step != reading.CopyingRows {
		m.samples = nil
		return c
	}
	c.RowsPerSecond = m.rate(counts.Rows, now)
	if c.RowsPerSecond.Value > 0 && counts.Rows < counts.EstimatedRows {
		left := reading.Seconds(float64(counts.EstimatedRows-counts.Rows) / c.RowsPerSecond.Value)
		if left <= maxCopyRemaining {
			c.Remaining = reading.Some(left)
		}
	}
	return c
}

func (m *CopyMeter) noteProgress(counts reading.Copy, now time.Time) {
	isOtherCopy := m.progressAt.IsZero() || counts.Tables != m.furthest.Tables
	if isOtherCopy {
		m.furthest = counts
		m.samples = nil
	}
	hasAdvanced := counts.Rows > m.furthest.Rows || counts.TablesDone > m.furthest.TablesDone
	if isOtherCopy || hasAdvanced || counts.IndexBuilds > 0 {
		m.progressAt = now
	}
	m.furthest.Rows = max(m.furthest.Rows, counts.Rows)
	m.furthest.TablesDone = max(m.furthest.TablesDone, counts.TablesDone)
}

// rate adds a sample, and returns the rows a second since the oldest sample in the window.
func (m *CopyMeter) rate(rows uint64, now time.Time) reading.Maybe[float64] {
	for len(m.samples) > 0 && (now.Sub(m.samples[0].at) > copyRateWindow || m.samples[0].rows > rows) {
		m.samples = m.samples[1:]
	}
	if len(m.samples) == 0 || now.Sub(m.samples[len(m.samples)-1].at) >= copySampleGap {
		m.samples = append(m.samples, copySample{now, rows})
	}
	oldest := m.samples[0]
	span := now.Sub(oldest.at)
	if span < copySampleGap {
		return reading.Maybe[float64]{}
	}
	return reading.Some(float64(rows-oldest.rows) / span.Seconds())
}

func copyRatio(c reading.Copy) float64 {
	switch {
	case c.Step == reading.BuildingIndexes || c.Step == reading.CreatingObjects:
		return maxCopyRatio
	case c.EstimatedRows > 0:
		return min(float64(c.Rows)/float64(c.EstimatedRows), maxCopyRatio)
	case c.Tables > 0:
		return min(float64(c.TablesDone)/float64(c.Tables), maxCopyRatio)
	}
	return 0
}
