package binlog_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// readAll returns the transactions up to the first error, which is nil at a clean end.
func readAll(r *binlog.Reader) (all []*binlog.Transaction, err error) {
	defer r.Close()
	for {
		t, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		if t.Outcome != binlog.Idle {
			all = append(all, t)
		}
	}
}

func fetch(t *testing.T, s *lab.Server, request remote.Request) []*binlog.Transaction {
	t.Helper()
	options := s.Options()
	options.TLS.Mode = server.TLSPreferred
	stream, err := remote.Dial(t.Context(), options, request)
	require.NoError(t, err)
	defer stream.Close()
	all, err := readAll(stream.Reader(stream))
	require.NoError(t, err)
	return all
}

// logged runs a script and returns what it logged, which must be the same by GTID and by offset.
func logged(t *testing.T, s *lab.Server, script string) []*binlog.Transaction {
	t.Helper()
	from := position.Position{GTIDs: s.GTIDs(), File: s.BinlogFile()}
	s.Script(script)
	all := fetch(t, s, remote.Request{From: from, ByGTID: true})
	require.NotEmpty(t, all)
	require.Equal(t, fetch(t, s, remote.Request{From: from}), all)
	assert.Equal(t, from.File, all[0].Start)
	assert.Equal(t, s.BinlogFile(), all[len(all)-1].End)
	seen := position.NewBuilder(from.GTIDs)
	for _, tx := range all {
		seen.Add(tx.GTID)
	}
	assert.Equal(t, s.GTIDs().String(), seen.Set().String())
	return all
}

func TestServers(t *testing.T) {
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := lab.Start(t, version, "--loose-binlog-row-metadata=FULL")
			s.Exec("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v LONGBLOB)")
			for name, test := range map[string]func(*testing.T, *lab.Server){
				"rows": testRows, "outcomes": testOutcomes, "large": testLarge, "session": testSession,
				"file": testFile, "errors": testErrors,
			} {
				t.Run(name, func(t *testing.T) { test(t, s) })
			}
			// Last, as MariaDB logs an event of its own some time after a rotation.
			t.Run("locate", func(t *testing.T) { testLocate(t, s) })
		})
	}
}

func testRows(t *testing.T, s *lab.Server) {
	all := logged(t, s, `CREATE TABLE d.r (y YEAR, b BIT(9), k MEDIUMINT PRIMARY KEY, u BIGINT UNSIGNED, g GEOMETRY,
			s CHAR(100) CHARSET utf8mb4 COLLATE utf8mb4_bin, l VARCHAR(3) CHARSET latin1, e ENUM('a','b'), n DECIMAL(20,3), dt DATETIME(3));
		INSERT INTO d.r VALUES (2001, 1, -2, 18446744073709551615, NULL, 'héllo', NULL, 'b', 1.5, NOW()), (NULL, 2, 7, 0, NULL, '', 'x', 'a', 0, NULL);
		SET binlog_row_image=MINIMAL; UPDATE d.r SET l='new' WHERE k=7`)
	require.Len(t, all, 3)
	insert := all[1].Changes[0]
	update := all[2].Changes[0]
	table := insert.Table
	assert.Equal(t, "d.r", table.String())
	assert.Equal(t, 2, insert.Count)
	assert.True(t, insert.Full())
	if s.Version != lab.MySQL57 {
		assert.Equal(t, []int{2}, table.PrimaryKey)
		assert.Equal(t, []bool{false, true}, []bool{table.Columns[2].Unsigned, table.Columns[3].Unsigned})
		assert.Equal(t, []uint32{46, 8}, []uint32{table.Columns[5].Collation, table.Columns[6].Collation})
		assert.Equal(t, []string{"a", "b"}, table.Columns[7].Labels)
		assert.Equal(t, "dt", table.Columns[9].Name)
	}
	assert.Equal(t, binlog.Storage{Type: binlog.TypeChar, Length: 400}, table.Columns[5].Storage)

	fields := make([]binlog.Field, len(table.Columns))
	for row := range insert.Rows() {
		table.Split(fields, row.After, insert.After)
		break
	}
	assert.Equal(t, int64(-2), fields[2].Int())
	assert.Equal(t, uint64(1<<64-1), fields[3].Uint())
	assert.True(t, fields[6].IsNull())
	assert.Equal(t, uint64(2), fields[7].Uint())

	assert.Same(t, table, update.Table)
	assert.False(t, update.Full())
	for row := range update.Rows() {
		table.Split(fields, row.After, update.After)
	}
	assert.True(t, fields[2].Absent)
	assert.Equal(t, "new", string(fields[6].Bytes()))
}

func testOutcomes(t *testing.T, s *lab.Server) {
	all := logged(t, s, `BEGIN; INSERT INTO d.t VALUES (1,''); SAVEPOINT one; INSERT INTO d.t VALUES (2,''); COMMIT;
		XA START 'a'; INSERT INTO d.t VALUES (3,''); XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a';
		XA START 'b'; INSERT INTO d.t VALUES (4,''); XA END 'b'; XA PREPARE 'b'; XA ROLLBACK 'b';
		XA START 'c'; INSERT INTO d.t VALUES (5,''); XA END 'c'; XA COMMIT 'c' ONE PHASE;
		SET binlog_format=STATEMENT; UPDATE d.t SET v='x' WHERE id=1`)
	var outcomes []binlog.Outcome
	for _, tx := range all {
		outcomes = append(outcomes, tx.Outcome)
	}
	require.Equal(t, []binlog.Outcome{binlog.Committed, binlog.XAPrepared, binlog.XACommitted, binlog.XAPrepared,
		binlog.XARolledBack, binlog.Committed, binlog.Committed}, outcomes)
	assert.Equal(t, binlog.Savepoint, all[0].Changes[1].Op)
	assert.Equal(t, "`one`", all[0].Changes[1].Statement.Text)
	assert.Equal(t, []string{"x'61',x'',1", "x'61',x'',1"}, []string{all[1].XID, all[2].XID})
	assert.Equal(t, binlog.Query, all[6].Changes[0].Op)
}

