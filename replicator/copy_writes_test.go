package replicator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// busyTable is some tables, and the writes that go on while they are copied.
// In the writes, each of $a and $b stands for one random row number.
type busyTable struct {
	name   string
	create string
	writes []string
}

const busyRows = 3000

var busyTables = []busyTable{
	{
		"keys_move",
		`CREATE TABLE t (id BIGINT PRIMARY KEY, u INT UNIQUE, k INT, pad CHAR(40), KEY (k));
		INSERT INTO t SELECT i * 4 - 9000, i, i, MD5(i) FROM $numbers`,
		[]string{
			"UPDATE IGNORE t SET id = $b * 4 - 8999 WHERE u = $a", "UPDATE t SET k = k + 1 WHERE u = $a", "UPDATE t SET k = k + 1 WHERE u < 3",
			"DELETE FROM t WHERE u = $a", "INSERT IGNORE INTO t VALUES ($a * 4 - 8998, $b, 0, 'new')",
			"BEGIN; UPDATE t SET u = NULL WHERE u = $a; UPDATE t SET u = $a WHERE u = $b; COMMIT",
		},
	},
	{
		"text_key",
		`CREATE TABLE t (name VARCHAR(40) CHARSET latin1 COLLATE latin1_swedish_ci, at DATETIME(3), u INT UNIQUE, k INT, PRIMARY KEY (name, at));
		INSERT INTO t SELECT CONCAT(ELT(1 + i % 5, 'a', 'B', 'Å', 'z', 'É'), i % 7), '2020-01-01' + INTERVAL i * 100000 MICROSECOND, i, 0 FROM $numbers`,
		[]string{
			"UPDATE IGNORE t SET name = CONCAT(ELT(1 + $b % 5, 'A', 'b', 'å', 'Z', 'e'), $b % 7) WHERE u = $a", "UPDATE t SET k = k + 1 WHERE u = $a",
			"UPDATE t SET name = UPPER(name) WHERE u = $a", "DELETE FROM t WHERE u = $a", "INSERT IGNORE INTO t VALUES ('b3', '2020-01-01' + INTERVAL $a SECOND, $b, 1)",
		},
	},
	{
		"no_key",
		`CREATE TABLE t (a INT, b INT, KEY (a)); INSERT INTO t SELECT i DIV 2, 0 FROM $numbers`,
		[]string{"INSERT INTO t VALUES (1, 1)", "UPDATE t SET b = b + 1 WHERE a = $a LIMIT 1", "DELETE FROM t WHERE a = $a LIMIT 1"},
	},
	{
		"cascades",
		`CREATE TABLE parent (id INT PRIMARY KEY, k INT);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE link (parent INT, n INT, PRIMARY KEY (parent, n), FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE SET NULL);
		CREATE TABLE note (id INT PRIMARY KEY, child INT, FOREIGN KEY (child) REFERENCES child (id));
		INSERT INTO parent SELECT i, 0 FROM $numbers; INSERT INTO child SELECT id, 3001 - id FROM parent;
		INSERT INTO link SELECT id, 1 FROM parent WHERE id % 10 = 0; INSERT INTO tree SELECT id, NULLIF(id DIV 2, 0) FROM parent WHERE id < 500 ORDER BY id`,
		[]string{
			"DELETE IGNORE FROM parent WHERE id = $a", "UPDATE IGNORE parent SET id = -id WHERE id = $a", "UPDATE parent SET k = k + 1 WHERE id = $a",
			"UPDATE IGNORE child SET parent = $b WHERE id = $a", "DELETE FROM tree WHERE id = $a", "INSERT IGNORE INTO note VALUES ($a, $b)",
		},
	},
	{
		"xa",
		`CREATE TABLE t (id INT PRIMARY KEY, k INT); INSERT INTO t SELECT i, 0 FROM $numbers`,
		[]string{
			"XA START '$a.$b'; UPDATE t SET k = k + 1 WHERE id = $a; XA END '$a.$b'; XA PREPARE '$a.$b'; XA COMMIT '$a.$b'",
			"DO SLEEP(0.05)", // A pipeline applies XA transactions one at a time.
			"BEGIN; UPDATE t SET k = k + 1 WHERE id = $a; SAVEPOINT s; DELETE FROM t WHERE id = $b; ROLLBACK TO s; COMMIT",
		},
	},
}

// writeMeanwhile has two sessions run random writes until stop is called.
// A copy waits while its stream is behind. So the writes thin out after a while, or a slow machine would never finish.
func writeMeanwhile(t *testing.T, source *lab.Server, database string, writes []string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	thinsOutAt := time.Now().Add(10 * time.Second)
	var writers sync.WaitGroup
	for seed := range uint64(2) {
		session := source.Session()
		session.Exec("USE " + database)
		writers.Go(func() {
			defer session.Close()
			random := rand.New(rand.NewPCG(seed, 1))
			for pace := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-pace {
				values := strings.NewReplacer("$a", fmt.Sprint(1+random.IntN(busyRows)), "$b", fmt.Sprint(1+random.IntN(busyRows)))
				if session.Try(values.Replace(writes[random.IntN(len(writes))])) != nil {
					_ = session.Try("ROLLBACK") // The two sessions can deadlock.
				}
				time.Sleep(time.Since(thinsOutAt) / 20)
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func copySetups() []setup {
	setups := []setup{
		{from: lab.MySQL84, to: lab.MySQL84, writer: writer.Rows},
		{from: lab.MariaDB, to: lab.MariaDB, writer: writer.Rows},
	}
	if !lab.Full() {
		return setups
	}
	return append(setups,
		setup{from: lab.MySQL84, to: lab.MySQL84, writer: writer.SQL, relay: true},
		setup{from: lab.MySQL80, to: lab.MySQL80, writer: writer.Rows, flags: []string{lab.WithoutGTIDs, "--binlog-row-image=MINIMAL"}},
		setup{from: lab.MySQL57, to: lab.MySQL84, writer: writer.Rows},
		setup{from: lab.MySQL57, to: lab.MySQL57, writer: writer.Rows},
		setup{from: lab.MySQL9, to: lab.MySQL9, writer: writer.Rows},
		setup{from: lab.MariaDB, to: lab.MySQL84, writer: writer.Auto},
		setup{from: lab.MySQL84, to: lab.MariaDB, writer: writer.Auto})
}

// The pipeline is stopped after each of its first commits. So the next run meets writes on a table that is partly copied.
func TestCopyIsExactUnderWritesAndRestarts(t *testing.T) {
	t.Parallel()
	for _, s := range copySetups() {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, s.from, s.to, s.flags...)
			if s.from != lab.MariaDB {
				// Some transaction is then nearly always logged and not yet visible, so that the snapshots need their patches.
				p.source.Exec("SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 2000")
			}
			for _, busy := range busyTables {
				t.Run(busy.name, func(t *testing.T) {
					p.source.Exec("CREATE DATABASE " + busy.name + "; USE " + busy.name + ";" + strings.ReplaceAll(busy.create, "$numbers", numbers(busyRows)))
					stop := writeMeanwhile(t, p.source, busy.name, busy.writes)
					o := s.options(t, p)
					o.Start, o.Rules = p.copyOptions(busy.name).Start, p.copyOptions(busy.name).Rules
					o.Workers = 1
					o.Batch = 20
					for range 4 {
						if p.copySome(t, o) {
							break
						}
					}
					o.Workers = 3
					r := p.run(t, o)
					r.catchUp()
					stop()
					r.catchUp()
					p.same(t, busy.name)
					require.Nil(t, r.Stats().Copy)
				})
			}
		})
	}
}
