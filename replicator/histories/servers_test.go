package histories_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

// The time zones of the servers' hosts, as TZ spells them.
const (
	utc      = "UTC0"
	shanghai = "<+08>-8"
	india    = "<+0530>-5:30"
	newYork  = "EST5EDT,M3.2.0,M11.1.0"
)

// setup is what cannot change without restarting a server. Many histories share one.
type setup struct {
	from, to         lab.Version
	fromZone, toZone string
	flags            []string // for the servers at both ends
}

// usualSetups is how many of setups an ordinary test run uses.
const usualSetups = 3

// setups are taken in turn by the seeds.
var setups = []setup{
	{lab.MySQL84, lab.MySQL84, shanghai, shanghai, nil},
	{lab.MariaDB, lab.MariaDB, india, newYork, nil},
	{lab.MySQL57, lab.MySQL84, utc, utc, nil},
	{lab.MySQL80, lab.MySQL84, newYork, newYork, []string{"--binlog-row-metadata=FULL"}},
	{lab.MySQL80, lab.MySQL80, utc, utc, []string{lab.WithoutGTIDs}},
	{lab.MySQL84, lab.MySQL9, shanghai, utc, nil},
	{lab.MySQL57, lab.MySQL57, newYork, utc, nil},
	{lab.MySQL57, lab.MySQL80, shanghai, shanghai, []string{lab.WithoutGTIDs}},
	{lab.MariaDB, lab.MariaDB, utc, utc, []string{"--binlog-row-metadata=FULL", "--log-bin-compress", "--gtid-strict-mode"}},
	{lab.MariaDB, lab.MariaDB, newYork, newYork, nil},
	{lab.MySQL9, lab.MySQL9, utc, utc, nil},
	{lab.MySQL84, lab.MySQL80, utc, india, nil},
	{lab.MariaDB, lab.MySQL84, utc, utc, nil},
	{lab.MySQL80, lab.MariaDB, utc, shanghai, nil},
}

func (s setup) String() string { return fmt.Sprintf("%s to %s", s.from, s.to) }

func (s setup) hasGTIDs() bool { return !slices.Contains(s.flags, lab.WithoutGTIDs) }

func (s setup) sameFlavor() bool { return (s.from == lab.MariaDB) == (s.to == lab.MariaDB) }

// cheapFlags trade durability for speed. No history kills a server.
var cheapFlags = []string{
	"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--innodb-buffer-pool-size=64M",
	"--innodb-stats-persistent=OFF", "--innodb-adaptive-hash-index=OFF", "--loose-debug-no-sync", "--loose-sync-frm=OFF",
	"--loose-slave-parallel-workers=0", "--loose-event-scheduler=OFF", "--log-bin-trust-function-creators",
}

// sharedT lets servers outlive a history. They are stopped when the setup's test ends, but an error fails the history in hand.
type sharedT struct {
	*testing.T
	current *testing.T
}

func (s *sharedT) Fatalf(format string, args ...any) {
	s.current.Helper()
	s.current.Fatalf(format, args...)
}

// role is a server's part at the beginning of a history.
type role int

const (
	firstSource role = iota
	spareSource
	firstTarget
	spareTarget
)

// cluster holds a setup's servers. Each is started when a history first needs it.
type cluster struct {
	setup
	t       *sharedT
	servers map[role]*lab.Server
}

func newCluster(t *testing.T, s setup) *cluster {
	return &cluster{setup: s, t: &sharedT{T: t}, servers: map[role]*lab.Server{}}
}

// pipelineUser is the account that pipelines use at both ends, so that their connections can be told from the test's.
const pipelineUser = "mover"

func pipelineLogin(s *lab.Server) server.Options {
	login := s.Options()
	login.User = pipelineUser
	return login
}

// take returns a server with no data and an empty binlog.
func (c *cluster) take(r role) *lab.Server {
	if c.servers[r] == nil {
		c.servers[r] = c.start(r)
	}
	s := c.servers[r]
	wipe(s)
	return s
}

func (c *cluster) start(r role) *lab.Server {
	version, zone := c.from, c.fromZone
	if r == firstTarget || r == spareTarget {
		version, zone = c.to, c.toZone
	}
	s := lab.Prepare(c.t, version, slices.Concat(cheapFlags, c.flags)...)
	s.Env = []string{"TZ=" + zone}
	s.Launch()
	s.Await()
	s.ExecUnlogged(fmt.Sprintf("CREATE USER %s@'127.0.0.1'; GRANT ALL ON *.* TO %[1]s@'127.0.0.1'", pipelineUser))
	return s
}

// dropCrashed forgets the servers that have died, so that later histories get new ones. It returns the ends of their logs.
func (c *cluster) dropCrashed() (logs string) {
	for r, s := range c.servers {
		if s.DB.Ping() != nil {
			log, _ := os.ReadFile(filepath.Join(filepath.Dir(s.DataDir), "error.log"))
			logs += fmt.Sprintf("%s has died:\n%s\n", s.Version, log[max(0, len(log)-6000):])
			delete(c.servers, r)
		}
	}
	return logs
}

// databases are all that a history makes, on either end.
var databases = []string{"app", "aux", "shard_1", "shard_2", "moved", "merged", "other"}

func dropDatabases(s *lab.Server, names ...string) {
	s.Exec("SET foreign_key_checks = 0; DROP DATABASE IF EXISTS " + strings.Join(names, "; DROP DATABASE IF EXISTS ") + "; SET foreign_key_checks = 1")
}

// wipe keeps truelag's own tables, which are dear to make. Each history's pipeline has a name of its own.
func wipe(s *lab.Server) {
	if len(s.Rows(s.Info.ReplicaStatusSQL())) > 0 {
		forgetSource(s)
	}
	setNativeOptions(s, nil, false)
	dropDatabases(s, databases...)
	resetBinlog(s)
}

func forgetSource(s *lab.Server) {
	s.Replica("STOP REPLICA")
	s.Replica("RESET REPLICA ALL")
}

func resetBinlog(s *lab.Server) {
	killConnections(s, "command LIKE 'Binlog Dump%'")
	s.Replica("RESET BINARY LOGS AND GTIDS")
	if s.Version == lab.MariaDB {
		s.Exec("SET GLOBAL gtid_slave_pos = ''")
	}
}

func killConnections(s *lab.Server, condition string) {
	for _, row := range s.Rows("SELECT id FROM information_schema.processlist WHERE " + condition) {
		_, _ = s.DB.Exec("KILL " + row.Text("id")) // it may have ended by itself
	}
}
