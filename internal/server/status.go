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
// But a write with a GTID never comes with an old "read-only".
func (c *Conn) Sample(ctx context.Context) (reading.Reading, error) {
	part := c.cheapestPart()
	ownBefore := c.last.ownWrites
	r, err := c.read(ctx, part)
	if err != nil || part != channelsOnly {
		return r, err
	}
	// A server that is no longer a replica has no row to hold its position.
	if len(r.Channels) == 0 || r.ReadOnly && !c.last.ownWrites.Equal(ownBefore) {
		return c.Status(ctx)
	}
	return r, nil
}

// cheapestPart picks the fewest statements that bring the last status up to date.
func (c *Conn) cheapestPart() statusPart {
	// Only a Seconds_Behind_Source above 0 needs the server's clock to be read with it.
	needsClock := func(channel Row) bool { return channel.Text("seconds_behind_source") != "0" }
	switch {
	case c.conn == nil || time.Since(c.last.at) >= time.Second || c.inGroup():
		return wholeStatus
	case len(c.last.channels) == 0:
		return selfOnly
	case c.Flavor == MySQL && !slices.ContainsFunc(c.last.channels, needsClock):
		return channelsOnly
	}
	return wholeStatus
}

// statusPart is which of the status statements to run.
type statusPart uint8

const (
	wholeStatus statusPart = iota
	selfOnly
	channelsOnly
	statusParts
)

// statusRows are the replies to the status statements.
type statusRows struct {
	self            Row
	channels, group []Row
	at              time.Time // All of them were last read together at this time.
	// ownWrites holds the GTIDs that have started on a MySQL server.
	ownWrites position.Set
}

// update stores the replies to one part of the status statements.
func (s *statusRows) update(part statusPart, results [][]Row, at time.Time) error {
	switch {
	case part == channelsOnly && len(results) > 0:
		s.channels = results[0]
	case len(results) == 0 || len(results[0]) != 1 || (part == wholeStatus && len(results) < 2):
		return errors.New("the reply is not a server's status")
	case part == selfOnly:
		s.self = results[0][0]
	default:
		*s = statusRows{self: results[0][0], channels: results[1], group: slices.Concat(results[2:]...), at: at}
	}
	return nil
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
		results, err := c.queryStatus(ctx, conn, part, &r)
		r.Answered = time.Now()
		if err != nil {
			return err
		}
		if err := c.last.update(part, results, r.Middle()); err != nil {
			return err
		}
		return c.parseStatus(part, &r)
	})
	return r, err
}

// queryStatus returns the replies to the status statements. What the server says of its cluster goes straight into r.
func (c *Conn) queryStatus(ctx context.Context, conn *sql.Conn, part statusPart, r *reading.Reading) (results [][]Row, err error) {
	if c.placement.auroraInstance != "" {
		r.Aurora, err = c.readAurora(ctx, conn)
		if err != nil {
			return nil, err
		}
	}
	query := &c.statusQueries[part]
	if query.statements == "" {
		query.statements = c.statusSQL(part)
		if c.placement.isGalera {
			// In this order, a replica that has all the GTIDs of the reading also has its wsrep_last_committed.
			query.statements = galeraSQL + "; " + query.statements
		}
	}
	results, err = query.run(ctx, conn)
	if err != nil || !c.placement.isGalera {
		return results, err
	}
	r.Galera = parseGalera(results[0])
	return results[1:], nil
}

func (c *Conn) inGroup() bool { return c.traits.groupReplication && c.IsMySQL(8, 0, 2) }

func (c *Conn) statusAction() Action {
	if c.inGroup() {
		return readGroup
	}
	return ReadStatus
}

// MonitorActions lists the actions that are needed to monitor the connected server, apart from the heartbeat.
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

