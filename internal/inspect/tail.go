package inspect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// forEachTransaction passes each transaction to each, until the log ends.
func forEachTransaction(r *binlog.Reader, each func(*binlog.Transaction)) error {
	for {
		t, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		each(t)
	}
}

// ReadBinlog is what a Tail does on a server.
var ReadBinlog = server.Action{Name: "read the binlog", Grants: func(server.Info) []string { return []string{"REPLICATION SLAVE ON *.*"} }}

// Tail reads a server's binlog. Each and Tick are called in turn, on Run's goroutine.
type Tail struct {
	Source server.Options
	After  reading.Maybe[position.Set] // These transactions are left out.
	From   position.File               // If After is unknown, reading starts here. If From is zero too, it starts at the end of the log.
	Follow bool                        // Follow waits for more at the end of the log.

	Each   func(*binlog.Transaction)
	Tick   func() // Tick is called every Period.
	Period time.Duration
}

// Run reads until the log or ctx ends, which is no error.
func (t Tail) Run(ctx context.Context) error {
	conn := server.NewConn(t.Source)
	request, err := t.request(ctx, conn)
	conn.Close()
	if err == nil {
		failure := t.read(ctx, request)
		if failure != nil {
			// Do turns the failure into a Fault that names the missing GRANT, or that says that the server has gone.
			err = conn.Do(ctx, ReadBinlog, func(*sql.Conn) error { return failure })
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the end of ctx is what closed the connection
	}
	return err
}

func (t Tail) request(ctx context.Context, conn *server.Conn) (r remote.Request, err error) {
	// MariaDB would drop a replica that had the same id, so it comes from a range of two billion.
	r = remote.Request{Follow: t.Follow, ServerID: 1<<31 | rand.Uint32(), ByGTID: t.After.Known}
	if !r.ByGTID && !t.From.IsZero() {
		r.From.File = t.From
		return r, nil
	}
	if !r.ByGTID {
		r.From.File, _, err = conn.BinlogFile(ctx)
		return r, err
	}
	if err := conn.Connect(ctx); err != nil {
		return r, err
	}
	r.From.GTIDs = t.After.Value
	if !t.After.Value.IsEmpty() && t.After.Value.IsMariaDB() != (conn.Flavor == server.MariaDB) {
		return r, fmt.Errorf("%s is %s, and that GTID set is of the other flavour", t.Source.Name, conn.Flavor)
	}
	return r, nil
}

func (t Tail) read(ctx context.Context, request remote.Request) error {
	stream, err := remote.Dial(ctx, t.Source, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	r := stream.Reader(stream)
	defer r.Close()

	// A part is about a megabyte, so this bounds memory too.
	transactions := make(chan *binlog.Transaction, 16)
	go func() {
		defer close(transactions)
		err = forEachTransaction(r, func(t *binlog.Transaction) { transactions <- t })
	}()
	ticker := time.NewTicker(t.Period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			t.Tick()
		case next, ok := <-transactions:
			if !ok {
				return err
			}
			t.Each(next)
		}
	}
}

// CheckAccess returns an error unless the server lets the account read its binlog.
func CheckAccess(ctx context.Context, source server.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A busy log may never end, and its first event is proof enough.
	return Tail{Source: source, Each: func(*binlog.Transaction) { cancel() }, Tick: func() {}, Period: time.Hour}.Run(ctx)
}
