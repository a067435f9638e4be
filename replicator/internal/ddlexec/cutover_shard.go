package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
)

const fixUnseenChange = "on the merged table, add or widen by hand the columns that this shard adds or widens, " +
	"and drop a column only once no shard has it; then skip this transaction"

// cutOverShard ends an online schema change of a shard. The ALTER that the tool ran on its copy now counts as the shard's own.
func (d *Executor) cutOverShard(ctx context.Context, job Job, names rules.CutOver) error {
	merged := d.Rules.Map(names.Table).To
	job.Source = names.Table
	job.Shared = true
	job.online = true
	if err := d.doubtShardRows(ctx, job, names); err != nil {
		return err
	}
	alters := d.inventory.Alters(names.Copy)
	if len(alters) != 1 {
		return d.stopAtUnseenChange(ctx, job, merged)
	}
	alters[0].Began = job.Logged.Began
	job.Logged = alters[0]
	job.Statement = Parse(job.Logged, d.Target)
	job.Statement.SetName(0, merged)
	return d.run(ctx, job)
}

// stopAtUnseenChange returns the Stop for a cut-over whose ALTER is not known. It first saves the shards' shapes, as an ALTER
// without clauses does, so that the other shards' rows can still be read once the operator has changed the merged table.
func (d *Executor) stopAtUnseenChange(ctx context.Context, job Job, merged ddl.Name) error {
	job.Statement = ddl.Parse("ALTER TABLE "+merged.Quoted(), "", ddl.Dialect{})
	_, err := d.adaptStatement(ctx, job)
	if err != nil && fault.AsStop(err) == nil {
		return err
	}
	return fault.Stopf(fixUnseenChange,
		"the routes merge it into %s, and an online schema change replaces it with a copy that the pipeline has not seen made by one ALTER", merged).On(job.Source)
}

// checkOnlineChange stops at the clauses that give a tool's copy other rows than they would give the shard itself.
func (m *merger) checkOnlineChange(clauses []ddl.Clause) {
	for _, c := range clauses {
		isDropped := func(other ddl.Clause) bool {
			return other.Kind == ddl.DropColumn && strings.EqualFold(other.Name, c.Name)
		}
		switch {
		case !m.hasRows:
		case c.Kind == ddl.AddIndex && c.Index.Unique, c.Column.Constrained:
			m.stopf("delete from the merged table this shard's rows that the source no longer has; then "+fixShard,
				"an online schema change adds a constraint, so it may have left rows out of its copy")
		case c.Kind == ddl.AddColumn && c.Column.Default != nil && !c.Column.Default.IsConstant():
			m.stopf(fixFill, "an online schema change filled column %s while it copied each row, with values that the pipeline has not applied", c.Name)
		case c.Kind == ddl.RenameColumn:
			m.stopf("compare the column with the source's first, because the target may hold the only copy of its values; then "+fixShard,
				"an online schema change has RENAME COLUMN %s, and such a tool may leave that column's values out of its copy", c.Name)
		case c.Kind == ddl.AddColumn && slices.ContainsFunc(clauses, isDropped):
			m.stopf(fixFill, "an online schema change drops column %s and adds it again, which keeps its values", c.Name)
		}
	}
}
