package candidates

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// wideTopology has a dead origin, and replicas that have purged some binlog. Half of them have each stopped at another place.
func wideTopology(replicas int) *status.Topology {
	f := origin("0:1-100000").originDies()
	for i := range replicas {
		has := fmt.Sprint("0:1-", 90_000+min(i, replicas/2))
		f.replica(0, has, has, func(s *status.Server, _ *status.Replica) {
			s.UUID = fmt.Sprintf("%08x-1111-0000-0000-000000000000", i)
			s.Purged = reading.Some(set("0:1-1000"))
		})
	}
	return f.Topology
}

func TestOnlyTheBestHoldersAreNamed(t *testing.T) {
	ranking := Rank(wideTopology(40))
	var best []string
	for _, c := range ranking.Candidates[:maxHolders] {
		best = append(best, c.Server)
	}
	assert.Equal(t, best, ranking.Candidates[39].WouldLose.Value.HeldBy)
}

func BenchmarkRank(b *testing.B) {
	for _, replicas := range []int{200, 2000} {
		t := wideTopology(replicas)
		b.Run(fmt.Sprint(replicas), func(b *testing.B) {
			for b.Loop() {
				Rank(t)
			}
		})
	}
}
