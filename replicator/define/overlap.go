package define

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
)

const fixOverlap = "if the target's data is older than this transaction, turn safe_mode off and reload; otherwise load the target anew, and start from the exact position of its data"

// checkOverlap returns a Stop for DDL that safe mode cannot repeat. Most DDL is either refused the second time, or is
// followed by the rows that mend what it did. But a swap succeeds again, and undoes itself.
// The statement must have the source's names.
func (d *Definer) checkOverlap(ctx context.Context, job Job, s *ddl.Statement) error {
	if d.MayOverlap == nil || s.Kind != ddl.Table || !d.MayOverlap(job.Before) {
		return nil
	}
	stop := func(what string) error {
		return fault.Stopf(fixOverlap, "safe mode cannot tell whether the target already has this statement, which %s", what).On(s.Refs[0].Name)
	}
	var tables, columns renamings
	names := []ddl.Name{s.Refs[0].Name}
	for _, e := range s.Effects() {
		switch e.Action {
		case ddl.MovesRows:
			return stop("moves rows between tables")
		case ddl.Renames:
			tables.add(e.Name.String(), e.To.String())
			names = append(names, e.Name, e.To)
		}
	}
	for _, c := range s.Alteration().Clauses {
		if changesRowMeaning(c) {
			return stop("changes how the earlier rows of the overlap are read")
		}
		if c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn {
			columns.add(strings.ToLower(c.Name), strings.ToLower(c.NewName))
		}
	}
	if tables.reuseName() || columns.reuseName() {
		return stop("gives one table's or column's name to another")
	}
	if len(tables.from)+len(columns.from) == 0 {
		return nil
	}
	// A lone rename is refused the second time, unless later DDL has used its names again.
	later, err := d.Source.ChangesLater(ctx, job.Past, names...)
	if err == nil && later {
		return stop("renames something that later DDL changes again")
	}
	return err
}

// changesRowMeaning reports whether a clause may give a row's bytes another meaning, and leave their layout as it was.
func changesRowMeaning(c ddl.Clause) bool {
	spec := c.Column
	return c.Kind == ddl.ConvertCharset || c.Kind == ddl.ChangeColumn && (spec.Moves() || spec.Charset != "" || spec.Type == "enum" || spec.Type == "set")
}

// renamings are the old and the new names in one statement.
type renamings struct{ from, to []string }

func (r *renamings) add(from, to string) {
	if from != to {
		r.from, r.to = append(r.from, from), append(r.to, to)
	}
}

func (r *renamings) reuseName() bool {
	return slices.ContainsFunc(r.to, func(name string) bool { return slices.Contains(r.from, name) })
}
