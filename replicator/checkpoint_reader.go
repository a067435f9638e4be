package replicator

import (
	"context"
	"errors"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/target"
)

// CheckpointReader reads a pipeline's position from its target, many times a second if need be. The position in memory
// would not show that the target has been restored. A CheckpointReader is for one goroutine, and changes nothing.
type CheckpointReader struct {
	pipeline *Pipeline
	to       *target.Server // This is nil while not connected.
}

// NewCheckpointReader returns a reader that has not connected yet.
func (p *Pipeline) NewCheckpointReader() *CheckpointReader { return &CheckpointReader{pipeline: p} }

// Read is Pipeline.Channel with the applied position that the target holds now.
// It fails unless the target's data is the source's as of that position. Its errors hold no row value and no SQL.
func (r *CheckpointReader) Read(ctx context.Context) (reading.Channel, error) {
	p := r.pipeline
	stored, err := r.load(ctx)
	if err != nil {
		// A connection is given up only when it is in doubt, since a new one costs the target several queries.
		if !stored.Found {
			r.Close()
		}
		return reading.Channel{}, p.ofTarget(errors.New(server.Mask(err)))
	}
	if err := p.checkPastOverlap(stored); err != nil {
		return reading.Channel{}, err
	}
	c, ok := p.Channel()
	if !ok {
		return reading.Channel{}, errors.New("it has not started yet")
	}
	at := stored.Position
	if !at.ByGTID && at.Server != checkpoint.ServerName(c.Source) {
		return reading.Channel{}, errors.New("it has not connected to the server whose binlog its checkpoint is in")
	}
	c.Applied = at.Position
	c.HasGTIDs = at.ByGTID
	return c, nil
}

func (r *CheckpointReader) load(ctx context.Context) (stored checkpoint.Stored, err error) {
	if r.to == nil {
		r.to, err = r.pipeline.openTarget(ctx)
		if err != nil {
			return stored, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	stored, err = r.pipeline.readCheckpoint(ctx, r.to)
	if err != nil {
		return stored, err
	}
	return stored, r.pipeline.checkNoDoubts(ctx, r.to)
}

// Close disconnects. The reader can be used again.
func (r *CheckpointReader) Close() {
	if r.to != nil {
		r.to.Close()
		r.to = nil
	}
}
