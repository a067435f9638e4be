package source

import (
	"context"
	"errors"
	"io"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/position"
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
	return withReader(ctx, options, request, func(reader *binlog.Reader) error { return passAll(reader, options, use) })
}

// scanWholeFile scans from the start of a binlog file until use returns errFound. It also returns the file's Head.
func (p sourceServer) scanWholeFile(ctx context.Context, name string, use func(*binlog.Transaction) error) (head binlog.Head, err error) {
	request := remote.Request{From: position.Position{File: position.File{Name: name}}}
	err = withReader(ctx, p.options, request, func(reader *binlog.Reader) (err error) {
		head, err = reader.Head()
		if err != nil {
			return Named(p.options, err)
		}
		return passAll(reader, p.options, use)
	})
	return head, ignoreFound(err)
}

// withReader calls read with a Reader of a new connection. The Reader leaves out the rows.
func withReader(ctx context.Context, options server.Options, request remote.Request, read func(*binlog.Reader) error) error {
	stream, err := remote.Dial(ctx, options, request)
	if err != nil {
		return Named(options, err)
	}
	defer stream.Close()
	reader := stream.Reader(stream)
	defer reader.Close()
	reader.SkipRows = true
	return read(reader)
}

// passAll calls use with each transaction that the reader has left.
func passAll(reader *binlog.Reader, options server.Options, use func(*binlog.Transaction) error) error {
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
