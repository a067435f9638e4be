package main

import (
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

// axes are the ways in which an input can be wide. Those that need many servers or tables use MariaDB, which is lighter.
var axes = []struct {
	name  string
	usual int
	build func(r *run, size int) *input
}{
	{"small-mariadb", 0, func(r *run, _ int) *input { return pairInput("MariaDB pair", r, loadedPair(r, lab.MariaDB)) }},
	{"servers", 3, serversInput},
	{"discovered", 3, discoveredInput},
	{"names", 30, namesInput},
	{"channels", 3, channelsInput},
	{"tables", 500, tablesInput},
	{"small-mysql", 0, func(r *run, _ int) *input { return pairInput("MySQL pair", r, loadedPair(r, lab.MySQL84)) }},
	{"uuids", 100, uuidsInput},
	{"binlog", 100, binlogInput},
	{"rows", 1, rowsInput},
}

// input is a healthy topology under load.
type input struct {
	run      *run
	title    string
	source   *lab.Server // This server's binlog is read, and init starts from it.
	config   string
	channels int
	purged   string // These GTIDs are in none of the source's binlog files.
	aliased  bool
	write    func() // If this is set, it commits the wide part again, for the exporter to inspect.
}

func isBehind(r status.Replica) bool { return !caughtUp(r) }

func newInput(title string, r *run, channels int, servers ...*lab.Server) *input {
	return &input{run: r, title: title, source: servers[0], config: lab.Config(servers...) + "    inspect: true\n", channels: channels}
}

func loadedPair(r *run, v lab.Version, flags ...string) lab.Pair {
	return lab.StartPair(r, v, lab.Channel{}, flags...)
}

func pairInput(title string, r *run, p lab.Pair) *input {
	p.Replica.CatchUp(p.Source)
	return newInput(title, r, 1, p.Source, p.Replica)
}

// writtenInput returns a pair that is wide in what its binlog holds.
func writtenInput(title string, r *run, p lab.Pair, write func()) *input {
	write()
	in := pairInput(title, r, p)
	in.write = write
	return in
}

func serversInput(r *run, n int) *input {
	servers := lab.StartAll(r, lab.MariaDB, n)
	for _, replica := range servers[1:] {
		replica.Exec("SET GLOBAL read_only = ON")
		replica.Follow(servers[0])
	}
	lab.StartLoad(r, servers[0])
	return newInput(fmt.Sprint(n, " servers"), r, n-1, servers...)
}

// discoveredInput is serversInput with only the source listed.
func discoveredInput(r *run, n int) *input {
	in := serversInput(r, n)
	in.title = fmt.Sprint(n, " discovered")
	in.config = lab.Config(in.source) + "    inspect: true\n    discover: {replication: true, allow: [127.0.0.1]}\n"
	return in
}

// namesInput lists one replica under many names, to go past the number of servers that one machine can run.
func namesInput(r *run, n int) *input {
	p := loadedPair(r, lab.MariaDB, "--max-connections=10000")
	config := lab.Config(p.Source) + aliases(r, "replica", p.Replica, n-1) + "    inspect: true\n"
	return &input{run: r, title: fmt.Sprint(n, " names"), source: p.Source, config: config, channels: n - 1, aliased: true}
}

func channelsInput(r *run, n int) *input {
	servers := lab.StartAll(r, lab.MariaDB, n+1)
	replica := servers[n]
	replica.Exec("SET GLOBAL read_only = ON")
	for _, source := range servers[:n] {
		source.Exec("SET GLOBAL gtid_domain_id = ?; SET gtid_domain_id = ?; CREATE DATABASE "+source.Name(), source.ID, source.ID)
		replica.FollowOn(source, lab.Channel{Name: source.Name()})
	}
	lab.StartLoad(r, servers[0])
	return newInput(fmt.Sprint(n, " channels"), r, n, servers...)
}

func tablesInput(r *run, n int) *input {
	p := loadedPair(r, lab.MariaDB, "--innodb-file-per-table=OFF", "--sync-frm=OFF")
	onEach := func(format string) {
		for i := range n {
			p.Source.Exec(fmt.Sprintf(format, i))
		}
	}
	onEach("CREATE TABLE lab.t%d (id INT PRIMARY KEY AUTO_INCREMENT)")
	return writtenInput(fmt.Sprint(n, " tables"), r, p, func() { onEach("INSERT INTO lab.t%d VALUES ()") })
}

// retiredGTIDs returns a GTID set with the transactions of n former sources.
func retiredGTIDs(n int) string {
	retired := make([]string, n)
	for i := range retired {
		retired[i] = fmt.Sprintf("%08x-0000-0000-0000-000000000000:1-%d", uint32(i+1)*2654435761, 1_000_000+i)
	}
	return strings.Join(retired, ",")
}

func uuidsInput(r *run, n int) *input {
	servers := lab.StartAll(r, lab.MySQL84, 2)
	purged := retiredGTIDs(n)
	for _, s := range servers {
		s.Exec("SET GLOBAL gtid_purged = ?", purged)
	}
	servers[1].Exec("SET GLOBAL read_only = ON")
	servers[1].Follow(servers[0])
	lab.StartLoad(r, servers[0])
	in := newInput(fmt.Sprint(n, " UUIDs"), r, 1, servers...)
	in.purged = purged
	return in
}

// blackHole is a pair with a table that logs its rows and stores none.
func blackHole(r *run) lab.Pair {
	p := loadedPair(r, lab.MySQL84)
	p.Source.Exec("CREATE TABLE lab.hole (id INT PRIMARY KEY, pad LONGBLOB) ENGINE=BLACKHOLE")
	return p
}

func binlogInput(r *run, mebibytes int) *input {
	p := blackHole(r)
	return writtenInput(fmt.Sprint(mebibytes, " MiB of binlog"), r, p, func() {
		for range mebibytes {
			p.Source.Exec(`INSERT INTO lab.hole
				WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1000) SELECT n, REPEAT('x', 1035) FROM r`)
		}
	})
}

func rowsInput(r *run, mebibytes int) *input {
	p := blackHole(r)
	return writtenInput(fmt.Sprintf("10 rows of %d MiB", mebibytes), r, p, func() {
		for id := range 10 {
			p.Source.Exec("INSERT INTO lab.hole VALUES (?, REPEAT('x', ?))", id, mebibytes<<20)
		}
	})
}
