package schema

import (
	"context"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Exists reports whether a server has a table or a view. It waits for any DDL on that name, which is in the binlog by the time it returns.
func Exists(ctx context.Context, q server.Querier, name ddl.Name) (bool, error) {
	_, err := server.Query(ctx, q, "SELECT 1 FROM "+name.Quoted()+" LIMIT 0")
	if IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// IsMissing reports whether err says that a table, or its database, does not exist.
func IsMissing(err error) bool {
	return errno.IsMissingTable(server.Errno(err))
}
