package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/binlog"
)

func TestAWindowGoesByCommitTimes(t *testing.T) {
	stamped := func(second uint32) binlog.Transaction {
		return binlog.Transaction{Outcome: binlog.Committed, Timestamp: second, Ended: second}
	}
	exact := func(micros int64) binlog.Transaction {
		return binlog.Transaction{Outcome: binlog.Committed, CommitMicros: micros}
	}
	for name, c := range map[string]struct {
		log  []binlog.Transaction
		want []bool
	}{
		"exact times":                        {[]binlog.Transaction{exact(100_499_999), exact(100_500_000), exact(200e6), exact(200e6 + 1)}, []bool{false, true, true, false}},
		"a second that overlaps the window":  {[]binlog.Transaction{stamped(99), stamped(100), stamped(200), stamped(201)}, []bool{false, true, true, false}},
		"a long statement that began before": {[]binlog.Transaction{stamped(150), stamped(20)}, []bool{true, true}},
		"a long statement that ended after":  {[]binlog.Transaction{stamped(250), stamped(150)}, []bool{false, false}},
		"a stamp from the future":            {[]binlog.Transaction{stamped(150), stamped(4e9), stamped(160)}, []bool{true, true, true}},
		"all parts go with the first": {[]binlog.Transaction{
			{Timestamp: 20, Ended: 150}, {Part: 1, Timestamp: 30}, {Part: 2, Timestamp: 150, Outcome: binlog.Committed}, {Outcome: binlog.Idle},
		}, []bool{true, true, true, false}},
	} {
		w := Window{Since: time.UnixMilli(100_500), Until: time.Unix(200, 0)}
		var got []bool
		for _, t := range c.log {
			got = append(got, w.Admits(&t))
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestTheSearchFindsTheLastFileThatWasBegunBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.Int64Range(0, 60).Draw(t, "before")
		var created []uint32
		var want binlog.Head
		for i, gap := range rapid.SliceOfN(rapid.Uint32Range(0, 3), 1, 30).Draw(t, "gaps") {
			created = append(created, 5+gap)
			if i > 0 {
				created[i] = created[i-1] + gap
			}
			if i == 0 || int64(created[i]) < before {
				want.Start.Offset, want.Created = uint64(i), created[i]
			}
		}
		reads := 0
		got, err := searchFiles(len(created), time.Unix(before, 0), func(i int) (head binlog.Head, _ error) {
			reads++
			head.Start.Offset, head.Created = uint64(i), created[i]
			return head, nil
		})
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.LessOrEqual(t, reads, 5)
	})
}