func testLarge(t *testing.T, s *lab.Server) {
	compress := ""
	if s.Version == lab.MariaDB {
		s.Exec("SET GLOBAL log_bin_compress=ON")
		defer s.Exec("SET GLOBAL log_bin_compress=OFF")
	} else if s.Version != lab.MySQL57 {
		compress = "SET binlog_transaction_compression=ON;"
	}
	parts := logged(t, s, compress+`INSERT INTO d.t VALUES (11, REPEAT('a', 600000)), (12, REPEAT('b', 600000)), (13, REPEAT('c', 600000))`)
	require.Len(t, parts, 2)
	assert.Equal(t, []int{2, 1}, []int{parts[0].Rows, parts[1].Rows})
	assert.Equal(t, []binlog.Outcome{binlog.Continues, binlog.Committed}, []binlog.Outcome{parts[0].Outcome, parts[1].Outcome})
	assert.Equal(t, 1, parts[1].Part)
	assert.Equal(t, parts[0].ID(), parts[1].ID())
	assert.True(t, bytes.HasSuffix(parts[1].Changes[0].Data, bytes.Repeat([]byte("c"), 600000)))
}

func testSession(t *testing.T, s *lab.Server) {
	st := logged(t, s, `USE d; SET NAMES latin1, sql_mode='ANSI_QUOTES', time_zone='+05:45', timestamp=1600000000.25, foreign_key_checks=0;
		ALTER TABLE t ADD c DATETIME(6) DEFAULT NOW(6); ALTER TABLE t DROP c`)[0].Changes[0].Statement
	assert.Equal(t, "d", st.Database)
	assert.Equal(t, int64(1600000000250), st.Began.UnixMilli())
	assert.Equal(t, "+05:45", st.Session.TimeZone)
	assert.Equal(t, uint64(4), st.Session.SQLMode)
	assert.Equal(t, uint16(8), st.Session.ClientCollation)
	assert.True(t, st.Session.NoForeignKeyChecks)
}

func testFile(t *testing.T, s *lab.Server) {
	live := logged(t, s, "INSERT INTO d.t VALUES (21, 'in a file')")[0]
	data, err := os.ReadFile(filepath.Join(s.DataDir, live.End.Name))
	require.NoError(t, err)
	read := func(data []byte) ([]*binlog.Transaction, error) {
		file, err := binlog.NewFile(bytes.NewReader(data))
		require.NoError(t, err)
		return readAll(binlog.NewReader(file, live.End.Name))
	}
	all, err := read(data)
	require.NoError(t, err)
	last := all[len(all)-1]
	assert.Equal(t, []any{live.GTID, live.Start, live.End, live.Changes}, []any{last.GTID, last.Start, last.End, last.Changes})

	_, err = read(data[:len(data)-1])
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	data[bytes.LastIndex(data, []byte("in a file"))]++
	_, err = read(data)
	assert.ErrorIs(t, err, binlog.ErrCorrupt)
}

func testLocate(t *testing.T, s *lab.Server) {
	s.Exec("FLUSH BINARY LOGS")
	first := s.BinlogFile()
	start := s.GTIDs()
	s.Exec("INSERT INTO d.t VALUES (31,'')")
	place := s.BinlogFile()
	want := s.GTIDs()
	s.Exec("INSERT INTO d.t VALUES (32,'')")
	for place, want := range map[position.File]position.Set{place: want, first: start, {Name: first.Name, Offset: 4}: start, s.BinlogFile(): s.GTIDs()} {
		got, err := remote.Locate(t.Context(), s.Options(), place)
		require.NoError(t, err)
		assert.Equal(t, want.String(), got.String(), place)
	}
	for _, offset := range []uint64{place.Offset + 1, 1 << 40} {
		_, err := remote.Locate(t.Context(), s.Options(), position.File{Name: place.Name, Offset: offset})
		assert.ErrorIs(t, err, binlog.ErrMidTransaction)
	}
}

func testErrors(t *testing.T, s *lab.Server) {
	stranger := s.Options()
	stranger.Password = "wrong"
	_, err := remote.Dial(t.Context(), stranger, remote.Request{})
	assert.Equal(t, uint16(1045), server.Errno(err))

	_, err = remote.Locate(t.Context(), s.Options(), position.File{Name: "gone.000001", Offset: 4})
	assert.Equal(t, uint16(1236), server.Errno(err))

	ctx, cancel := context.WithCancel(t.Context())
	stream, err := remote.Dial(ctx, s.Options(), remote.Request{From: position.Position{File: s.BinlogFile()}, ServerID: 99, Follow: true})
	require.NoError(t, err)
	defer stream.Close()
	cancel()
	_, err = readAll(stream.Reader(stream))
	assert.ErrorIs(t, err, remote.ErrDisconnected)
}
