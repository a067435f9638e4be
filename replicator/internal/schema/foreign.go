package schema

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// ForeignKey is one constraint. An action is empty where it changes no row.
type ForeignKey struct {
	Child, Parent      ddl.Name
	OnDelete, OnUpdate string
}

// Cascades reports whether a change to the parent can change the child.
func (k ForeignKey) Cascades() bool { return k.OnDelete != "" || k.OnUpdate != "" }

// ForeignKeys are all of a server's constraints, listed under each of their ends in lower case.
type ForeignKeys map[ddl.Name][]ForeignKey

// ReadForeignKeys reads the constraints that the account can see.
func ReadForeignKeys(ctx context.Context, q server.Querier) (ForeignKeys, error) {
	rows, err := server.Query(ctx, q, `SELECT constraint_schema, table_name, unique_constraint_schema, referenced_table_name,
		IFNULL(unique_constraint_name, '') = '' /*!80000 AND FALSE */ AS lacks_index, delete_rule, update_rule
		FROM information_schema.referential_constraints WHERE constraint_schema`+rules.NotSystem)
	if err != nil {
		return nil, err
	}
	keys := ForeignKeys{}
	for _, row := range rows {
		k := ForeignKey{
			Child:    ddl.Name{Schema: row.Text("constraint_schema"), Table: row.Text("table_name")},
			Parent:   ddl.Name{Schema: row.Text("unique_constraint_schema"), Table: row.Text("referenced_table_name")},
			OnDelete: cascadingAction(row.Text("delete_rule")),
			OnUpdate: cascadingAction(row.Text("update_rule")),
		}
		// MariaDB hides the parent's name here from an account whose only global right on tables is SELECT,
		// even if it has all rights on the parent's database.
		if k.Parent.Table == "" {
			return readForeignKeysFromDDL(ctx, q)
		}
		// A table can lose the index that it refers to itself by. The constraint then does nothing,
		// and MariaDB lists it or not by when it last opened the table.
		// MySQL 8 does not let that happen, and names no index that is not unique.
		if k.Child == k.Parent && row.On("lacks_index") {
			k.OnDelete = ""
			k.OnUpdate = ""
		}
		keys.add(k)
	}
	return keys, nil
}

// cascadingAction returns a constraint's rule, or "" if the rule changes no row.
func cascadingAction(rule string) string {
	if rule == "RESTRICT" || rule == "NO ACTION" {
		return ""
	}
	return rule
}

// add lists a constraint under its child and under its parent.
func (keys ForeignKeys) add(k ForeignKey) {
	for _, end := range slices.Compact([]ddl.Name{k.Child.Folded(), k.Parent.Folded()}) {
		keys[end] = append(keys[end], k)
	}
}

// linkedTables returns a table and all the tables that foreign keys link to it, directly or through others.
func (keys ForeignKeys) linkedTables(name ddl.Name) []ddl.Name {
	members := []ddl.Name{name.Folded()}
	seen := map[ddl.Name]bool{name.Folded(): true}
	for i := 0; i < len(members); i++ {
		for _, k := range keys[members[i]] {
			for _, end := range []ddl.Name{k.Child.Folded(), k.Parent.Folded()} {
				if !seen[end] {
					members = append(members, end)
					seen[end] = true
				}
			}
		}
	}
	return members
}

// CheckRules refuses rules that treat the parent and the child of a cascade differently.
func (keys ForeignKeys) CheckRules(r rules.Rules) error {
	for name := range keys {
		if err := keys.checkRules(r, name); err != nil {
			return err
		}
	}
	return nil
}

func (keys ForeignKeys) checkRules(r rules.Rules, name ddl.Name) error {
	for _, k := range keys[name.Folded()] {
		if !k.Cascades() {
			continue
		}
		if err := r.CheckCascade(k.Parent, k.Child, k.OnDelete != "", k.OnUpdate != ""); err != nil {
			return err
		}
	}
	return nil
}

// cascadesFrom returns the cascades that start at a table, with the names that r gives them, in lower case.
func (keys ForeignKeys) cascadesFrom(parent ddl.Name, r rules.Rules) (cascades []ForeignKey) {
	for _, k := range keys[parent.Folded()] {
		if k.Cascades() && k.From(parent) {
			k.Child = r.Map(k.Child).To.Folded()
			k.Parent = r.Map(k.Parent).To.Folded()
			cascades = append(cascades, k)
		}
	}
	return cascades
}

// From reports whether a table is the constraint's parent.
func (k ForeignKey) From(parent ddl.Name) bool { return k.Parent.Folded() == parent.Folded() }

// CascadesTwice reports whether a delete from a table can set off a cascade that sets off another.
func (keys ForeignKeys) CascadesTwice(parent ddl.Name) bool {
	for _, first := range keys[parent.Folded()] {
		if !first.From(parent) {
			continue
		}
		for _, second := range keys[first.Child.Folded()] {
			deletesAgain := first.OnDelete == "CASCADE" && second.OnDelete != ""
			updatesAgain := first.OnDelete == "SET NULL" && second.OnUpdate != ""
			if second.From(first.Child) && (deletesAgain || updatesAgain) {
				return true
			}
		}
	}
	return false
}

// Reference is a column of a constraint's child, and the column of its parent that it refers to.
type Reference struct{ Child, Parent string }

// ReadReferences lists the columns of all the constraints between k's two tables, by constraint.
func (k ForeignKey) ReadReferences(ctx context.Context, q server.Querier) (map[string][]Reference, error) {
	rows, err := q.QueryContext(ctx, `SELECT constraint_name, column_name, referenced_column_name FROM information_schema.key_column_usage
		WHERE table_schema = ? AND table_name = ? AND referenced_table_schema = ? AND referenced_table_name = ?`,
		k.Child.Schema, k.Child.Table, k.Parent.Schema, k.Parent.Table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	references := map[string][]Reference{}
	for rows.Next() {
		var constraint string
		var r Reference
		if err := rows.Scan(&constraint, &r.Child, &r.Parent); err != nil {
			return nil, err
		}
		references[constraint] = append(references[constraint], r)
	}
	return references, rows.Err()
}
