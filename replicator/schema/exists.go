package schema

import (
	"context"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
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
	errno := server.Errno(err)
	return errno == fault.NoTable || errno == fault.NoDatabase
}
