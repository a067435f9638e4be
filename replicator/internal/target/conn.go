package target

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/replicator/internal/fault"
)

// Conn is a session of its own. Statements are queued and travel together, and the first to fail ends the rest.
type Conn struct {
	*sql.Conn
	Server *Server
	ID     uint64
	// OnTrip, if set, is told how long each round trip took.
	OnTrip func(time.Duration)
	// LongTrips, if set, raises TripSize to so many bytes. It is for bulk work on a distant server.
	LongTrips int

	// script is the text of the queued statements, each with a semicolon after it.
	script      []byte
	statements  int
	checks      []rowCountCheck
	commitCheck CommitCheck
	busySince   atomic.Int64 // time since epoch; 0 when no statement is in flight

	// imitates says that a call of Imitate is in progress.
	imitates bool
	// queuedCharset is the client's character set after all that is queued, or empty if that is not known.
	queuedCharset string
	// charsetSent says that the server has run the statement that set queuedCharset.
	charsetSent bool
}

// rowCountCheck checks how many rows one queued statement affected.
type rowCountCheck struct {
	statement int
	verify    func(rows int64) error
}

// epoch lets a time of the monotonic clock be kept in an integer.
var epoch = time.Now()

// Connect opens a session for rows.
func (s *Server) Connect(ctx context.Context) (*Conn, error) {
	c, err := s.connect(ctx, s.DB)
	if err == nil && !s.logsStatements {
		// Without gap locks, workers collide only on the rows that they share.
		c.Queue("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	}
	return c, err
}

// ConnectSingle opens a session that refuses more than one statement at a time, for the source's own text.
func (s *Server) ConnectSingle(ctx context.Context) (*Conn, error) { return s.connect(ctx, s.single) }

func (s *Server) connect(ctx context.Context, pool *sql.DB) (*Conn, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: conn, Server: s}
	if err := conn.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&c.ID); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects, which undoes any open transaction and frees the session's locks.
func (c *Conn) Close() { Disconnect(c.Conn) }

// Disconnect closes a connection instead of returning it to its pool, so that its session's state goes with it.
func Disconnect(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	_ = conn.Close()
}

// TripSize is about the most bytes that are sent in one round trip. More would save little, and cost memory on both sides.
func (c *Conn) TripSize() int { return min(max(c.LongTrips, 1<<20), c.Server.MaxPacket/2) }

// Queue adds a short statement.
func (c *Conn) Queue(statement string) {
	c.script = append(append(c.script, statement...), ';')
	c.statements++
}

// CheckSize returns a Stop if a statement is too large for the server, which would just drop the connection.
func (c *Conn) CheckSize(size int) error {
	if size+headroom > c.Server.MaxPacket {
		return fault.Stopf("raise max_allowed_packet on the target, then resume",
			"a row needs a statement of %s, and the target's max_allowed_packet is %s",
			humanize.IBytes(uint64(size+headroom)), humanize.IBytes(uint64(c.Server.MaxPacket)))
	}
	return nil
}

// headroom is the room in a packet for the short statements before a long one, such as BEGIN.
const headroom = 1 << 10

// Append adds a statement of about the given size, which build appends to a buffer; build may call Expect.
// It first sends what is queued if the two would be too much for one round trip.
func (c *Conn) Append(ctx context.Context, size int, build func([]byte) []byte) error {
	if err := c.CheckSize(size); err != nil {
		return err
	}
	if len(c.script) > headroom/2 && len(c.script)+size > c.TripSize() {
		if err := c.Flush(ctx); err != nil {
			return err
		}
	}
	c.script = append(build(c.script), ';')
	c.statements++
	if len(c.script) >= c.TripSize() {
		return c.Flush(ctx)
	}
	return nil
}

// Expect has verify called with the next statement's count of affected rows, when that has run.
// The statements after it in the same round trip run whatever the result, so COMMIT must never be queued.
func (c *Conn) Expect(verify func(rows int64) error) {
	c.checks = append(c.checks, rowCountCheck{c.statements, verify})
}

// Flush sends what is queued.
func (c *Conn) Flush(ctx context.Context) error {
	if c.statements == 0 {
		return nil
	}
	defer c.Discard()
	// The driver copies the text before it returns, and keeps no reference to it.
	counts, err := c.roundTrip(ctx, unsafe.String(&c.script[0], len(c.script)-1))
	if err != nil {
		return err
	}
	c.charsetSent = true
	for _, check := range c.checks {
		if err := check.verify(counts[check.statement]); err != nil {
			return err
		}
	}
	return nil
}

// Discard drops what is queued.
func (c *Conn) Discard() {
	if !c.charsetSent {
		c.queuedCharset = ""
	}
	if cap(c.script) > 4*c.TripSize() {
		c.script = nil
	}
	c.script = c.script[:0]
	c.statements = 0
	c.checks = c.checks[:0]
}

// Exec sends a statement at once. Nothing may be queued.
func (c *Conn) Exec(ctx context.Context, statement string) error {
	_, err := c.roundTrip(ctx, statement)
	return err
}

// Rollback drops what is queued and undoes the open transaction.
func (c *Conn) Rollback(ctx context.Context) error {
	c.Discard()
	c.commitCheck = CommitCheck{}
	return c.Exec(ctx, "ROLLBACK")
}

func (c *Conn) roundTrip(ctx context.Context, statements string) (counts []int64, err error) {
	start := time.Since(epoch)
	c.busySince.Store(int64(start))
	err = c.Raw(func(conn any) error {
		result, err := conn.(driver.ExecerContext).ExecContext(ctx, statements, nil)
		if err == nil {
			counts = result.(mysql.Result).AllRowsAffected()
		}
		return err
	})
	c.busySince.Store(0)
	if c.OnTrip != nil {
		c.OnTrip(time.Since(epoch) - start)
	}
	return counts, err
}

// Busy is how long the round trip in flight has taken so far, or 0. Any goroutine may ask.
func (c *Conn) Busy() time.Duration {
	since := c.busySince.Load()
	if since != 0 {
		return time.Since(epoch) - time.Duration(since)
	}
	return 0
}
