package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// partition is one partition, or subpartition, as information_schema shows it.
type partition struct{ name, methods, expression, bounds string }

func readPartitions(ctx context.Context, q server.Querier, table ddl.Name) ([]partition, error) {
	rows, err := server.Query(ctx, q, `SELECT partition_name, partition_method, subpartition_method, partition_expression, partition_description
		FROM information_schema.partitions WHERE partition_name IS NOT NULL AND `+isTable(table))
	bare := strings.NewReplacer("`", "", " ", "")
	var partitions []partition
	for _, row := range rows {
		partitions = append(partitions, partition{
			name:       strings.ToLower(row.Text("partition_name")),
			methods:    row.Text("partition_method") + " " + row.Text("subpartition_method"),
			expression: strings.ToLower(bare.Replace(row.Text("partition_expression"))),
			bounds:     bare.Replace(row.Text("partition_description")),
		})
	}
	return partitions, err
}

// samePartitions reports whether both servers are known to keep each row in the partition of the same name.
// The source is ahead, so only the partitions that it still has can be compared.
func (d *Executor) samePartitions(ctx context.Context, job Job, finder riskFinder) (bool, error) {
	ours, err := readPartitions(ctx, d.Target.DB, finder.table.Name)
	if err != nil || len(ours) == 0 {
		return true, err // Without partitions, the target refuses the statement itself.
	}
	// KEY hashes by the server's own function. SYSTEM_TIME moves on to the next partition by the server's own count of rows.
	if strings.Contains(ours[0].methods, "SYSTEM_TIME") || strings.Contains(ours[0].methods, "KEY") && finder.similarity < sameFormats {
		return false, nil
	}
	name := job.Source
	present, err := schema.ReadPresent(ctx, d.Source, []ddl.Name{name}, d.Store.Position())
	if err != nil {
		return false, err
	}
	theirs, err := schema.Ask(ctx, present, name, readPartitions)
	if err != nil || partitionsAgree(ours, theirs) {
		return true, err
	}
	// A later statement that repartitions the table explains the difference.
	return present.FindLater(ctx, func(s *ddl.Statement) bool { return s.Changes(name) && changesPartitions(s) })
}

func partitionsAgree(ours, theirs []partition) bool {
	byHash := strings.Contains(ours[0].methods, "HASH") || strings.Contains(ours[0].methods, "KEY")
	if len(theirs) > 0 && (theirs[0].methods != ours[0].methods || theirs[0].expression != ours[0].expression) {
		return false
	}
	if len(theirs) > 0 && byHash && ours[0].bounds == "" && len(theirs) != len(ours) {
		return false
	}
	return !slices.ContainsFunc(theirs, func(p partition) bool {
		return slices.ContainsFunc(ours, func(o partition) bool { return o.name == p.name && o.bounds != p.bounds })
	})
}

// changesPartitions reports whether a statement can change how a table's partitions are shown.
func changesPartitions(s *ddl.Statement) bool {
	return s.Verb != ddl.Alter || slices.ContainsFunc(s.Alteration().Clauses, func(c ddl.Clause) bool {
		return c.Kind == ddl.Repartition || c.Kind == ddl.RenameTable || c.Kind == ddl.RenameColumn || c.Kind == ddl.ChangeColumn
	})
}
