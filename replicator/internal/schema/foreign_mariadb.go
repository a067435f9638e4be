package schema

import (
	"context"
	"regexp"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// foreignKeys reads the source's constraints. MariaDB lists their actions in information_schema only to an account
// that can do more than read, which a source's account often cannot.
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
	return readForeignKeysFromDDL(ctx, p.db)
}

// readForeignKeysFromDDL reads MariaDB's constraints from each child's CREATE statement, for which SELECT is enough.
func readForeignKeysFromDDL(ctx context.Context, q server.Querier) (ForeignKeys, error) {
	rows, err := server.Query(ctx, q, `SELECT DISTINCT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name
		FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema`+rules.NotSystem)
	if err != nil {
		return nil, err
	}
	keys := ForeignKeys{}
	for _, row := range rows {
		k := ForeignKey{
			Child:  NameIn(row),
			Parent: ddl.Name{Schema: row.Text("referenced_table_schema"), Table: row.Text("referenced_table_name")},
		}
		created, err := server.Query(ctx, q, "SHOW CREATE TABLE "+k.Child.Quoted())
		if fault.IsRefusal(err) {
			continue // The table has just been dropped, or the account sees only some of its columns.
		}
		if err != nil {
			return nil, err
		}
		k.readActions(created[0].Text("create table"), row.Text("constraint_name"))
		keys.add(k)
	}
	return keys, nil
}

// constraintEnd matches the end of a constraint's line. Its groups are the parent's columns and the two actions.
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
		k.OnDelete = found[2]
		k.OnUpdate = found[3]
	}
}
