package inspect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const schema = `CREATE DATABASE shop;
CREATE TABLE shop.stock (tenant INT, sku VARCHAR(20), n INT, PRIMARY KEY (tenant, sku));
CREATE TABLE shop.orders (id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT, note VARCHAR(200));
CREATE TABLE shop.log (n INT);
INSERT INTO shop.stock VALUES (1, 'tea', 0), (1, 'pot', 0);
INSERT INTO shop.log VALUES (1), (2), (3);
INSERT INTO shop.orders (note) VALUES (REPEAT('x', 200));`

const orders = 1 << 14 // several parts, and more rows than there are counters

// sale has one hot row and one warm one, whose first columns are equal.
var sale = strings.Repeat("UPDATE shop.stock SET n = n + 1 WHERE sku = 'tea';", 60) + strings.Repeat("UPDATE shop.stock SET n = n + 1 WHERE sku = 'pot';", 20)

type source struct{ *lab.Server }

func TestOnServers(t *testing.T) {
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			s := source{lab.Start(t, v)}
			s.Exec(schema + strings.Repeat("INSERT INTO shop.orders (note) SELECT note FROM shop.orders;", 14))
			t.Run("counts agree with mysqlbinlog", s.testCounts)
			t.Run("hot rows", s.testHotRows)
			t.Run("a hot row among cold ones", s.testCrowd)
			t.Run("longest", s.testLongest)
			t.Run("from a GTID set", s.testTail)
			t.Run("watch", s.testWatch)
			t.Run("the catalog outlasts its connection", s.testIdleCatalog)
			t.Run("a missing grant", s.testGrant)
		})
	}
}

// record runs each script into a binlog file of its own.
func (s source) record(scripts ...string) (paths []string) {
	s.Exec("FLUSH LOCAL BINARY LOGS")
	for _, script := range scripts {
		paths = append(paths, filepath.Join(s.DataDir, s.BinlogFile().Name))
		session := s.Session()
		session.Exec(script)
		session.Close()
		s.Exec("FLUSH LOCAL BINARY LOGS")
	}
	return paths
}

func (s source) catalog(t *testing.T) Catalog {
	conn := server.NewConn(s.Options())
	t.Cleanup(conn.Close)
	return ServerCatalog(t.Context(), conn)
}

func (s source) testIdleCatalog(t *testing.T) {
	link := lab.NewLink(t, s.Address)
	o := s.Options()
	o.Address = link.Address
	conn := server.NewConn(o)
	defer conn.Close()
	require.NoError(t, conn.Connect(t.Context()))
	link.Cut()
	link.Heal()
	assert.Equal(t, []Column{{Name: "n"}}, ServerCatalog(t.Context(), conn)("shop", "log"))
}

func readAll(t *testing.T, paths []string, each func(*binlog.Transaction)) {
	_, err := readPaths(paths, each)
	require.NoError(t, err)
}

func inspectFiles(t *testing.T, catalog Catalog, paths []string) Report {
	in := New(catalog)
	readAll(t, paths, in.Add)
	return in.Report()
}

func (s source) testCounts(t *testing.T) {
	paths := s.record(
		sale+"CREATE TABLE shop.extra (id INT PRIMARY KEY); INSERT INTO shop.extra VALUES (1), (2); DELETE FROM shop.log WHERE n = 1",
		"BEGIN; UPDATE shop.orders SET note = REPEAT('y', 200); DELETE FROM shop.extra; COMMIT")
	r := inspectFiles(t, s.catalog(t), paths)

	text := lab.Output(t, lab.Command(t, s.Version.Tool(t, "mysqlbinlog"), append([]string{"--no-defaults", "-v", "--base64-output=DECODE-ROWS"}, paths...)...))
	lines := func(pattern string) uint64 { return uint64(len(regexp.MustCompile(pattern).FindAllString(text, -1))) }
	assert.Equal(t, lines(`\tGTID(\tlast_committed| \d+-)`), r.Transactions)
	assert.Equal(t, []uint64{lines("\n### INSERT"), lines("\n### UPDATE"), lines("\n### DELETE")}, []uint64{r.Inserts, r.Updates, r.Deletes})
	assert.EqualValues(t, 1, r.Statements)

	biggest := r.Biggest[0]
	assert.EqualValues(t, orders+2, biggest.Rows)
	assert.Equal(t, []string{"shop.orders", "shop.extra"}, biggest.Tables)
	assert.Contains(t, text, biggest.ID)
	file, err := os.Stat(paths[1])
	require.NoError(t, err)
	assert.InDelta(t, file.Size(), biggest.Bytes, 500)

	searched := map[string]uint64{}
	for _, table := range r.Tables {
		searched[table.Name] = table.Searched()
	}
	assert.Equal(t, map[string]uint64{"shop.orders": 0, "shop.stock": 0, "shop.extra": 0, "shop.log": 1}, searched)
	assert.Equal(t, "shop.orders", r.Tables[0].Name)
	assert.False(t, inspectFiles(t, nil, paths).Tables[0].HasKey.Known, "by default a log does not name keys")

	if s.Version != lab.MariaDB {
		groups := Groups{Emit: func(g Group) {
			_, inFile, _ := strings.Cut(text, map[string]string{paths[0]: "", paths[1]: "Rotate to"}[g.File])
			inFile, _, _ = strings.Cut(inFile, "Rotate to")
			assert.EqualValues(t, strings.Count(inFile, fmt.Sprintf("last_committed=%d\t", g.Value)), g.Transactions, "%+v", g)
		}}
		readAll(t, paths, groups.Add)
		groups.Flush()
		assert.Equal(t, r.Transactions, groups.total)
	}
}

