package sim

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
)

var (
	histories = flag.Uint64("histories", 200, "how many histories to draw")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	maxShown  = flag.Int64("show", 3, "how many failing histories to print")
)

func TestDrawnHistories(t *testing.T) {
	var next atomic.Uint64
	var failures atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= *histories; n = next.Add(1) {
				seed := *firstSeed + n - 1
				violation := Play(Draw(seed), seed)
				if violation != nil && failures.Add(1) <= *maxShown {
					short := Shrink(Draw(seed), seed, violation.Invariant)
					t.Errorf("seed %d: %v\n%v", seed, Play(short, seed), short)
					if *histories == 1 {
						logHistory(t, short, seed)
					}
				}
			}
		})
	}
	workers.Wait()
	assert.Zero(t, failures.Load(), "of %d histories", *histories)
}

// Each of these histories has shown a fault that is too rare for the first 10,000.
func TestHistoriesThatOnceFailed(t *testing.T) {
	text, err := os.ReadFile("testdata/seeds")
	require.NoError(t, err)
	for word := range strings.FieldsSeq(string(text)) {
		seed, err := strconv.ParseUint(word, 10, 64)
		require.NoError(t, err)
		assert.Nil(t, Play(Draw(seed), seed), "seed %d", seed)
	}
}

// logHistory prints what truelag says at each step. Ask for it with -seed=N -histories=1.
func logHistory(t *testing.T, script Script, seed uint64) {
	m := NewModel(seed)
	m.trace = func(now time.Time, verdicts []lag.ChannelStatus) {
		for _, v := range verdicts {
			t.Logf("%s %s from %s: %s", now.Format("04:05.00"), v.Server, v.Source, describe(&v))
		}
	}
	for _, step := range script {
		t.Log(step)
		if m.Do(step) != nil {
			return
		}
	}
}

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			script, err := Parse(string(text))
			require.NoError(t, err)
			for seed := range uint64(5) {
				if violation := Play(script, seed); violation != nil {
					t.Fatal(violation)
				}
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Draw(1).String() + "expect a state=stalled lag>2 # why\nalways a 1s second lost!=none")
	f.Fuzz(func(t *testing.T, text string) {
		script, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(script.String())
		require.NoError(t, err)
		require.Equal(t, script, again)
	})
}
