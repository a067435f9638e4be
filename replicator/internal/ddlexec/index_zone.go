package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// checkIndexZone returns a Stop for an ALTER that builds an index on a local time in another zone than later rows will be written in.
func (d *Executor) checkIndexZone(ctx context.Context, job Job) error {
	s := job.Statement
	zone := job.Logged.Session.TimeZone
	if zone == "" || len(s.Alteration().Clauses) == 0 {
		return nil
	}
	table, err := d.describe(ctx, s)
	if err != nil || table == nil || !table.ZoneInIndex() && !addsIndexInZone(table, s) {
		return err
	}
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return err
	}
	return schema.CheckIndexZone(ctx, db, table.Name, zone)
}

// addsIndexInZone reports whether an ALTER may give a table an index whose entries depend on the session's time zone.
func addsIndexInZone(table *schema.Definition, s *ddl.Statement) bool {
	clauses := s.Alteration().Clauses
	// An expression that the statement itself brings is only known to be safe if the statement names no such column.
	namesLocalTime := slices.ContainsFunc(ddl.Tokens(s.Text(), ddl.Dialect{}), func(word ddl.Token) bool {
		return table.Has(word.Text) && table.Column(word.Text).DataType == "timestamp" || table.IsVirtualInZone(word.Text)
	})
	isNewVirtual := func(column string) bool {
		return slices.ContainsFunc(clauses, func(c ddl.Clause) bool {
			return strings.EqualFold(c.NewName, column) && c.Column.Generated != nil && !c.Column.Stored
		})
	}
	for _, c := range clauses {
		for _, column := range c.Index.Columns {
			if table.IsVirtualInZone(column) || namesLocalTime && (column == "" || isNewVirtual(column)) {
				return true
			}
		}
	}
	return false
}
