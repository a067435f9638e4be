package monitor

import (
	"context"
	"errors"

	"github.com/truelag/truelag/exporter/wait"
	"github.com/truelag/truelag/internal/pool"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// indexNames says how package wait reads each server and pipeline. It does so on connections of its own, so that it delays no sampler.
func (v *poolView) indexNames() map[string]wait.Server {
	index := make(map[string]wait.Server, len(v.samplers)+len(v.pipelines))
	for _, s := range v.samplers {
		index[s.Name] = wait.Server{Life: s.goroutines.ctx, NewConn: s.newWaitConn}
	}
	for _, p := range v.pipelines {
		index[p.config.Name] = wait.Server{Life: p.goroutines.ctx, NewConn: p.newWaitConn}
	}
	return index
}

// serverWaitConn reads a server for waiting clients.
type serverWaitConn struct {
	conn          *server.Conn
	stopInterrupt func() bool
}

func (s *sampler) newWaitConn() wait.Conn {
	conn := server.NewConn(s.Options)
	return serverWaitConn{conn, context.AfterFunc(s.goroutines.ctx, conn.Interrupt)}
}

func (c serverWaitConn) Close() {
	c.stopInterrupt()
	c.conn.Close()
}

func (c serverWaitConn) Read(ctx context.Context, needs wait.Needs) (*pool.Snapshot, error) {
	s, err := c.read(ctx, needs)
	if err != nil {
		return nil, errors.New(server.AsFault(err).Detail())
	}
	return s, nil
}

func (c serverWaitConn) read(ctx context.Context, needs wait.Needs) (*pool.Snapshot, error) {
	if err := c.conn.Connect(ctx); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // As in a poller, Interrupt ends a query at less cost.
	if needs.ClusterEnd {
		if _, _, err := c.conn.GaleraEnd(ctx); err != nil {
			return nil, err
		}
	}
	read := c.conn.Sample
	if needs.Channels {
		read = c.conn.Status
	}
	r, err := read(ctx)
	if err != nil {
		return nil, err
	}
	// The end is read last, so that it includes all that the status shows.
	var end position.File
	if needs.BinlogEnd {
		end, _, err = c.conn.BinlogFile(ctx)
	}
	return pool.ServerSnapshot(r, end), err
}

// pipelineWaitConn reads a pipeline's checkpoint for waiting clients.
type pipelineWaitConn struct{ *replicator.CheckpointReader }

func (p *pipeline) newWaitConn() wait.Conn { return pipelineWaitConn{p.NewCheckpointReader()} }

func (c pipelineWaitConn) Read(ctx context.Context, _ wait.Needs) (*pool.Snapshot, error) {
	channel, err := c.CheckpointReader.Read(ctx)
	if err != nil {
		return nil, err
	}
	return pool.PipelineSnapshot(channel), nil
}
