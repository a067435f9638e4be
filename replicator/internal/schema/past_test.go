package schema

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

const swapTables = "RENAME TABLE d.t TO d.spare, d.u TO d.t, d.spare TO d.u"

// swappingSource is a real server that has swapped two tables, and swaps them back just as its backlog is first read.
type swappingSource struct {
	Source
	server  *lab.Server
	backlog []*ddl.Statement
}

func (s *swappingSource) swap() {
	s.server.Exec(swapTables)
	s.backlog = append(s.backlog, ddl.Parse(swapTables, "", ddl.Dialect{}))
}

func (s *swappingSource) Connect(context.Context) (server.Querier, server.Info, error) {
	return s.server.DB, s.server.Info, nil
}

func (s *swappingSource) FindLater(_ context.Context, _ checkpoint.ResumePosition, match func(*ddl.Statement) bool) (bool, error) {
	if len(s.backlog) == 1 {
		s.swap()
	}
	return slices.ContainsFunc(s.backlog, match), nil
}

func TestPastOfATableThatIsRenamedBetweenTwoReads(t *testing.T) {
	source := &swappingSource{server: lab.Start(t, lab.MariaDB)}
	source.server.Exec("CREATE DATABASE d; CREATE TABLE d.t (a INT); CREATE TABLE d.u (a DATE)")
	name := ddl.Name{Schema: "d", Table: "t"}
	before, err := Describe(t.Context(), source.server.DB, []ddl.Name{name})
	require.NoError(t, err)
	source.swap()

	present, err := ReadPresent(t.Context(), source, []ddl.Name{name}, checkpoint.ResumePosition{})
	require.NoError(t, err)
	past, err := present.reconstruct(t.Context(), name, assumedColumns{
		names:   []string{"a"},
		compare: func(i int, now *Column) error { return before[name].Columns[i].compare(now) },
	})
	require.NoError(t, err)
	require.NoError(t, past.problem)
}
