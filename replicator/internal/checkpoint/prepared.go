package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Holder makes the statements that keep a prepared XA transaction's rows in the target until its outcome
// is known. The checkpoint can then move past it, and the source may purge it.
type Holder struct {
	store   *Store
	xid     string
	encoder binlog.Encoder
	chunks  int
}

// Hold begins to store a transaction, and returns the first statements for that. All its statements must run in their order.
func (s *Store) Hold(xid string) (*Holder, []string) {
	h := &Holder{store: s, xid: xid}
	if s.place.Flavor == server.MariaDB {
		h.encoder.Version = "MariaDB" // The Reader needs the flavor to understand table maps.
	}
	events := h.encoder.Format([]byte(binlog.Magic))
	events = h.encoder.Query(events, "BEGIN")
	return h, append([]string{s.Release(xid)}, h.insert(events)...)
}

// Add returns the statements that store some rows and savepoints.
func (h *Holder) Add(changes []*binlog.Change) []string {
	var events []byte
	for _, c := range changes {
		events = h.encoder.Change(events, c)
	}
	return h.insert(events)
}

// End returns the statements that complete the stored transaction.
func (h *Holder) End() []string { return h.insert(h.encoder.Query(nil, "COMMIT")) }

func (h *Holder) insert(events []byte) (statements []string) {
	for chunk := range slices.Chunk(events, 128<<10) {
		statements = append(statements, fmt.Sprintf("INSERT INTO truelag.prepared VALUES (%s, %s, %d, x'%x')",
			target.Literal(h.store.pipeline), target.Literal(h.xid), h.chunks, chunk))
		h.chunks++
	}
	return statements
}

func (s *Store) held(xid string) string {
	return fmt.Sprintf("FROM truelag.prepared WHERE pipeline = %s AND xid = %s", target.Literal(s.pipeline), target.Literal(xid))
}

// Release returns the statement that forgets a held transaction.
func (s *Store) Release(xid string) string { return "DELETE " + s.held(xid) }

// ErrNotHeld is the cause of the Stop that Held returns for a transaction that it does not have.
var ErrNotHeld = errors.New("it commits an XA transaction that was prepared before the pipeline's start, or skipped")

// HoldsAny reports whether any prepared transaction is stored.
func (s *Store) HoldsAny(ctx context.Context) (holds bool, err error) {
	err = s.to.DB.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM truelag.prepared"+wherePipeline(s.pipeline)+")").Scan(&holds)
	return holds, err
}

// Held reads a held transaction back, in parts.
func (s *Store) Held(ctx context.Context, xid string) (*binlog.Reader, error) {
	chunks := &chunkReader{fetch: func(n int) (chunk []byte, err error) {
		err = s.to.DB.QueryRowContext(ctx, fmt.Sprintf("SELECT events %s AND chunk = %d", s.held(xid), n)).Scan(&chunk)
		if errors.Is(err, sql.ErrNoRows) && n == 0 {
			return nil, fault.NewStop(ErrNotHeld, "copy the rows that it changed to the target by hand, then skip this transaction")
		}
		if errors.Is(err, sql.ErrNoRows) {
			return nil, io.EOF
		}
		return chunk, err
	}}
	file, err := binlog.NewFile(chunks)
	if err != nil {
		return nil, err
	}
	return binlog.NewReader(file, "truelag.prepared"), nil
}

// chunkReader reads the rows of truelag.prepared as one stream.
type chunkReader struct {
	fetch func(n int) ([]byte, error)
	next  int
	rest  []byte
}

func (r *chunkReader) Read(p []byte) (n int, err error) {
	if len(r.rest) == 0 {
		r.rest, err = r.fetch(r.next)
		if err != nil {
			return 0, err
		}
		r.next++
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
