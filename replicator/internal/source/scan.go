package source

import (
	"context"
	"errors"
	"io"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// errFound ends a scan early.
var errFound = errors.New("found")

// Scan implements Feed.
func (s *Source) Scan(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error {
	_, options, err := s.DB()
	if err != nil {
		return err
	}
	return scan(ctx, options, remote.Request{From: from.Position, ByGTID: from.ByGTID}, use)
}

// scan passes on a server's transactions without their rows, up to the present end of its binlog.
func scan(ctx context.Context, options server.Options, request remote.Request, use func(*binlog.Transaction) error) error {
	stream, err := remote.Dial(ctx, options, request)
	if err != nil {
		return Named(options, err)
	}
	defer stream.Close()
	reader := stream.Reader(stream)
	defer reader.Close()
	reader.SkipRows = true
	for {
		t, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return Named(options, err)
		}
		if err := use(t); err != nil {
			return err
		}
	}
}