func (s source) testHotRows(t *testing.T) {
	check := func(r Report, hot, warm string) {
		t.Helper()
		assert.Equal(t, []HotRow{{"shop.stock", hot, 60, 0.75}, {"shop.stock", warm, 20, 0.25}}, r.HotRows)
	}
	usual := s.record(sale)
	check(inspectFiles(t, nil, usual), "@1=1", "@1=1")
	check(inspectFiles(t, s.catalog(t), usual), `tenant=1, sku="tea"`, `tenant=1, sku="pot"`)
	check(inspectFiles(t, nil, s.record("SET binlog_row_image = MINIMAL;"+sale)), "@1=1", "@1=1")
	if s.Version != lab.MySQL57 {
		s.Exec("SET GLOBAL binlog_row_metadata = FULL")
		defer s.Exec("SET GLOBAL binlog_row_metadata = DEFAULT")
		check(inspectFiles(t, nil, s.record(sale)), `tenant=1, sku="tea"`, `tenant=1, sku="pot"`)
	}
	if s.Info.IsMySQL(8, 0, 20) {
		check(inspectFiles(t, s.catalog(t), s.record("SET binlog_transaction_compression = ON;"+sale)), `tenant=1, sku="tea"`, `tenant=1, sku="pot"`)
	}
}

func (s source) testCrowd(t *testing.T) {
	in := New(nil)
	readAll(t, s.record(sale+"UPDATE shop.orders SET note = 'z';"+sale), func(next *binlog.Transaction) {
		in.Add(next)
		require.LessOrEqual(t, len(in.hot.counters), hotCapacity)
	})
	r := in.Report()
	require.Len(t, r.HotRows, 2)
	assert.EqualValues(t, 120, r.HotRows[0].Changes)
}

func (s source) testLongest(t *testing.T) {
	r := inspectFiles(t, nil, s.record(sale+"BEGIN; INSERT INTO shop.log VALUES (9); DO SLEEP(2); COMMIT"))
	require.NotEmpty(t, r.Longest)
	assert.Contains(t, fmt.Sprint(r.Longest), "shop.log")
	assert.GreaterOrEqual(t, r.Longest[0].Duration, reading.Seconds(2))
}

func (s source) testTail(t *testing.T) {
	before := s.GTIDs()
	s.record(sale, sale)
	in := New(nil)
	require.NoError(t, Tail{Source: s.Options(), After: reading.Some(before), Each: in.Add, Tick: func() {}, Period: time.Hour}.Run(t.Context()))
	r := in.Report()
	assert.EqualValues(t, 160, r.Transactions)
	assert.Less(t, r.Speedups[3].Factor, 1.5, "one row's updates form a chain")
}

// watching runs Watch, and returns once it has published something.
func watching(t *testing.T, o server.Options) (latest func() status.Inspection) {
	var published atomic.Pointer[status.Inspection]
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		Watch(ctx, o, func(i status.Inspection) { published.Store(&i) })
	}()
	t.Cleanup(func() { cancel(); <-done })
	lab.Wait(t, "an inspection", func() bool { return published.Load() != nil })
	return func() status.Inspection { return *published.Load() }
}

func (s source) testWatch(t *testing.T) {
	latest := watching(t, s.Options())
	require.Equal(t, reading.Some(status.Workload{Clock: status.NoClock}), latest().Workload)
	s.Exec("DELETE FROM shop.log WHERE n = 2; UPDATE shop.orders SET note = 'w'")
	lab.Wait(t, "the big transaction", func() bool { return latest().MaxRows == orders })

	i := latest()
	culprit := status.Inspections{i}.FindTransaction("", time.Now(), 60).Value
	assert.Equal(t, []string{"shop.orders"}, culprit.Tables)
	require.Len(t, i.Keyless, 1)
	assert.Equal(t, "shop.log", i.Keyless[0].Table)
}

func (s source) testGrant(t *testing.T) {
	s.Exec("CREATE USER blind IDENTIFIED BY 'pw'; GRANT REPLICATION CLIENT ON *.* TO blind")
	o := s.Options()
	o.User = "blind"
	o.Password = "pw"
	i := watching(t, o)()
	assert.Contains(t, i.Error, "GRANT REPLICATION SLAVE ON *.* TO 'blind'@'%'")
	assert.False(t, i.Workload.Known)
}
