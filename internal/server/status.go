package server

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
)

// Status takes a reading in one round trip. It asks for nothing that needs the binlog's lock, which a large commit holds.
func (c *Conn) Status(ctx context.Context) (r lag.Reading, err error) {
	if err := c.Connect(ctx); err != nil {
		return r, err
	}
	err = c.Do(ctx, c.statusAction(), func(conn *sql.Conn) error {
		if c.statusSQL == "" {
			c.statusSQL = c.buildStatusSQL()
		}
		r.Asked = time.Now()
		results, err := queryAll(ctx, conn, c.statusSQL)
		if r.Answered = time.Now(); err != nil {
			return err
		}
		return c.parseStatus(results, &r)
	})
	return r, err
}

func (c *Conn) inGroup() bool { return c.traits.groupReplication && c.IsMySQL(8, 0, 2) }

func (c *Conn) statusAction() Action {
	if c.inGroup() {
		return readGroup
	}
	return ReadStatus
}

// MonitorActions lists what monitoring the connected server takes, the heartbeat aside.
func (c *Conn) MonitorActions() []Action {
	return []Action{c.statusAction(), ReadBinlogPosition, ReadWork}
}

// LogsBinlog reports whether the connected server has a binlog.
func (c *Conn) LogsBinlog() bool { return c.traits.logsBinlog }

func (c *Conn) buildStatusSQL() string {
	gtids := "@@gtid_mode AS mode, @@GLOBAL.gtid_executed AS applied"
	if c.Flavor == MariaDB {
		gtids = "@@gtid_binlog_pos AS logged, @@gtid_slave_pos AS applied, @@gtid_current_pos AS current, @@gtid_binlog_state AS state"
	}
	statements := "SELECT @@GLOBAL.server_id AS id, @@read_only AS ro, @@timestamp AS clock, " + gtids + "; " + c.ReplicaStatusSQL()
	if c.inGroup() {
		statements += "; " + groupSQL
	}
	return statements
}

// setReader parses GTID sets and keeps the first error, so that a row can be read in one expression.
type setReader struct{ err error }

func (s *setReader) read(row Row, column string) position.Set {
	set, err := position.ParseSet(row.Text(column))
	if s.err == nil {
		s.err = err
	}
	return set
}

func (c *Conn) parseStatus(results [][]Row, r *lag.Reading) error {
	if len(results) < 2 || len(results[0]) != 1 {
		return errors.New("the reply is not a server's status")
	}
	var sets setReader
	self := results[0][0]
	r.Identity = lag.Identity{ServerID: uint32(self.Uint("id")), UUID: c.UUID}
	r.ReadOnly = self.Text("ro") != "0" && self.Text("ro") != "OFF"
	r.Clock, r.LogsUpdates = self.time("clock"), c.traits.logsBinlog && c.traits.logsUpdates
	r.Replayed = sets.read(self, "applied")

	hasGTIDs := c.Flavor == MariaDB || self.Text("mode") == "ON"
	switch {
	case c.Flavor == MariaDB:
		var err error
		if r.LastWrites, err = position.ParseState(self.Text("state")); err != nil {
			return err
		}
		r.Logged = lag.Maybe[position.Set]{Value: sets.read(self, "logged"), Known: c.traits.logsBinlog}
	case hasGTIDs && r.LogsUpdates:
		r.Logged = lag.Some(r.Replayed)
	case hasGTIDs:
		r.Logged = lag.Some(r.Replayed.Only(func(s position.Stream) bool { return s.Origin() == c.UUID }))
	}

	for _, row := range results[1] {
		applied := r.Replayed
		if row.Text("using_gtid") == "Current_Pos" {
			applied = sets.read(self, "current")
		}
		channel := parseChannel(row)
		channel.HasGTIDs, channel.Applied.GTIDs = hasGTIDs, applied
		// Neither server counts what it had before its relay log began.
		channel.Received.GTIDs = applied.Union(sets.read(row, "retrieved_gtid_set")).Union(sets.read(row, "gtid_io_pos"))
		r.Channels = append(r.Channels, channel)
	}
	if len(results) > 2 {
		r.Channels = appendGroup(r.Channels, results[2], r, &sets)
	}
	return sets.err
}

