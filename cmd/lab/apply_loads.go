package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

// applyLoad is one backlog to drain.
type applyLoad struct {
	name string
	// seed makes what both sides have at the start, in database sbtest. write then makes a backlog of so many transactions.
	seed  func(*run, *lab.Server)
	write func(r *run, s *lab.Server, count int)
	// long is enough transactions for a pipeline to take two seconds or more, so that its start does not decide the rate.
	// short is the number of transactions with --short.
	long, short int
	backlog     string // another load's name, if it drains that one's backlog

	targetFlags []string
	distance    time.Duration // the round trip between the two sites
	// fewTransactions says that its transactions are too few to rate a native setting by a short trial.
	fewTransactions bool
}

const writers = 16

var fourTables = []string{"--tables=4", "--table-size=100000"}

// applyLoads starts with the four that the pipeline was tuned on.
var applyLoads = []applyLoad{
	{name: "oltp", long: 120_000, short: 30_000, seed: sysbenchSeed(fourTables...), write: sysbenchRun("oltp_write_only", fourTables...)},
	{name: "insert", long: 500_000, short: 100_000, seed: sysbenchSeed(fourTables...), write: sysbenchRun("oltp_insert", fourTables...)},
	{name: "hot", long: 2_000_000, short: 60_000, seed: sysbenchSeed("--table-size=10"), write: hotUpdates},
	{name: "bulk", long: 8, short: 4, fewTransactions: true, seed: sysbenchSeed("--tables=8", "--table-size=100000"), write: transactions(bulkTransaction)},

	{name: "wide", long: 35_000, short: 10_000, seed: script(wideTable), write: transactions(wideTransaction)},
	{name: "foreign", long: 80_000, short: 10_000, seed: script(orderTables), write: transactions(orderTransaction)},
	{name: "unique", long: 160_000, short: 30_000, seed: script(accountTable), write: transactions(accountTransaction)},
	{name: "keyless", long: 300_000, short: 20_000, seed: script(keylessTables), write: transactions(keylessTransaction)},
	{name: "tables", long: 120_000, short: 40_000, seed: manyTables, write: transactions(manyTablesTransaction)},
	{name: "distant", backlog: "oltp", distance: 20 * time.Millisecond},
	{name: "cold", backlog: "oltp", targetFlags: []string{"--innodb-buffer-pool-size=32M", "--innodb-flush-method=O_DIRECT"}},
	{name: "group-commit", long: 500_000, short: 64_000, seed: sysbenchSeed("--table-size=1"), write: sysbenchRun("oltp_insert", "--table-size=1"),
		targetFlags: []string{"--binlog-group-commit-sync-delay=10000", "--binlog-group-commit-sync-no-delay-count=16"}},
}

func sysbench(r *run, s *lab.Server, load string, args []string) {
	cmd := lab.Command(r, "sysbench", s.SysbenchArgs(load, args...)...)
	// Its client library logs in to MySQL 8 through a plug-in, which is unpacked beside it.
	cmd.Env = append(cmd.Env, "MARIADB_PLUGIN_DIR="+filepath.Dir(lab.DebianFile(r, "usr/lib/*/libmariadb3/plugin/caching_sha2_password.so")))
	lab.Output(r, cmd)
}

func sysbenchSeed(args ...string) func(*run, *lab.Server) {
	return func(r *run, s *lab.Server) {
		sysbench(r, s, "oltp_write_only", append(args, "--threads=4", "prepare"))
	}
}

func sysbenchRun(load string, args ...string) func(*run, *lab.Server, int) {
	return func(r *run, s *lab.Server, events int) {
		args := append([]string{fmt.Sprint("--threads=", writers), fmt.Sprint("--events=", events), "--time=0", "--rand-type=uniform"}, args...)
		sysbench(r, s, load, append(args, "run"))
	}
}

func script(sql string) func(*run, *lab.Server) {
	return func(_ *run, s *lab.Server) { s.Script("USE sbtest;" + sql) }
}

// transactions runs the n-th transaction, from 1 to count, on whichever writer is free.
func transactions(sql func(n int, r *rand.Rand) string) func(*run, *lab.Server, int) {
	return func(r *run, s *lab.Server, count int) {
		var next atomic.Int64
		var group errgroup.Group
		for range writers {
			group.Go(func() error {
				for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
					random := rand.New(rand.NewPCG(1, uint64(n)))
					_, err := s.DB.Exec("BEGIN;" + sql(n, random) + ";COMMIT")
					if err != nil && !errno.IsConflict(server.Errno(err)) {
						return err
					}
				}
				return nil
			})
		}
		lab.Must(r, group.Wait())
	}
}

// hotUpdates runs the statement of sysbench's oltp_update_index on ten rows. A loop in the server writes millions of them sooner than sysbench does.
func hotUpdates(_ *run, s *lab.Server, count int) {
	s.Script(`SET sql_log_bin = 0;
		DELIMITER //
		CREATE PROCEDURE sbtest.hot(remaining INT) BEGIN
			DECLARE picked INT;
			WHILE remaining > 0 DO
				SET picked = 1 + FLOOR(RAND() * 10), remaining = remaining - 1;
				UPDATE sbtest.sbtest1 SET k = k + 1 WHERE id = picked;
			END WHILE;
		END//
		DELIMITER ;
		SET sql_log_bin = 1;
		CALL sbtest.hot(` + fmt.Sprint(count) + ")")
}

// bulkTransaction doubles the rows of the n-th table.
func bulkTransaction(n int, _ *rand.Rand) string {
	return fmt.Sprintf("INSERT INTO sbtest.sbtest%d SELECT id + 100000, k, c, pad FROM sbtest.sbtest%[1]d", n)
}

