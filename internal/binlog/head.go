package binlog

import (
	"context"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// Head is what the first event of a binlog file says.
type Head struct {
	Start   position.File
	Created uint32 // in Unix seconds
}

// ReadHead reads the start of one of a server's binlog files. The name "" means the oldest that it still has.
func ReadHead(ctx context.Context, source server.Options, name string) (head Head, err error) {
	stream, err := Dial(ctx, source, Request{From: position.Position{File: position.File{Name: name}}})
	if err != nil {
		return head, err
	}
	defer stream.Close()
	reader := NewReader(stream, "")
	defer reader.Close()
	reader.OnEvent = func(raw []byte, end position.File) error {
		if event(raw).kind() == replication.FORMAT_DESCRIPTION_EVENT {
			head = Head{Start: position.File{Name: end.Name, Offset: uint64(len(Magic))}, Created: event(raw).timestamp()}
		}
		return nil
	}
	for err == nil && head.Start.IsZero() {
		_, err = reader.Next()
	}
	return head, err
}
