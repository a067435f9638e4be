package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lab"
)

// copyLoad is one database to copy.
type copyLoad struct {
	name string
	// seed fills the database sbtest. What size counts is up to it.
	seed func(r *run, s *lab.Server, size int)
	size int
	// data is another load's name, if it copies that one's database.
	data string

	// toSource and toTarget are the round trips from the tool to each server.
	toSource, toTarget time.Duration
	// isOneTable says that mydumper must split the table to use all its threads.
	isOneTable bool
}

var copyLoads = []copyLoad{
	{name: "four", size: 400_000, seed: fourSysbenchTables},
	{name: "large", size: 1_200_000, seed: largeTable, isOneTable: true},
	{name: "small", size: 2_000, seed: smallTables},
	{name: "text", size: 800_000, seed: textKeyedTable, isOneTable: true},
	{name: "distant", data: "four", toTarget: 20 * time.Millisecond},
	{name: "distant-source", data: "four", toSource: 20 * time.Millisecond},
}

func findCopyLoad(r *run, name string) copyLoad {
	i := slices.IndexFunc(copyLoads, func(l copyLoad) bool { return l.name == name })
	if i < 0 {
		r.Fatalf("there is no load called %q", name)
	}
	return copyLoads[i]
}

// makeCopySource returns a load's source in dir, and writes it first if it is not there.
func makeCopySource(r *run, v lab.Version, load copyLoad, dir string, scale float64) *backlog {
	if load.data != "" {
		load = findCopyLoad(r, load.data)
	}
	size := max(int(float64(load.size)*scale), 1)
	b := &backlog{dir: filepath.Join(dir, string(v), fmt.Sprint("copy-", load.name, "-", size))}
	note := filepath.Join(b.dir, "source.json")
	if data, err := os.ReadFile(note); err == nil {
		lab.Must(r, json.Unmarshal(data, b))
		return b
	}
	lab.Must(r, os.RemoveAll(b.dir))
	r.part(func(r *run) {
		s := lab.Start(r, v, append(tuned(v), serverIDFlags["source"])...)
		s.Exec("CREATE DATABASE sbtest")
		load.seed(r, s, size)
		tables := tableNames(s)
		s.Rows("ANALYZE TABLE " + strings.Join(tables, ","))
		for _, table := range tables {
			b.Rows += int(s.Int("SELECT COUNT(*) FROM " + table))
		}
		b.Checksums = checksums(s)
		s.Exec("FLUSH BINARY LOGS")
		s.Exec("PURGE BINARY LOGS TO ?", s.BinlogFile().Name)
		s.Shutdown()
		lab.Must(r, os.CopyFS(filepath.Join(b.dir, "source"), os.DirFS(s.DataDir)))
	})
	data, err := json.Marshal(b)
	lab.Must(r, cmp.Or(err, os.WriteFile(note, data, 0o600)))
	return b
}

func fourSysbenchTables(r *run, s *lab.Server, rows int) {
	sysbenchSeed("--tables=4", fmt.Sprint("--table-size=", rows))(r, s)
}

// numbersUpTo returns what follows FROM in a query whose column n runs from 1 to count.
func numbersUpTo(count int) string {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum := "1"
	var tables []string
	for weight := 1; weight < count || weight == 1; weight *= 10 {
		sum += fmt.Sprintf(" + %d * t%[1]d.d", weight)
		tables = append(tables, fmt.Sprintf("%s t%d", digits, weight))
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s) numbers WHERE n <= %d", sum, strings.Join(tables, ", "), count)
}

// largeTable has three secondary indexes: on a random number, on a random text, and on a time that rises with the key.
func largeTable(_ *run, s *lab.Server, rows int) {
	s.Script(`USE sbtest; SET sql_log_bin = 0;
		CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL, email VARCHAR(64) NOT NULL,
			placed DATETIME NOT NULL, total DECIMAL(10, 2) NOT NULL, note VARCHAR(200) NOT NULL);
		INSERT INTO orders SELECT n, CRC32(n) % 1000000, CONCAT(LEFT(MD5(n), 16), '@example.com'),
			'2020-01-01' + INTERVAL n MINUTE, CRC32(-n) % 100000 / 100, SHA2(n, 512) FROM ` + numbersUpTo(rows) + ` ORDER BY n;
		ALTER TABLE orders ADD KEY (customer), ADD KEY (email), ADD KEY (placed)`)
}

// textKeyedTable has a random text of a UUID's length as its key, in the server's default collation.
func textKeyedTable(_ *run, s *lab.Server, rows int) {
	s.Script(`USE sbtest; SET sql_log_bin = 0;
		CREATE TABLE sessions (id VARCHAR(36) PRIMARY KEY, owner INT NOT NULL, state VARCHAR(200) NOT NULL);
		INSERT INTO sessions SELECT LEFT(SHA1(n), 36) AS id, CRC32(n) % 1000000, SHA2(n, 512) FROM ` + numbersUpTo(rows) + ` ORDER BY id;
		ALTER TABLE sessions ADD KEY (owner)`)
}

// smallTables makes tables of 100 rows, each with one secondary index.
func smallTables(r *run, s *lab.Server, tables int) {
	transactions(func(n int, _ *rand.Rand) string {
		return fmt.Sprintf("CREATE TABLE sbtest.t%d (id INT PRIMARY KEY, k INT NOT NULL, c VARCHAR(120) NOT NULL, KEY (k)); "+
			"INSERT INTO sbtest.t%[1]d SELECT n, CRC32(n + %[1]d) %% 1000, SHA2(n + %[1]d, 384) FROM %s", n, numbersUpTo(100))
	})(r, s, tables)
}