// numbers is a subquery of the numbers n from 0 below a power of ten.
func numbers(digits int) string {
	const ten = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum := "0"
	from := make([]string, digits)
	for i := range from {
		sum = fmt.Sprintf("(%s) * 10 + t%d.d", sum, i)
		from[i] = fmt.Sprintf("%s t%d", ten, i)
	}
	return fmt.Sprintf("(SELECT %s n FROM %s) numbers", sum, strings.Join(from, ", "))
}

const wideValues = `%s, 0, NOW(6), 12345.678, REPEAT('t', 200),
	JSON_OBJECT('id', RAND(), 'tags', JSON_ARRAY(1, 2, 3), 'text', REPEAT(SHA2(RAND(), 256), 15)), REPEAT(UNHEX(SHA2(RAND(), 512)), 64)`

var wideTable = `CREATE TABLE wide (id INT PRIMARY KEY, n INT, at DATETIME(6), price DECIMAL(12,3), title VARCHAR(255), doc JSON, body BLOB, KEY (at));
	INSERT INTO wide SELECT ` + fmt.Sprintf(wideValues, "n") + " FROM " + numbers(4)

// wideTransaction inserts one row of 5 kB and updates another.
func wideTransaction(n int, r *rand.Rand) string {
	return fmt.Sprintf("INSERT INTO sbtest.wide VALUES (%s); UPDATE sbtest.wide SET n = n + 1, doc = JSON_SET(doc, '$.n', n) WHERE id = %d",
		fmt.Sprintf(wideValues, fmt.Sprint(10_000+n)), r.IntN(10_000))
}

var orderTables = `CREATE TABLE customers (id INT PRIMARY KEY, spent INT, name VARCHAR(100));
	CREATE TABLE orders (id INT PRIMARY KEY, customer INT, note VARCHAR(100), FOREIGN KEY (customer) REFERENCES customers (id));
	CREATE TABLE items (ord INT, line INT, product INT, PRIMARY KEY (ord, line), FOREIGN KEY (ord) REFERENCES orders (id) ON DELETE CASCADE);
	INSERT INTO customers SELECT n, 0, REPEAT('c', 60) FROM ` + numbers(4)

// orderTransaction places an order of three items, and one time in ten deletes an old one.
func orderTransaction(n int, r *rand.Rand) string {
	sql := fmt.Sprintf(`UPDATE sbtest.customers SET spent = spent + 1 WHERE id = %d; INSERT INTO sbtest.orders VALUES (%d, %[1]d, REPEAT('o', 60));
		INSERT INTO sbtest.items VALUES (%[2]d, 1, 7), (%[2]d, 2, 8), (%[2]d, 3, 9)`, r.IntN(10_000), n)
	if n%10 == 0 && n > 200 {
		sql += fmt.Sprint("; DELETE FROM sbtest.orders WHERE id = ", n/2)
	}
	return sql
}

var accountTable = `CREATE TABLE accounts (id INT PRIMARY KEY, mail VARCHAR(80) UNIQUE, phone BIGINT UNIQUE, token CHAR(32) UNIQUE, logins INT);
	INSERT INTO accounts SELECT n, CONCAT(LEFT(SHA2(n, 256), 20), '@example.org'), n * 7919, LEFT(SHA2(n, 512), 32), 0 FROM ` + numbers(5)

// accountTransaction adds a row, changes a unique value, or changes another column.
func accountTransaction(n int, r *rand.Rand) string {
	return [...]string{
		fmt.Sprintf("INSERT INTO sbtest.accounts VALUES (%d, '%x@example.org', -%[1]d, '%[2]x', 0)", 100_000+n, r.Uint64()),
		fmt.Sprintf("UPDATE sbtest.accounts SET token = '%x' WHERE id = %d", r.Uint64(), r.IntN(100_000)),
		fmt.Sprintf("UPDATE sbtest.accounts SET logins = logins + 1 WHERE id = %d", r.IntN(100_000)),
	}[n%3]
}

var keylessTables = `CREATE TABLE log (at DATETIME(6), who INT, what VARCHAR(200), KEY (who));
	INSERT INTO log SELECT NOW(6), n, REPEAT('l', 100) FROM ` + numbers(4)

// keylessTransaction mostly appends. One in five updates or deletes by an index that is not unique.
func keylessTransaction(n int, r *rand.Rand) string {
	who := r.IntN(10_000)
	switch n % 10 {
	case 0:
		return fmt.Sprintf("UPDATE sbtest.log SET at = NOW(6) WHERE who = %d LIMIT 1", who)
	case 5:
		return fmt.Sprintf("DELETE FROM sbtest.log WHERE who = %d LIMIT 1", who)
	default:
		return fmt.Sprintf("INSERT INTO sbtest.log VALUES (NOW(6), %d, REPEAT('l', 100))", who)
	}
}

const tableCount = 2000

func manyTables(r *run, s *lab.Server) {
	transactions(func(n int, _ *rand.Rand) string {
		return fmt.Sprintf("CREATE TABLE sbtest.t%d (id INT PRIMARY KEY, n INT, text VARCHAR(100))", n-1)
	})(r, s, tableCount)
}

func manyTablesTransaction(n int, r *rand.Rand) string {
	return fmt.Sprintf("INSERT INTO sbtest.t%d VALUES (%d, 0, REPEAT('x', 100)) ON DUPLICATE KEY UPDATE n = n + 1", r.IntN(tableCount), n%20)
}
