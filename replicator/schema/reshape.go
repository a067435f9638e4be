package schema

import (
	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/fault"
)

// Reshape returns a change in the layout of b.Table.
func (b *Binding) Reshape(c *binlog.Change) (*binlog.Change, *fault.Stop) {
	return c, nil
}
