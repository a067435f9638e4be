package source

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// Overlap bounds the changes that the target of a pipeline in safe mode may already have.
// A target cannot be ahead of its source, so the overlap ends at the latest where the source's binlog ended when Measure was called.
// Any goroutine may use it.
type Overlap struct {
	Source *Source
	end    atomic.Pointer[position.Position]
}

// Measure moves the bound to the present end of the source's binlog.
func (o *Overlap) Measure(ctx context.Context) error {
	db, info, err := o.Source.Connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	end, err := End(ctx, db, info)
	if err != nil {
		return fmt.Errorf("reading the end of the source's binlog: %w", err)
	}
	o.end.Store(&end)
	return nil
}

// Follows reports whether the target may already have the transaction that comes after a place.
func (o *Overlap) Follows(place checkpoint.ResumePosition) bool {
	end := o.end.Load()
	return end == nil || !place.Covers(*end)
}
