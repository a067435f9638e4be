package schema

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/fault"
)

// sketch notices when someone else alters a table on the target.
type sketch struct {
	digest uint64 // of its CREATE statement
	used   bool   // since it was last looked at
}

// recheck paces those looks, so that they take a fixed share of the time however many tables there are.
type recheck struct {
	used []*known
	due  time.Time
}

const recheckShare = 100

// Use notes that rows are about to be written under a binding.
func (c *Catalog) Use(b *Binding) {
	if k := b.known; !k.used {
		k.used, c.recheck.used = true, append(c.recheck.used, k)
	}
}

// Stale reports whether it is time for ForgetAll, as when a table in use has been changed behind the pipeline's back.
func (c *Catalog) Stale(ctx context.Context) (bool, error) {
	const mostBindings = 1 << 17 // each reconnection brings new ones
	if len(c.bindings) > mostBindings {
		return true, nil
	}
	start := time.Now()
	if len(c.recheck.used) == 0 || start.Before(c.recheck.due) {
		return false, nil
	}
	changed, err := c.sketch(ctx, c.recheck.used)
	c.recheck.forget()
	c.recheck.due = start.Add(time.Since(start) * recheckShare)
	return changed, err
}

func (r *recheck) forget() {
	for _, k := range r.used {
		k.used = false
	}
	r.used = nil
}

// sketch takes the digests of tables anew, and reports whether any has changed.
func (c *Catalog) sketch(ctx context.Context, tables []*known) (changed bool, err error) {
	for some := range slices.Chunk(tables, 500) {
		statements := make([]string, len(some))
		for i, k := range some {
			statements[i] = "SHOW CREATE TABLE " + k.definition.Quoted()
		}
		digests, err := Digests(ctx, c.Target.DB, statements)
		if err != nil {
			return false, err
		}
		for i, k := range some {
			changed = changed || k.digest != digests[i]
			k.digest = digests[i]
		}
	}
	return changed, nil
}

var counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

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
		hash, values := xxhash.New(), make([]any, len(columns))
		for i := range values {
			values[i] = new(sql.RawBytes)
		}
		for rows.Next() {
			if err := rows.Scan(values...); err != nil {
				return digests, err
			}
			for _, v := range values {
				_, _ = hash.Write(counter.ReplaceAll(*v.(*sql.RawBytes), nil))
			}
		}
		if err := rows.Err(); err != nil {
			return digests, err
		}
		digests = append(digests, hash.Sum64())
	}
	return digests, rows.Err()
}
