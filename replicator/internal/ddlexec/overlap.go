package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

const fixOverlap = "if the target's data is older than this transaction, turn safe_mode off and reload; otherwise load the target anew, and start from the exact position of its data"

// checkOverlap returns a Stop for DDL that safe mode cannot repeat. Most DDL is either refused the second time, or is
// followed by the rows that repair what it did. But a swap succeeds again, and undoes itself.
// The statement must have the source's names.
func (d *Executor) checkOverlap(ctx context.Context, job Job, s *ddl.Statement) error {
	if d.MayOverlap == nil || s.Kind != ddl.Table || !d.MayOverlap(job.Before) {
		return nil
	}
	doubt, renamed := whyNotRepeat(s)
	if doubt == "" && (len(renamed) > 0 || s.Verb == ddl.Drop) {
		// A lone rename is refused the second time, unless later DDL has used its names again.
		// A drop is repaired by the CREATE and the rows that follow it, but not if a rename has filled its name.
		found, err := d.Source.FindLater(ctx, job.AfterTransaction, func(later *ddl.Statement) bool {
			return slices.ContainsFunc(renamed, later.Changes) || s.Verb == ddl.Drop && renamesOnto(later, s)
		})
		if err != nil {
			return err
		}
		if found {
			doubt = "frees or takes a name that later DDL uses again"
		}
	}
	if doubt == "" {
		return nil
	}
	return fault.Stopf(fixOverlap, "safe mode cannot tell whether the target already has this statement, which %s", doubt).On(job.Source)
}

// whyNotRepeat says why a statement must never run twice. If it has no such reason, it lists the tables that a rename in it concerns.
func whyNotRepeat(s *ddl.Statement) (doubt string, renamed []ddl.Name) {
	var tables, columns renamings
	for _, e := range s.Effects() {
		switch e.Action {
		case ddl.MovesRows:
			return "moves rows between tables", nil
		case ddl.Renames:
			tables.add(e.String(), e.To.String())
			renamed = append(renamed, e.Name, e.To)
		}
	}
	for _, c := range s.Alteration().Clauses {
		if changesRowMeaning(c) {
			return "changes how the earlier rows of the overlap are read", nil
		}
		if c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn {
			columns.add(strings.ToLower(c.Name), strings.ToLower(c.NewName))
		}
	}
	if tables.reuseName() || columns.reuseName() {
		return "gives one table's or column's name to another", nil
	}
	if len(columns.from) > 0 {
		renamed = append(renamed, s.Named(ddl.Subject))
	}
	return "", renamed
}

// renamesOnto reports whether a statement gives a table a name that another statement has.
func renamesOnto(s, other *ddl.Statement) bool {
	return slices.ContainsFunc(s.Effects(), func(e ddl.Effect) bool { return e.Action == ddl.Renames && other.Changes(e.To) })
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
		r.from = append(r.from, from)
		r.to = append(r.to, to)
	}
}

func (r *renamings) reuseName() bool {
	return slices.ContainsFunc(r.to, func(name string) bool { return slices.Contains(r.from, name) })
}