func parseChannel(row Row) lag.Channel {
	c := lag.Channel{
		Name:    strings.ToValidUTF8(row.Text("channel_name"), "\uFFFD"),
		Source:  lag.Identity{ServerID: uint32(row.Uint("source_server_id")), UUID: row.Text("source_uuid")},
		Address: row.Text("source_host") + ":" + row.Text("source_port"),

		Receiver: parseThread(row.Text("replica_io_running"), row.Uint("last_io_errno"), row.Text("last_io_error")),
		Applier:  parseThread(row.Text("replica_sql_running"), row.Uint("last_sql_errno"), row.Text("last_sql_error")),

		Received: position.Position{File: position.File{Name: row.Text("source_log_file"), Offset: row.Uint("read_source_log_pos")}},
		Applied:  position.Position{File: position.File{Name: row.Text("relay_source_log_file"), Offset: row.Uint("exec_source_log_pos")}},

		AutoPosition:   row.Text("auto_position") == "1" || strings.HasSuffix(row.Text("using_gtid"), "_Pos"),
		OnlyDomains:    parseDomains(row.Text("replicate_do_domain_ids")),
		IgnoredDomains: parseDomains(row.Text("replicate_ignore_domain_ids")),
		Delay:          lag.Seconds(row.Uint("sql_delay")),
	}
	if _, ok := row.Lookup("seconds_behind_source"); ok {
		c.SecondsBehind = lag.Some(lag.Seconds(row.Uint("seconds_behind_source")))
	}
	for _, filter := range filterColumns {
		c.Filtered = c.Filtered || row.Text(filter) != ""
	}
	return c
}

var filterColumns = [...]string{
	"replicate_do_db", "replicate_ignore_db", "replicate_do_table", "replicate_ignore_table",
	"replicate_wild_do_table", "replicate_wild_ignore_table", "replicate_rewrite_db",
}

// These take only what comes before any quoted row or statement.
var (
	failedTable       = regexp.MustCompile(`^Could not execute \w+ event on table ([^;]{1,200});`)
	failedTransaction = regexp.MustCompile(`^[^']*failed executing transaction '([0-9a-f-]{36}:[\w:]+)'`)
)

func parseThread(running string, errno uint64, message string) lag.Thread {
	t := lag.Thread{State: lag.ThreadConnecting, Errno: uint16(errno)}
	switch running {
	case "Yes":
		t.State = lag.ThreadRunning
	case "No":
		t.State = lag.ThreadStopped
	}
	if errno == 0 {
		return t
	}
	t.Error = Describe(t.Errno, "") // an applier adds the failed statement to any message
	if m := failedTable.FindStringSubmatch(message); m != nil {
		t.Error += ", in table " + m[1]
	}
	if m := failedTransaction.FindStringSubmatch(message); m != nil {
		t.Error += ", in transaction " + m[1]
	}
	return t
}

func parseDomains(list string) []uint32 {
	var domains []uint32
	for field := range strings.SplitSeq(list, ",") {
		if n, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32); err == nil {
			domains = append(domains, uint32(n))
		}
	}
	return domains
}

// time reads Unix seconds with a fraction. 0 and NULL give the zero time.
func (r Row) time(column string) time.Time {
	seconds, _ := strconv.ParseFloat(r.Text(column), 64)
	if seconds <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6)))
}

// BinlogFile reads the end of the binlog. It waits for any commit that is being written there, so it wants a
// connection of its own.
func (c *Conn) BinlogFile(ctx context.Context) (at position.File, read lag.Bracket, err error) {
	err = c.Do(ctx, ReadBinlogPosition, func(conn *sql.Conn) error {
		read.Asked = time.Now()
		rows, err := Query(ctx, conn, c.BinlogStatusSQL())
		if read.Answered = time.Now(); err != nil {
			return err
		}
		if len(rows) != 1 {
			return errors.New("log_bin is off")
		}
		at = position.File{Name: rows[0].Text("file"), Offset: rows[0].Uint("position")}
		return nil
	})
	return at, read, err
}
