package replicator_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

var copySeed = flag.Uint64("copy-seed", 0, "the seed of the points at which TestHistoriesCopied begins its copies")

// copyTiming says how far a copy has come when its history goes on.
type copyTiming string

const (
	// atOnce lets the history race with the copy.
	atOnce copyTiming = "at once"
	// partway stops the pipeline after its first rows. The rest of the history is then a backlog for a copy that is not whole.
	partway   copyTiming = "partway"
	whenWhole copyTiming = "when whole"
)

// TestHistoriesCopied plays each script up to a random statement, begins a copy there, and plays the rest.
// That statement may be inside a transaction, or after an XA PREPARE.
func TestHistoriesCopied(t *testing.T) {
	t.Parallel()
	setups := caseSetups()
	const usualHistories = 8
	if !lab.Full() {
		setups = []setup{{from: lab.MySQL57, to: lab.MySQL84, writer: writer.Rows}, {from: lab.MariaDB, to: lab.MariaDB, writer: writer.SQL}}
	}
	for i, s := range setups {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			servers := startPair(t, s.from, s.to, s.flags...)
			scripts := s.histories(t)
			numbers := slices.Sorted(maps.Keys(scripts))
			random := rand.New(rand.NewPCG(*copySeed, uint64(i)))
			random.Shuffle(len(numbers), func(a, b int) { numbers[a], numbers[b] = numbers[b], numbers[a] })
			if !lab.Full() {
				numbers = numbers[:usualHistories]
			}
			for _, number := range numbers {
				c := drawCopiedCase(random, number, scripts[number])
				t.Run(c.String(), func(t *testing.T) { c.play(t, servers, s) })
			}
		})
	}
}

// copiedCase is a history, and how it is copied.
type copiedCase struct {
	number         string
	before, after  []string
	timing         copyTiming
	batch, workers int
}

func drawCopiedCase(random *rand.Rand, number, script string) copiedCase {
	// Each line of a script is a statement or a comment.
	statements := slices.DeleteFunc(strings.Split(strings.TrimSpace(script), "\n"), func(line string) bool { return strings.HasPrefix(line, "--") })
	// Before the first INSERT there would be no row to copy.
	first := slices.IndexFunc(statements, func(statement string) bool { return strings.HasPrefix(statement, "INSERT") })
	cut := first + random.IntN(len(statements)-first+1)
	return copiedCase{
		number: number, before: statements[:cut], after: statements[cut:],
		timing: []copyTiming{atOnce, partway, partway, whenWhole}[random.IntN(4)],
		// With a small batch, a table of a few rows is copied in ranges.
		batch: []int{1, 1, replicator.DefaultBatch}[random.IntN(3)], workers: []int{1, 4}[random.IntN(2)],
	}
}

func (c copiedCase) String() string {
	return fmt.Sprintf("%s after %d statements, going on %s, batch %d, %d workers", c.number, len(c.before), c.timing, c.batch, c.workers)
}

func (c copiedCase) play(t *testing.T, p pair, s setup) {
	database := "c_" + c.number
	session := p.source.Session()
	t.Cleanup(func() {
		session.Close()
		p.source.Exec("DROP DATABASE " + database)
		p.target.Exec("DROP DATABASE IF EXISTS " + database)
	})
	play := func(statements []string) {
		for _, statement := range statements {
			require.NoError(t, session.Try(statement), statement)
		}
	}
	session.Exec("SET NAMES utf8mb4;" + inHostZone)
	play(c.before)

	options := s.options(t, p)
	options.Start = replicator.Start{Copy: true}
	options.Rules.Include = patterns(t, database+".*")
	options.Batch = c.batch
	options.Workers = c.workers
	r := p.run(t, options)
	switch c.timing {
	case partway:
		r.awaitCopiedRows()
		r.stop()
		play(c.after)
		r = p.run(t, options)
	case whenWhole:
		r.await(status.PipelineRunning)
		fallthrough
	default:
		play(c.after)
	}

	_, err := r.Wait(patiently(t))               // It also raises the counters, past rows that came and went in a range before that was copied.
	if err != nil && mustStop[c.number] != nil { // It does so only if the copy has not got past the fault.
		r.fails(mustStop[c.number]...)
		return
	}
	require.NoError(t, err)
	p.same(t, database)
}

// awaitCopiedRows returns as soon as a copy has committed some rows, or has ended without any.
func (r *running) awaitCopiedRows() {
	r.t.Helper()
	lab.WaitClosely(r.t, "some rows to be copied", func() bool {
		s := r.Stats()
		return s.Totals.CopiedRows > 0 || s.State == status.PipelineRunning || s.State == status.PipelineFailed
	})
}
