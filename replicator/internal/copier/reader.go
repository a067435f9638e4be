package copier

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rowimage"
	"github.com/truelag/truelag/replicator/internal/snapshot"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
)

// reader is a session on the source, for one round.
type reader struct {
	conn *sql.Conn
	// hasSavepoint says that its snapshot has a savepoint from before it opened any table.
	hasSavepoint bool
	holdsLock    bool
}

// sourcePatience is how long the source keeps a session that truelag leaves waiting. If truelag hangs or its host goes silent,
// only that ends the session's snapshot, and the locks that keep DDL off its tables.
func (r *round) sourcePatience() time.Duration {
	if r.tasks[0].isLong() {
		return 24 * time.Hour // Such a task may yield to a busy server, and cannot go on under another snapshot.
	}
	return maxSnapshotAge + 5*time.Second
}

func (c *Copier) openReader(ctx context.Context, patience time.Duration) (*reader, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	conn, err := c.from.db.Conn(ctx)
	if err != nil {
		return nil, c.from.named(err)
	}
	r := &reader{conn: conn}
	// A session that waits for a lock makes others wait behind it, so it gives up soon.
	limits := fmt.Sprintf(", lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = %d, net_write_timeout = %[1]d", int(patience.Seconds()))
	if _, err := conn.ExecContext(ctx, rowimage.Session+limits); err != nil {
		r.close()
		return nil, c.from.named(err)
	}
	return r, nil
}

// close ends the snapshot and any lock. It may be called twice.
func (r *reader) close() { target.Disconnect(r.conn) }

func (r *reader) lock(ctx context.Context, tables []ddl.Name) error {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	var locks []string
	for _, name := range tables {
		locks = append(locks, name.Quoted()+" READ")
	}
	// With autocommit on, InnoDB would not wait for the transactions that have written to the tables.
	_, err := r.conn.ExecContext(ctx, "SET autocommit = 0; LOCK TABLES "+strings.Join(locks, ", "))
	r.holdsLock = err == nil
	return err
}

// connectRound opens the round's sessions on the source, and any that the loaders lack on the target.
func (c *Copier) connectRound(ctx context.Context, r *round) error {
	count := c.Workers
	if !slices.ContainsFunc(r.tasks, (*task).inRanges) {
		count = min(count, len(r.tasks))
	}
	for len(c.loaders) < count {
		c.loaders = append(c.loaders, &loader{Copier: c, slot: len(c.loaders)})
	}
	readers := make([]*reader, count)
	var group errgroup.Group
	for i := range count {
		group.Go(func() error { return c.loaders[i].connect(ctx) })
		group.Go(func() (err error) {
			readers[i], err = c.openReader(ctx, r.sourcePatience())
			return err
		})
	}
	err := group.Wait()
	r.readers = slices.DeleteFunc(readers, func(from *reader) bool { return from == nil })
	return err
}

func (r *round) closeReaders() { r.keepReaders(0) }

func (r *round) keepReaders(count int) {
	count = min(count, len(r.readers))
	for _, from := range r.readers[count:] {
		from.close()
	}
	r.readers = r.readers[:count]
}

// openTables takes the lock that keeps DDL off a task's tables, and lets go of that on the reader's earlier tables.
// It reports false if DDL has come first. A snapshot does not cover definitions, so it could then show another table under the same name.
func (c *Copier) openTables(ctx context.Context, r *round, from *reader, t *task) (isUnchanged bool, err error) {
	var script string
	switch {
	case from.holdsLock:
	case from.hasSavepoint:
		script = "ROLLBACK TO SAVEPOINT no_tables; "
	default:
		script = "SAVEPOINT no_tables; "
		from.hasSavepoint = true
	}
	for _, j := range t.jobs {
		script += "SELECT 1 FROM " + j.name.Quoted() + " LIMIT 0; "
	}
	results, openErr := server.QueryAll(ctx, from.conn, script+c.from.info.BinlogStatusSQL())
	var end position.File
	switch {
	case fault.IsConflict(openErr): // DDL is running on a table, or waits to.
		return false, nil
	case fault.IsRefusal(openErr):
		end, err = source.LastFile(ctx, from.conn, c.from.info)
	case openErr != nil:
		err = openErr
	case len(results[len(results)-1]) == 0:
		err = errors.New("it no longer keeps a binlog")
	default:
		end = snapshot.EndIn(results[len(results)-1][0])
	}
	if err != nil {
		return false, c.from.named(err)
	}
	since, err := r.ddl.upTo(ctx, c, end)
	if err != nil || slices.ContainsFunc(since, t.isChangedBy) {
		return false, err
	}
	for _, j := range t.jobs {
		if j.problem != nil {
			return false, j.problem
		}
	}
	return openErr == nil, c.explainReadError(openErr, t.jobs[0])
}

// explainReadError returns a Stop if the source will refuse the same read again.
func (c *Copier) explainReadError(err error, j *job) error {
	if fault.IsDenial(err) {
		err = fault.Stopf(c.fixGrant(j.name), "the copy cannot read it: %w", err).On(j.name)
	}
	return c.from.named(err)
}

// ddlWatch reads the source's binlog from a round's checkpoint on, since the stream may be held back before the DDL that matters.
type ddlWatch struct {
	mu      sync.Mutex
	scanned position.File
	seen    []*ddl.Statement
}

// upTo returns the DDL that the source has logged since the round's checkpoint, at least up to a position.
func (w *ddlWatch) upTo(ctx context.Context, c *Copier, end position.File) ([]*ddl.Statement, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.scanned.Compare(end) >= 0 {
		return w.seen, nil
	}
	from := source.Source{Topology: source.Fixed(c.from.options)}
	defer from.Close()
	err := from.Scan(ctx, checkpoint.ResumePosition{Position: position.Position{File: w.scanned}}, func(t *binlog.Transaction) error {
		if t.Outcome != binlog.Idle && t.LoggedBy != c.from.info.ServerID {
			return source.ErrMoved
		}
		w.seen = append(w.seen, statementsIn(t, c.Target)...)
		if t.Outcome != binlog.Continues && t.End.Compare(w.scanned) > 0 {
			w.scanned = t.End
		}
		return nil
	})
	if err == nil && w.scanned.Compare(end) < 0 {
		err = errors.New("its binlog ends before the position that it has reported")
	}
	return w.seen, c.from.named(err)
}
