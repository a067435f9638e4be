package inspect

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
)

// logged is a transaction as a Reader gives it.
func logged(file string, lastCommitted, sequence int64) *binlog.Transaction {
	return &binlog.Transaction{
		Outcome: binlog.Committed, Start: position.File{Name: file},
		LastCommitted: lastCommitted, SequenceNumber: sequence, Slack: max(0, sequence-lastCommitted-1),
	}
}

func TestSpeedups(t *testing.T) {
	for name, c := range map[string]struct {
		lastCommitted func(sequence int64) int64
		want          []float64
	}{
		"a chain":                  {func(n int64) int64 { return n - 1 }, []float64{1, 1, 1, 1}},
		"groups of eight":          {func(n int64) int64 { return max(min(n-1, 1), (n-1)/8*8) }, []float64{1, 4, 8, 8}},
		"independent":              {func(n int64) int64 { return min(n-1, 1) }, []float64{1, 4, 16, 64}},
		"a window, with no groups": {func(n int64) int64 { return max(min(n-1, 1), n-10) }, []float64{1, 4, 10, 10}},
		"parents in the last file": {func(int64) int64 { return 0 }, []float64{1, 1, 1, 1}},
	} {
		var s schedule
		for n := int64(1); n <= 64_000; n++ {
			s.add(logged("f", c.lastCommitted(n), n), 1)
		}
		clock, got := s.speedups()
		assert.Equal(t, status.LogicalClock, clock, name)
		for i, want := range c.want {
			assert.InDelta(t, want, got[i].Factor, 0.1, "%s, %d workers", name, got[i].Workers)
		}
	}
}

func TestNoClockGivesNoSpeedup(t *testing.T) {
	var s schedule
	s.add(logged("f", 0, 0), 1)
	clock, speedups := s.speedups()
	assert.Equal(t, status.NoClock, clock)
	assert.Empty(t, speedups)
}

// naiveFinish keeps every worker and every commit, and applies the rule as MySQL states it.
func naiveFinish(log []*binlog.Transaction, rows []uint64, workers int) uint64 {
	free := make([]uint64, workers)
	commits := []uint64{0}
	var start uint64
	for i, t := range log {
		waitsFor := commits[:t.LastCommitted+1]
		if t.LastCommitted == 0 {
			waitsFor = commits
		}
		worker := slices.Index(free, slices.Min(free))
		start = max(start, free[worker], slices.Max(waitsFor))
		free[worker] = max(start+commitCost+rows[i], commits[i])
		commits = append(commits, free[worker])
	}
	return slices.Max(commits)
}

func TestScheduleAgreesWithANaiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Uint64Range(0, 500), 150, 150).Draw(t, "rows")
		var s schedule
		var log []*binlog.Transaction
		for i := range rows {
			log = append(log, logged("f", rapid.Int64Range(0, int64(i)).Draw(t, "last_committed"), int64(i+1)))
			s.add(log[i], rows[i])
		}
		_, speedups := s.speedups()
		for _, got := range speedups {
			require.InDelta(t, float64(naiveFinish(log, rows, 1))/float64(naiveFinish(log, rows, got.Workers)), got.Factor, 1e-9)
		}
	})
}

func TestGroups(t *testing.T) {
	var got []Group
	g := Groups{Emit: func(group Group) { got = append(got, group) }}
	for i, lastCommitted := range []int64{0, 1, 1, 3, 1, 200} {
		g.Add(logged("a", lastCommitted, int64(i+1)))
	}
	g.Add(&binlog.Transaction{Outcome: binlog.Idle})
	g.Add(&binlog.Transaction{Outcome: binlog.Continues, Start: position.File{Name: "b"}})
	g.Add(logged("b", 0, 1))
	for _, commit := range [][2]int64{{0, 0}, {0, 0}, {77, 0}, {77, 1}} {
		g.Add(&binlog.Transaction{
			Outcome: binlog.Committed, Start: position.File{Name: "maria"},
			GTID: position.GTID{Stream: position.Domain(0)}, CommitID: uint64(commit[0]), Slack: commit[1],
		})
	}
	g.Flush()
	assert.Equal(t, []Group{
		{"a", 0, 1, 1}, {"a", 1, 3, 4}, {"a", 3, 1, 5}, {"a", 200, 1, 6}, {"b", 0, 1, 7},
		{"maria", 0, 1, 8}, {"maria", 0, 1, 9}, {"maria", 77, 2, 11},
	}, got)
}
