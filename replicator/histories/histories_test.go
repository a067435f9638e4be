// Package histories_test plays random histories through a pipeline on real servers.
//
// A seed decides a whole history: the servers, the pipeline's options and rules, the statements, and what an operator does.
// Each history must keep two properties:
//
//   - The target equals the source under the rules, or the pipeline has stopped with the target at a true past state.
//     Only a copy that is not whole has no such state.
//   - Whenever wait or verify says yes, a comparison that shares no code with the pipeline agrees.
//
// A pipeline that stopped on everything would keep both. So each stop is put to a native replica, and the run fails if
// too many histories stop where that replica goes on and is right.
package histories_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/lab"
)

var (
	firstSeed   = flag.Uint64("first", 0, "the seed of the first history")
	count       = flag.Uint64("histories", 0, "how many histories to play; 0 plays a few")
	copyPercent = flag.Float64("copies", 20, "the percentage of histories whose pipeline starts with a copy")
	show        = flag.Bool("show", false, "print the statements of each history that stops, as well as of each that fails")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// seedsBySetup returns the seeds to play on each of setups.
func seedsBySetup() map[int][]uint64 {
	total, usedSetups := *count, len(setups)
	switch {
	case total > 0:
	case lab.Full():
		total = 10 * uint64(len(setups))
	default:
		total, usedSetups = 7*uint64(len(setups)), usualSetups
	}
	seeds := map[int][]uint64{}
	for seed := *firstSeed; seed < *firstSeed+total; seed++ {
		index := int(seed % uint64(len(setups)))
		if index < usedSetups {
			seeds[index] = append(seeds[index], seed)
		}
	}
	return seeds
}

func TestRandomHistories(t *testing.T) {
	results := &report{}
	t.Cleanup(func() {
		fmt.Print(results)
		assert.True(t, results.acceptable(), "too many histories stopped where a native replica goes on")
	})
	bySetup := seedsBySetup()
	for index, s := range setups {
		seeds := bySetup[index]
		if len(seeds) == 0 {
			continue
		}
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			servers := newCluster(t, s)
			for _, seed := range seeds {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playSeed(t, servers, seed, results) })
			}
		})
	}
}

func playSeed(t *testing.T, servers *cluster, seed uint64, results *report) {
	servers.t.current = t
	h := newHistory(t, servers, drawPlan(seed, servers.setup))
	defer func() {
		h.close()
		crashLogs := servers.dropCrashed()
		if crashLogs != "" {
			t.Error(crashLogs)
		}
		results.add(outcome{
			seed: seed, acrossFlavors: !servers.sameFlavor(), failed: t.Failed(), stop: h.stop,
			copied: h.copies, leftPartway: h.leftPartway,
		})
		if t.Failed() || *show && h.stop != nil {
			t.Logf("to play it again: make histories FIRST=%d COUNT=1 COPIES=%v\n%s\nthe pipeline's log:\n%s", seed, *copyPercent, &h.script, &h.log)
		}
	}()
	h.play()
}
