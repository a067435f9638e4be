package remote

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// Locate proves that no transaction spans a position in a server's binlog, and returns the GTIDs before it.
func Locate(ctx context.Context, source server.Options, place position.File) (position.Set, error) {
	return readFile(ctx, source, place.Name, func(r *binlog.Reader) (position.Set, error) { return r.Locate(place) })
}

// ReadHead reads the start of one of a server's binlog files. The name "" means the oldest that it still has.
func ReadHead(ctx context.Context, source server.Options, name string) (binlog.Head, error) {
	return readFile(ctx, source, name, (*binlog.Reader).Head)
}

func readFile[T any](ctx context.Context, source server.Options, name string, read func(*binlog.Reader) (T, error)) (result T, err error) {
	stream, err := Dial(ctx, source, Request{From: position.Position{File: position.File{Name: name}}})
	if err != nil {
		return result, err
	}
	defer stream.Close()
	reader := stream.Reader(stream)
	defer reader.Close()
	return read(reader)
}
