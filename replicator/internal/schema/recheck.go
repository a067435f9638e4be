package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ErrAltered says that a table on the target is no longer as it was when its rows were planned.
// It is no Stop: the next run reads the table anew, and stops if it must.
var ErrAltered = errors.New("was altered on the target while the pipeline ran, and will be compared with the source's again")

// recheck notices when someone else alters a table on the target. Any goroutine may use it.
//
// While the server's changeCount stands still, no table that is in use can have changed. When it moves, the tables' digests decide.
type recheck struct {
	mu      sync.Mutex
	digests map[*Definition]digest
	// lacksStatusTable says that the target gives the count only to SHOW STATUS, so that no SQL condition can test it.
	lacksStatusTable atomic.Bool
}

// digest is that of a table's CREATE statement, and for a writer that fires triggers, of their number.
type digest struct {
	hashes []uint64
	// count is the server's when the table was last seen to be unchanged. It was read before the table was.
	count changeCount
}

func (r *recheck) record(d *Definition, seen digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.digests == nil {
		r.digests = map[*Definition]digest{}
	}
	r.digests[d] = seen
}

// forget drops a table's digest, or with nil all of them. No batch may be open.
func (r *recheck) forget(d *Definition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.digests, d)
	if d == nil {
		r.digests = nil
	}
}

// unconfirmed returns the tables that have not been seen unchanged at the given count, with their digests.
func (r *recheck) unconfirmed(tables []*Definition, count changeCount) (unconfirmed []*Definition, hashes [][]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range tables {
		last := r.digests[d]
		if last.count != count || count == (changeCount{}) {
			unconfirmed = append(unconfirmed, d)
			hashes = append(hashes, last.hashes)
		}
	}
	return unconfirmed, hashes
}

// commonCount returns the count at which all the tables were last seen unchanged, or the zero value if they have none in common.
func (r *recheck) commonCount(tables []*Definition) changeCount {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := r.digests[tables[0]].count
	for _, d := range tables[1:] {
		if r.digests[d].count != count {
			return changeCount{}
		}
	}
	return count
}

// UnchangedCondition returns an SQL condition that is true only if Recheck would pass the tables, of which there must be some.
// It returns "" if it knows of none. The session that evaluates it must be one that Recheck would accept. Any goroutine may call it.
func (c *Catalog) UnchangedCondition(tables []*Definition) string {
	return c.recheck.commonCount(tables).condition()
}

// baselineDigests reads the digests that later checks of some tables are compared with.
func (c *Catalog) baselineDigests(ctx context.Context, names []ddl.Name) ([]digest, error) {
	count, err := c.readChangeCount(ctx, c.Target.DB)
	if err != nil {
		return nil, err
	}
	hashes, err := c.digests(ctx, names)
	baselines := make([]digest, len(hashes))
	for i := range hashes {
		baselines[i] = digest{hashes[i], count}
	}
	return baselines, err
}

// Recheck returns ErrAltered if any of the tables has changed since it was bound. The session must have written to them
// in its open transaction, whose locks keep them as they are until it ends. Any goroutine may call it.
func (c *Catalog) Recheck(ctx context.Context, session server.Querier, tables []*Definition) error {
	count, err := c.readChangeCount(ctx, session)
	if err != nil {
		return err
	}
	tables, before := c.recheck.unconfirmed(tables, count)
	names := make([]ddl.Name, len(tables))
	for i, d := range tables {
		names[i] = d.Name
	}
	now, err := c.digests(ctx, names)
	if err != nil {
		return err
	}
	for i, d := range tables {
		if !slices.Equal(before[i], now[i]) {
			return fmt.Errorf("table %s %w", d.Name, ErrAltered)
		}
		c.recheck.record(d, digest{now[i], count})
	}
	return nil
}

// digests reads the digests of tables. It never uses a writer's session, whose settings change how a table is shown.
func (c *Catalog) digests(ctx context.Context, names []ddl.Name) (all [][]uint64, err error) {
	for some := range slices.Chunk(names, 500) {
		var statements []string
		for _, name := range some {
			statements = append(statements, "SHOW CREATE TABLE "+name.Quoted())
			if c.Writer.NamesColumns() {
				statements = append(statements, fmt.Sprintf("SELECT COUNT(*) FROM information_schema.triggers WHERE event_object_schema = _utf8mb4 %s"+
					" AND event_object_table = _utf8mb4 %s", target.Literal(name.Schema), target.Literal(name.Table)))
			}
		}
		hashes, err := Digests(ctx, c.Target.DB, statements)
		if err != nil {
			return nil, err
		}
		all = slices.AppendSeq(all, slices.Chunk(hashes, len(statements)/len(some)))
	}
	return all, nil
}

var autoIncrementOption = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// Digests runs statements such as SHOW CREATE TABLE together, and hashes each one's result,
// less any AUTO_INCREMENT counter. The digest of a refused statement is the error's number.
func Digests(ctx context.Context, q server.Querier, statements []string) (digests []uint64, err error) {
	for len(digests) < len(statements) {
		digests, err = appendDigests(ctx, q, digests, statements[len(digests):])
		if fault.IsRefusal(err) {
			digests = append(digests, uint64(server.Errno(err)))
		} else if err != nil {
			return nil, err
		}
	}
	return digests, nil
}

func appendDigests(ctx context.Context, q server.Querier, digests []uint64, statements []string) ([]uint64, error) {
	rows, err := q.QueryContext(ctx, strings.Join(statements, ";"))
	if err != nil {
		return digests, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, err := rows.Columns()
		if err != nil {
			return digests, err
		}
		hash := xxhash.New()
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(sql.RawBytes)
		}
		for rows.Next() {
			if err := rows.Scan(values...); err != nil {
				return digests, err
			}
			for _, v := range values {
				_, _ = hash.Write(autoIncrementOption.ReplaceAll(*v.(*sql.RawBytes), nil))
			}
		}
		if err := rows.Err(); err != nil {
			return digests, err
		}
		digests = append(digests, hash.Sum64())
	}
	return digests, rows.Err()
}