// parseStatus fills r from the stored replies.
func (c *Conn) parseStatus(part statusPart, r *reading.Reading) error {
	var sets setReader
	self := c.last.self
	r.Identity = reading.Identity{ServerID: uint32(self.Uint("id")), UUID: c.UUID}
	r.ReadOnly = self.On("ro") || c.placement.storageReadOnly
	r.Addresses = c.placement.addresses
	r.HasBinlog = c.traits.logsBinlog
	r.LogsUpdates = c.traits.logsBinlog && c.traits.logsUpdates
	r.Clock = self.time("clock")
	if part == channelsOnly && len(c.last.channels) > 0 {
		// The server's own row is old, so its clock is moved on, and its position comes from a channel's row.
		r.Clock = r.Clock.Add(r.Asked.Sub(c.last.at))
		r.Replayed = sets.read(c.last.channels[0], "executed_gtid_set")
	} else {
		r.Replayed = sets.read(self, "applied")
	}
	if c.Flavor == MySQL {
		c.last.ownWrites = r.Replayed.WrittenBy(position.MySQLWriter(c.UUID))
	}
	if err := c.parseLogged(r, &sets); err != nil {
		return err
	}
	if c.Flavor == MySQL && part == wholeStatus {
		owned, err := parseOwned(self.Text("owned"))
		if err != nil {
			return err
		}
		r.Committing = reading.Some(owned)
	}
	c.parseChannels(r, &sets)
	return sets.err
}

func (c *Conn) hasGTIDs() bool { return c.Flavor == MariaDB || c.last.self.Text("mode") == "ON" }

// parseLogged works out what the server's replicas can get from its binlog. It needs r.Replayed and r.LogsUpdates.
func (c *Conn) parseLogged(r *reading.Reading, sets *setReader) error {
	switch {
	case c.Flavor == MariaDB:
		lastWrites, err := position.ParseState(c.last.self.Text("state"))
		if err != nil {
			return err
		}
		r.LastWrites = lastWrites
		r.Logged = reading.Maybe[position.Set]{Value: sets.read(c.last.self, "logged"), Known: c.traits.logsBinlog}
	case c.hasGTIDs() && r.LogsUpdates:
		r.Logged = reading.Some(r.Replayed)
	case c.hasGTIDs():
		isOwn := func(s position.Stream) bool { return s.Origin() == c.UUID }
		r.Logged = reading.Some(r.Replayed.Only(isOwn))
	}
	return nil
}

// parseChannels fills r.Channels. It needs r.Replayed.
func (c *Conn) parseChannels(r *reading.Reading, sets *setReader) {
	for _, row := range c.last.channels {
		if row.Text("source_host") == "" {
			continue // RESET REPLICA ALL is just removing it.
		}
		channel := parseChannel(row)
		channel.HasGTIDs = c.hasGTIDs()
		// Under MASTER_USE_GTID=current_pos too, only gtid_slave_pos says what came from the source.
		channel.Applied.GTIDs = r.Replayed
		// MySQL does not count what it had before its relay log began.
		channel.Received.GTIDs = r.Replayed.Union(sets.read(row, "retrieved_gtid_set"))
		mariaDBReceived := sets.read(row, "gtid_io_pos")
		if channel.AutoPosition && !mariaDBReceived.IsEmpty() {
			channel.Received.GTIDs = mariaDBReceived
		}
		r.Channels = append(r.Channels, channel)
	}
	r.Channels = appendGroup(r.Channels, c.last.group, r, sets)
}

var (
	ownedUUID   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	ownedThread = regexp.MustCompile(`#\d+`)
)

// parseOwned reads gtid_owned. It has #THREAD after each number, and may have no comma before the next UUID.
func parseOwned(text string) (position.Set, error) {
	withCommas := ownedUUID.ReplaceAllString(text, ",$0")
	withoutThreads := ownedThread.ReplaceAllString(withCommas, "")
	return position.ParseSet(withoutThreads)
}

// BinlogFile reads the end of the binlog. It waits for any commit that is being written there, so it needs a
// connection of its own.
func (c *Conn) BinlogFile(ctx context.Context) (at position.File, read reading.Bracket, err error) {
	err = c.Do(ctx, ReadBinlogPosition, func(conn *sql.Conn) error {
		read.Asked = time.Now()
		at, err = c.BinlogEnd(ctx, conn)
		read.Answered = time.Now()
		if err == nil && at.IsZero() {
			return errors.New("log_bin is off")
		}
		return err
	})
	return at, read, err
}
