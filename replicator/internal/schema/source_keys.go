package schema

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// foreignKeys reads the source's constraints. MariaDB lists their actions only to an account that can do more than read.
// Any other has to find them in each child's CREATE statement.
func (p *Present) foreignKeys(ctx context.Context) (ForeignKeys, error) {
	if p.info.Flavor != server.MariaDB {
		return ReadForeignKeys(ctx, p.db)
	}
	held, err := grants.Read(ctx, p.db)
	if err != nil {
		return nil, err
	}
	if held.Global("TRIGGER") {
		return ReadForeignKeys(ctx, p.db)
	}
	rows, err := server.Query(ctx, p.db, `SELECT DISTINCT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name
		FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema`+rules.NotSystem)
	if err != nil {
		return nil, err
	}
	keys := ForeignKeys{}
	for _, row := range rows {
		k := ForeignKey{Child: NameIn(row), Parent: ddl.Name{Schema: row.Text("referenced_table_schema"), Table: row.Text("referenced_table_name")}}
		created, err := server.Query(ctx, p.db, "SHOW CREATE TABLE "+k.Child.Quoted())
		if fault.IsRefusal(err) {
			continue // it has just been dropped, or the account sees only some of its columns
		} else if err != nil {
			return nil, err
		}
		k.readActions(created[0].Text("create table"), row.Text("constraint_name"))
		for _, end := range slices.Compact([]ddl.Name{k.Child.Folded(), k.Parent.Folded()}) {
			keys[end] = append(keys[end], k)
		}
	}
	return keys, nil
}

// constraintEnd matches the parent's columns and the actions.
var constraintEnd = regexp.MustCompile("\\((`[^(]*`)\\)(?: ON DELETE (?:(CASCADE|SET NULL)|NO ACTION|RESTRICT))?(?: ON UPDATE (?:(CASCADE|SET NULL)|NO ACTION|RESTRICT))?,?$")

// readActions finds a constraint in its child's CREATE statement.
func (k *ForeignKey) readActions(created, constraint string) {
	_, rest, _ := strings.Cut(created, "\n  CONSTRAINT "+quote.Name(constraint)+" FOREIGN KEY ")
	line, _, _ := strings.Cut(rest, "\n")
	found := constraintEnd.FindStringSubmatch(line)
	if found == nil {
		return
	}
	// A table's reference to itself does nothing once it has lost the index that it refers to.
	index := regexp.MustCompile(`(?m)^  (?:PRIMARY |UNIQUE )?KEY .*\(` + regexp.QuoteMeta(strings.ReplaceAll(found[1], "`, `", "`,`")))
	if k.Child != k.Parent || index.MatchString(created) {
		k.OnDelete, k.OnUpdate = found[2], found[3]
	}
}
