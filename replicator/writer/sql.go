package writer

import (
	"context"

	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/target"
)

func newSQL(context.Context, *target.Server) (Writer, error) {
	return nil, fault.Stopf("use a target of the source's flavour, and an account that may run BINLOG", "only the rows writer exists")
}
