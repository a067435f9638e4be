package verify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// digestOf returns an expression for the hash of some values.
func digestOf(values []string) string {
	return "CAST(CONV(LEFT(SHA2(CONCAT(" + strings.Join(append([]string{"''"}, values...), ", ") + "), 256), 15), 16, 10) AS UNSIGNED)"
}

// bytesOf returns an expression for a value's exact bytes. It shows where they end, so that two values cannot run together.
func bytesOf(c *schema.Column) string {
	value := quote.Name(c.Name)
	switch c.DataType {
	case "float", "double":
		value = "POINT(" + value + ", 0)" // It holds the number's eight bytes. Servers print some numbers differently.
	case "enum", "set", "bit":
		value = "CAST(" + value + " AS UNSIGNED)"
	case "year", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		value += " + 0" // This drops the zeros of ZEROFILL.
	case "json":
		value = "CONVERT(" + value + " USING utf8mb4)"
	}
	// CAST and CONCAT give NULL for a result over max_allowed_packet, so a value that can be large is hashed first.
	if c.Bytes >= 1<<16-1 || slices.Contains(unsized, c.DataType) {
		return "IFNULL(CAST(SHA2(" + value + ", 256) AS BINARY), 'N')"
	}
	return fmt.Sprintf("IFNULL(CONCAT(LENGTH(CAST(%s AS BINARY)), ':', CAST(%[1]s AS BINARY)), 'N')", value)
}

// unsized are the large types for which servers list no size.
var unsized = []string{
	"json", "geometry", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection",
}

// checksum stands for the rows in a range. It does not depend on their order, and the checksums of shards add up.
type checksum struct {
	rows   int64
	hashes big.Int
	// rowsByHash is kept only for a shard whose rows are a subset of the target's.
	rowsByHash map[uint64]int32
}

// maxKeptHashes bounds checksum.rowsByHash to about 100 MiB. Only a table without a key has that many rows in one range.
const maxKeptHashes = 4_000_000

var errTooManyRows = errors.New("it has no key, and too many rows to look for each among those of the filtered shards")

// sourceChecksum reads a range of all the source's tables.
func (t *table) sourceChecksum(ctx context.Context, conn *sql.Conn, r chunk.Range) (*checksum, error) {
	if !t.isSubset {
		return t.sum(ctx, conn, r, t.from...)
	}
	total := &checksum{rowsByHash: map[uint64]int32{}}
	err := t.eachHash(ctx, conn, r, t.from[0], func(hash uint64) {
		total.rows++
		if total.rows <= maxKeptHashes {
			total.rowsByHash[hash]++
		}
	})
	if total.rows > maxKeptHashes {
		return nil, errTooManyRows
	}
	return total, err
}

// matches reads a range of the target's table, and compares it with the source's checksum, which it may have to wait for.
func (t *table) matches(ctx context.Context, conn *sql.Conn, r chunk.Range, source func() (*checksum, error)) (rows int64, equal bool, err error) {
	if !t.isSubset {
		got, err := t.sum(ctx, conn, r, t.to)
		want, sourceErr := source()
		if err := errors.Join(sourceErr, err); err != nil {
			return 0, false, err
		}
		return got.rows, got.rows == want.rows && got.hashes.Cmp(&want.hashes) == 0, nil
	}
	want, err := source()
	if err != nil {
		return 0, false, err
	}
	missing := maps.Clone(want.rowsByHash)
	var found int64
	err = t.eachHash(ctx, conn, r, t.to, func(hash uint64) {
		rows++
		if missing[hash] > 0 {
			missing[hash]--
			found++
		}
	})
	return rows, found == want.rows, err
}

func (t *table) sum(ctx context.Context, conn *sql.Conn, r chunk.Range, tables ...string) (*checksum, error) {
	total := &checksum{}
	term := new(big.Int)
	for _, from := range tables {
		if t.readsJSON {
			err := t.eachHash(ctx, conn, r, from, func(hash uint64) {
				total.rows++
				total.hashes.Add(&total.hashes, term.SetUint64(hash))
			})
			if err != nil {
				return nil, err
			}
			continue
		}
		var rows int64
		var text string
		query := "SELECT COUNT(*), IFNULL(SUM(" + t.digest + "), 0)" + t.rowsIn(from, r)
		if err := conn.QueryRowContext(ctx, query).Scan(&rows, &text); err != nil {
			return nil, err
		}
		if _, ok := term.SetString(text, 10); !ok {
			return nil, errors.New("a checksum is not a number")
		}
		total.rows += rows
		total.hashes.Add(&total.hashes, term)
	}
	return total, nil
}

// eachHash fetches a hash for each row. The documents in t.json come whole, and are hashed here.
func (t *table) eachHash(ctx context.Context, conn *sql.Conn, r chunk.Range, from string, use func(uint64)) error {
	return t.eachHashWith(ctx, conn, t.rowsIn(from, r), nil, use)
}

// eachHashWith is eachHash for the rest of a query from its FROM on. Before each call of use, it also stores the values of some expressions.
func (t *table) eachHashWith(ctx context.Context, conn *sql.Conn, rest string, also map[*uint64]string, use func(uint64)) error {
	query := "SELECT " + t.digestWithoutJSON
	values := make([]sql.RawBytes, 1+len(t.json))
	into := []any{&values[0]}
	for i, c := range t.json {
		query += ", " + quote.Name(c.name)
		into = append(into, &values[1+i])
	}
	for value, expression := range also {
		query += ", " + expression
		into = append(into, value)
	}
	rows, err := conn.QueryContext(ctx, query+rest)
	if err != nil {
		return err
	}
	defer rows.Close()
	var row []byte
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		row = append(row[:0], values[0]...)
		for i, c := range t.json {
			row = append(row, ';')
			if values[1+i] != nil {
				row = c.appendDocument(row, values[1+i])
			}
		}
		use(xxhash.Sum64(row))
	}
	return rows.Err()
}
