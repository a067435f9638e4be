package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestACopysProgressFollowsItsCounts(t *testing.T) {
	rows := func(n uint64) reading.Copy {
		return reading.Copy{Step: reading.CopyingRows, Tables: 4, TablesDone: 1, Rows: n, EstimatedRows: 100_000}
	}
	indexes := reading.Copy{Step: reading.BuildingIndexes, Tables: 4, TablesDone: 3, Rows: 120_000, EstimatedRows: 120_000, IndexBuilds: 1}
	var meter CopyMeter
	for _, step := range []struct {
		name             string
		second           int
		counts           reading.Copy
		percent, summary string
	}{
		{"the start", 0, reading.Copy{Step: reading.CreatingTables, Tables: 4}, "0%", "0 of 4 tables, 0 rows, creating tables"},
		{"rows of an earlier run are no rate", 1, rows(40_000), "40%", "1 of 4 tables, 40,000 of about 100,000 rows"},
		{"a rate", 11, rows(50_000), "50%", "1 of 4 tables, 50,000 of about 100,000 rows, 1,000 rows a second, 50s left"},
		{"a rollback", 20, rows(30_000), "30%", "1 of 4 tables, 30,000 of about 100,000 rows"},
		{"standing still has no time left", 30, rows(30_000), "30%", "1 of 4 tables, 30,000 of about 100,000 rows, 0 rows a second"},
		{"the same rows again are no progress", 311, rows(50_000), "50%", "1 of 4 tables, 50,000 of about 100,000 rows, no progress for 5m0s"},
		{"past the estimate", 321, rows(120_000), "99%", "1 of 4 tables, 120,000 rows, 7,000 rows a second"},
		{"an index", 330, indexes, "99%", "3 of 4 tables, 120,000 rows, building indexes"},
		{"a long build is no stall", 9000, indexes, "99%", "3 of 4 tables, 120,000 rows, building indexes"},
	} {
		c := meter.Measure(step.counts, time.Unix(int64(step.second), 0))
		assert.Equal(t, step.percent, c.Percent(), step.name)
		assert.Equal(t, step.summary, c.Summary(), step.name)
	}
}
