package apply

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Commit calls write in one transaction on conn, which fails if another instance has taken the pipeline over,
// or if someone has altered one of the bound tables. The checkpoint stays where it is. The caller must then close conn.
func (s *Stepper) Commit(ctx context.Context, conn *target.Conn, tables []*schema.Definition, write func() error) error {
	store := s.planner.store
	// No DDL runs while the pipeline is held, so that session's lock is free.
	if err := store.RegisterSession(ctx, conn, checkpoint.DDLSlot); err != nil {
		return err
	}
	conn.Queue("BEGIN")
	conn.CheckAtCommit(target.CommitCheck{Full: func(ctx context.Context) error { return s.planner.catalog.Recheck(ctx, conn, tables) }})
	return store.Commit(ctx, conn, store.Position(), write)
}
