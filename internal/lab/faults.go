package lab

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
)

// MonitorPassword is the password of MonitorAccount.
const MonitorPassword = "planted-pa55word"

// MonitorAccount makes an account with the least grants for monitoring and for the other actions, and no more.
func (s *Server) MonitorAccount(also ...server.Action) server.Options {
	s.t.Helper()
	account := quote.Account("truelag", "%")
	grants := s.Info.GrantSQL(account, append(also, server.ReadStatus, server.ReadBinlogPosition, server.ReadWork)...)
	create := "CREATE USER IF NOT EXISTS " + account + " IDENTIFIED BY '" + MonitorPassword + "'; "
	s.ExecUnlogged(create + strings.TrimSuffix(strings.Join(grants, " "), ";"))
	return server.Options{Name: s.Name(), Address: s.Address, User: "truelag", Password: MonitorPassword}
}

// LongUpdate prepares a table of 2^doublings rows, and returns one UPDATE of them all that runs for at least that long.
func LongUpdate(source *Server, doublings int, least time.Duration) string {
	source.t.Helper()
	source.Exec("CREATE TABLE lab.wide (id INT PRIMARY KEY, n INT NOT NULL, pad CHAR(100) NOT NULL) CHARSET latin1; INSERT INTO lab.wide VALUES (0, 0, '')")
	for i := range doublings {
		source.Exec("INSERT INTO lab.wide SELECT id + ?, 0, REPEAT('w', 100) FROM lab.wide", 1<<i)
	}
	return fmt.Sprintf("UPDATE lab.wide SET n = n + 1 + IF(id = 0, SLEEP(%g), 0)", least.Seconds())
}

// Clock sets a server's wall clock from outside, through libfaketime.
type Clock struct {
	t    T
	file string
}

// FakeClock lets a test shift the server's wall clock. It must be called between Prepare and Launch.
func (s *Server) FakeClock() Clock {
	s.t.Helper()
	c := Clock{s.t, WriteFile(s.t, "clock", "+0")}
	s.Env = append(s.Env, FakeTime(s.t), "FAKETIME_TIMESTAMP_FILE="+c.file, "FAKETIME_CACHE_DURATION=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0")
	return c
}

// FakeTime returns the environment variable that loads libfaketime.
func FakeTime(t T) string {
	t.Helper()
	return "LD_PRELOAD=" + DebianFile(t, "usr/lib/*/faketime/libfaketimeMT.so.1")
}

// Shift puts the clock this far from the true time, within a second.
func (c Clock) Shift(by time.Duration) {
	c.t.Helper()
	Must(c.t, os.WriteFile(c.file+".new", fmt.Appendf(nil, "%+d", int(by.Seconds())), 0o600))
	Must(c.t, os.Rename(c.file+".new", c.file))
}

// PTHeartbeat runs the real pt-heartbeat on percona.heartbeat. env can set its zone or its clock.
func (s *Server) PTHeartbeat(env []string, args ...string) *Process {
	s.t.Helper()
	// On MySQL 8.4 it works only with this short table and the server's id.
	s.Exec("CREATE DATABASE IF NOT EXISTS percona; CREATE TABLE IF NOT EXISTS percona.heartbeat (ts varchar(26) NOT NULL, server_id int unsigned PRIMARY KEY)")
	cmd := Command(s.t, "pt-heartbeat", append(args, "--update", "--no-version-check", "--database=percona", "--user=root",
		"--socket="+s.Socket, fmt.Sprint("--master-server-id=", s.ID))...)
	cmd.Env = append(cmd.Env, env...)
	return Background(s.t, cmd)
}
