package server

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// Status takes a reading in one round trip. It asks for nothing that needs the binlog's lock, which a large commit holds.
func (c *Conn) Status(ctx context.Context) (reading.Reading, error) { return c.read(ctx, wholeStatus) }

// Sample is Status at less cost to the server, for a caller that asks several times a second. Positions and threads are
// always current. Whether the server is read-only, and whether a source has become a replica, may be a second old.
func (c *Conn) Sample(ctx context.Context) (reading.Reading, error) {
	part, last := wholeStatus, &c.last
	// Only a figure above 0 needs the clock that goes with it.
	needsClock := func(channel Row) bool { return channel.Text("seconds_behind_source") != "0" }
	switch {
	case c.conn == nil || time.Since(last.at) >= time.Second || c.inGroup():
	case len(last.channels) == 0:
		part = selfOnly
	case c.Flavor == MySQL && !slices.ContainsFunc(last.channels, needsClock):
		part = channelsOnly
	}
	r, err := c.read(ctx, part)
	if err == nil && part == channelsOnly && len(r.Channels) == 0 {
		return c.Status(ctx) // with its channels went the row that held its position
	}
	return r, err
}

// statusPart is which of the status statements to run.
type statusPart uint8

const (
	wholeStatus statusPart = iota
	selfOnly
	channelsOnly
)

// statusRows are the replies to the status statements.
type statusRows struct {
	self            Row
	channels, group []Row
	at              time.Time // when all of them were last read
}

func (c *Conn) read(ctx context.Context, part statusPart) (r reading.Reading, err error) {
	if err := c.Connect(ctx); err != nil {
		return r, err
	}
	err = c.Do(ctx, c.statusAction(), func(conn *sql.Conn) error {
		if err := c.readPlacement(ctx, conn); err != nil {
			return err
		}
		r.Asked = time.Now()
		results, err := queryAll(ctx, conn, c.statusSQL(part))
		if r.Answered = time.Now(); err != nil {
			return err
		}
		switch last := &c.last; {
		case part == channelsOnly:
			last.channels = results[0]
		case len(results[0]) != 1 || (part == wholeStatus && len(results) < 2):
			return errors.New("the reply is not a server's status")
		case part == selfOnly:
			last.self = results[0][0]
		default:
			*last = statusRows{results[0][0], results[1], slices.Concat(results[2:]...), r.Asked.Add(r.Answered.Sub(r.Asked) / 2)}
		}
		return c.parseStatus(part, &r)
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

func (c *Conn) statusSQL(part statusPart) string {
	const common = "SELECT @@GLOBAL.server_id AS id, @@read_only AS ro, @@timestamp AS clock, "
	// The variables are read one after another. In this order, a commit in between is seen twice and never missed.
	self := common + "@@gtid_mode AS mode, @@GLOBAL.gtid_executed AS applied"
	switch {
	case c.Flavor == MariaDB:
		self = common + "@@gtid_slave_pos AS applied, @@gtid_binlog_state AS state, @@gtid_binlog_pos AS logged"
	case part == wholeStatus:
		self = common + "@@gtid_mode AS mode, @@GLOBAL.gtid_owned AS owned, @@GLOBAL.gtid_executed AS applied"
	}
	switch {
	case part == selfOnly:
		return self
	case part == channelsOnly:
		return c.ReplicaStatusSQL()
	case c.inGroup():
		return self + "; " + c.ReplicaStatusSQL() + "; " + groupSQL
	}
	return self + "; " + c.ReplicaStatusSQL()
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

func (c *Conn) parseStatus(part statusPart, r *reading.Reading) error {
	var sets setReader
	self := c.last.self
	r.Identity = reading.Identity{ServerID: uint32(self.Uint("id")), UUID: c.UUID}
	r.ReadOnly = self.On("ro") || c.placement.storageReadOnly
	r.Addresses, r.Cluster, r.HasBinlog = c.placement.addresses, c.placement.cluster, c.traits.logsBinlog
	r.Clock, r.LogsUpdates = self.time("clock"), c.traits.logsBinlog && c.traits.logsUpdates
	if part == channelsOnly && len(c.last.channels) > 0 {
		r.Clock, r.Replayed = r.Clock.Add(r.Asked.Sub(c.last.at)), sets.read(c.last.channels[0], "executed_gtid_set")
	} else {
		r.Replayed = sets.read(self, "applied")
	}

	hasGTIDs := c.Flavor == MariaDB || self.Text("mode") == "ON"
	switch {
	case c.Flavor == MariaDB:
		var err error
		if r.LastWrites, err = position.ParseState(self.Text("state")); err != nil {
			return err
		}
		r.Logged = reading.Maybe[position.Set]{Value: sets.read(self, "logged"), Known: c.traits.logsBinlog}
	case hasGTIDs && r.LogsUpdates:
		r.Logged = reading.Some(r.Replayed)
	case hasGTIDs:
		r.Logged = reading.Some(r.Replayed.Only(func(s position.Stream) bool { return s.Origin() == c.UUID }))
	}

	if c.Flavor == MySQL && part == wholeStatus {
		owned, err := parseOwned(self.Text("owned"))
		if err != nil {
			return err
		}
		r.Committing = reading.Some(owned)
	}

	for _, row := range c.last.channels {
		// Under MASTER_USE_GTID=current_pos too, only gtid_slave_pos says what came from the source.
		channel := parseChannel(row)
		channel.HasGTIDs, channel.Applied.GTIDs = hasGTIDs, r.Replayed
		// MySQL does not count what it had before its relay log began.
		channel.Received.GTIDs = r.Replayed.Union(sets.read(row, "retrieved_gtid_set"))
		if received := sets.read(row, "gtid_io_pos"); channel.AutoPosition && !received.IsEmpty() {
			channel.Received.GTIDs = received
		}
		r.Channels = append(r.Channels, channel)
	}
	r.Channels = appendGroup(r.Channels, c.last.group, r, &sets)
	return sets.err
}

var (
	ownedUUID   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	ownedThread = regexp.MustCompile(`#\d+`)
)

// parseOwned reads gtid_owned. It has #THREAD after each number, and may have no comma before the next UUID.
func parseOwned(text string) (position.Set, error) {
	return position.ParseSet(ownedThread.ReplaceAllString(ownedUUID.ReplaceAllString(text, ",$0"), ""))
}

// BinlogFile reads the end of the binlog. It waits for any commit that is being written there, so it wants a
// connection of its own.
func (c *Conn) BinlogFile(ctx context.Context) (at position.File, read reading.Bracket, err error) {
	err = c.Do(ctx, ReadBinlogPosition, func(conn *sql.Conn) error {
		read.Asked = time.Now()
		at, err = c.BinlogEnd(ctx, conn)
		if read.Answered = time.Now(); err == nil && at.IsZero() {
			return errors.New("log_bin is off")
		}
		return err
	})
	return at, read, err
}
