package inventory

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Listed is an object that a server shows in information_schema.
type Listed struct {
	ddl.Object
	// IsSequence marks a table that is one of MariaDB's sequences.
	IsSequence bool
	// Only a trigger has these. Host is its table.
	Host, FiringOrder string
	// Status is an event's, such as ENABLED.
	Status string
	// Collation is a database's default.
	Collation string
}

// listQueries gives the query for each kind of object, and the column that holds its database.
var listQueries = []struct{ query, database string }{
	{`SELECT 'DATABASE' AS type, schema_name AS db, '' AS name, default_collation_name
		FROM information_schema.schemata`, "schema_name"},
	{`SELECT IF(table_type = 'VIEW', 'VIEW', 'TABLE') AS type, table_schema AS db, table_name AS name, table_type
		FROM information_schema.tables`, "table_schema"},
	{`SELECT 'TRIGGER' AS type, trigger_schema AS db, trigger_name AS name, event_object_table, action_order
		FROM information_schema.triggers`, "trigger_schema"},
	{`SELECT routine_type AS type, routine_schema AS db, routine_name AS name
		FROM information_schema.routines`, "routine_schema"},
	{`SELECT 'EVENT' AS type, event_schema AS db, event_name AS name, status
		FROM information_schema.events`, "event_schema"},
}

// ListAll returns the objects that the account can see outside the system schemas. Those of one kind are in the order of their names.
func ListAll(ctx context.Context, q server.Querier) ([]Listed, error) {
	return list(ctx, q, rules.NotSystem)
}

// ListDatabase returns a database, and then all that is in it. It returns nothing if there is no such database.
func ListDatabase(ctx context.Context, q server.Querier, database string) ([]Listed, error) {
	all, err := list(ctx, q, " = _utf8mb4 "+target.Literal(database))
	// Some servers compare these names in any letter case.
	return slices.DeleteFunc(all, func(o Listed) bool { return o.Schema != database }), err
}

// list returns the objects whose database meets the rest of a condition.
func list(ctx context.Context, q server.Querier, condition string) (all []Listed, err error) {
	for _, l := range listQueries {
		rows, err := server.Query(ctx, q, l.query+" WHERE "+l.database+condition+" ORDER BY 2, 3")
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			all = append(all, Listed{
				Object:      ddl.Object{Type: ddl.ObjectType(row.Text("type")), Name: ddl.Name{Schema: row.Text("db"), Table: row.Text("name")}},
				IsSequence:  row.Text("table_type") == "SEQUENCE",
				Host:        row.Text("event_object_table"),
				FiringOrder: row.Text("action_order"),
				Status:      row.Text("status"),
				Collation:   row.Text("default_collation_name"),
			})
		}
	}
	return all, nil
}
