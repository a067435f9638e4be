package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// copyOptions are for a new pipeline that copies some databases.
func (p pair) copyOptions(databases ...string) replicator.Options {
	o := p.options()
	o.Start = replicator.Start{Copy: true}
	for _, database := range databases {
		o.Rules.Include = append(o.Rules.Include, replicator.Pattern{Schema: database, Table: "*"})
	}
	return o
}

// numbers is a derived table n whose column i runs from 1 to count, which is a multiple of 1,000.
func numbers(count int) string {
	digits := func(n int) string {
		rows := make([]string, n)
		for i := range rows {
			rows[i] = fmt.Sprint("SELECT ", i, " AS d")
		}
		return "(" + strings.Join(rows, " UNION ALL ") + ")"
	}
	return fmt.Sprintf("(SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d AS i FROM %s a, %[1]s b, %[1]s c, %s e) n", digits(10), digits(count/1000))
}

// copySome runs a pipeline until it has committed some rows of its copy, and stops it. It reports whether the copy is whole by then.
func (p pair) copySome(t *testing.T, o replicator.Options) (isWhole bool) {
	t.Helper()
	r := p.run(t, o)
	var s status.Pipeline
	lab.Wait(t, "some rows to be copied", func() bool {
		s = r.Stats()
		return s.Totals.CopiedRows > 0 || s.State == status.PipelineRunning || s.State == status.PipelineFailed
	})
	require.NotEqual(t, status.PipelineFailed, s.State, s.Error)
	r.stop()
	return p.target.Int("SELECT format FROM truelag.checkpoint WHERE pipeline = ?", o.Name) == 3
}
