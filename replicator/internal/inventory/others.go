package inventory

import (
	"context"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/target"
)

// StoredTables returns the tables that a pipeline, which may be another one, has recorded for its source.
func StoredTables(ctx context.Context, to *target.Server, pipeline string) (tables []ddl.Name, err error) {
	rows, err := server.Query(ctx, to.DB,
		"SELECT db, name FROM truelag.objects WHERE pipeline = "+target.Literal(pipeline)+" AND type = "+target.Literal(string(ddl.TableObject)))
	if server.Errno(err) == errno.NoTable {
		return nil, nil
	}
	for _, row := range rows {
		tables = append(tables, ddl.Name{Schema: row.Text("db"), Table: row.Text("name")})
	}
	return tables, err
}
