package sim

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// checkpointPeriod is how often a parallel applier records its offset.
const checkpointPeriod = 300 * time.Millisecond

// channel is the model of a receiver, a relay log and an applier.
type channel struct {
	name                 string
	source               *server // whichever server has the address
	byOffset, currentPos bool
	named                reading.Identity // whom it last connected to

	receiver, applier reading.Thread
	// connection is the source's count of connections at which this one was made. It is dead once that has moved.
	connection int
	next       int             // the index in the source's binlog of the entry to send next
	skipTo     []position.GTID // MariaDB: the source sends nothing of these domains until it has passed these
	unchecked  []position.GTID // MariaDB: the source had nothing of these domains
	relay      []entry
	lastRead   entry // the entry that Read_Source_Log_Pos is the end of

	retrieved position.Set    // MySQL
	ioPos     []position.GTID // MariaDB
	applied   position.File
	// A parallel applier shows the offset recorded, until unrecorded is a checkpoint old.
	recorded   position.File
	unrecorded []entry
	movedAt    time.Time

	channelTruth
}

func (c *channel) clone() *channel {
	copied := *c
	copied.relay, copied.unrecorded = slices.Clone(c.relay), nil
	return &copied
}

// usesGTIDs reports whether a replica keeps the GTIDs that its source logs.
func (s *server) usesGTIDs(source *server) bool {
	return s.hasGTIDs && source.hasGTIDs && s.mariadb == source.mariadb
}

// receive lets a receiver connect, and fetch what its network lets through.
func (w *world) receive(s *server, c *channel) {
	reachable := c.source.alive && s.network != Cut
	if c.receiver.State == reading.ThreadRunning && s.network != Silent && (!reachable || c.connection != c.source.connections) {
		c.receiver = reading.Thread{State: reading.ThreadConnecting, Errno: errno.CannotConnect}
	}
	if c.receiver.State == reading.ThreadConnecting && reachable && s.network != Silent {
		s.connect(c)
	}
	if c.receiver.State != reading.ThreadRunning || s.network == Silent || (s.network == Slow && w.random.IntN(4) > 0) {
		return
	}
	for c.next < len(c.source.binlog) {
		e := c.source.binlog[c.next]
		if e.transaction != nil && !c.recheckStart(e.loggedAs.Stream) {
			c.receiver = reading.Thread{State: reading.ThreadStopped, Errno: errno.CannotSend}
			return
		}
		c.next++
		if s.take(c, e) && s.network == Slow {
			return
		}
	}
}

// take puts an entry in the relay log, unless the replica is to pass over it. It reports whether it did.
func (s *server) take(c *channel, e entry) bool {
	wanted := e.transaction != nil && (c.byOffset || !s.isBeforeStart(c, e))
	if wanted && s.mariadb && c.source.mariadb {
		c.ioPos = replaced(c.ioPos, e.loggedAs, func(g position.GTID) bool { return g.Stream == e.loggedAs.Stream })
	}
	if wanted && !s.mariadb && s.hasGTIDs {
		c.retrieved = with(c.retrieved, e.loggedAs)
	}
	if !wanted && e.transaction != nil && !s.handled.has(e.transaction) && !c.inRelay(e.transaction) {
		c.skipped.add(e.transaction)
	}
	c.lastRead = e
	if !wanted {
		e.transaction = nil // only its offset reaches the applier
	}
	c.relay = append(c.relay, e)
	return wanted
}

func (c *channel) inRelay(t *transaction) bool {
	return slices.ContainsFunc(c.relay, func(e entry) bool { return e.transaction == t })
}

// isBeforeStart reports whether a source leaves an entry out, for the GTIDs that the replica connected with.
func (s *server) isBeforeStart(c *channel, e entry) bool {
	if !s.mariadb {
		return s.executed.Has(e.loggedAs) || c.retrieved.Has(e.loggedAs)
	}
	start := lastIn(c.skipTo, e.loggedAs.Stream)
	if start.IsZero() {
		return false
	}
	if e.loggedAs.Server != start.Server || e.loggedAs.Seq < start.Seq {
		return true
	}
	c.skipTo = slices.DeleteFunc(slices.Clone(c.skipTo), func(g position.GTID) bool { return g == start })
	return e.loggedAs.Seq == start.Seq
}

func (s *server) connect(c *channel) {
	source := c.source
	c.named, c.connection, c.next = source.identity(), source.connections, 0
	c.receiver, c.calmSince = reading.Thread{State: reading.ThreadRunning}, time.Time{}
	canSend := true
	switch {
	case source.id == s.id:
		c.receiver = reading.Thread{State: reading.ThreadStopped, Errno: errno.SameServerID}
	case c.byOffset:
		c.next = 1 + slices.IndexFunc(source.binlog, func(e entry) bool { return e.end == c.lastRead.end && e.transaction == c.lastRead.transaction })
		canSend = c.next > 0
	case s.mariadb:
		canSend = c.findStart()
	default:
		have := s.executed.Union(c.retrieved)
		canSend = have.Contains(source.purged) && have.Last(source.uuid).Seq < source.nextGTID().Seq
	}
	if !canSend {
		c.receiver = reading.Thread{State: reading.ThreadStopped, Errno: errno.CannotSend}
	}
}

// findStart is how a MariaDB source checks the position that a replica asks for.
func (c *channel) findStart() bool {
	c.skipTo, c.unchecked = nil, nil
	return !slices.ContainsFunc(c.ioPos, func(g position.GTID) bool { return !c.findStartInDomain(g) })
}

func (c *channel) findStartInDomain(g position.GTID) bool {
	source := c.source
	last := lastIn(source.binlogPos, g.Stream)
	switch {
	case source.hasLogged(g):
		c.skipTo = append(c.skipTo, g)
	case lastIn(source.slavePos, g.Stream) == g && !last.IsZero():
		c.skipTo = append(c.skipTo, last) // it stopped replicating there, so it sends only what is new
	case lastIn(source.slavePos, g.Stream) == g:
	case last.IsZero():
		c.unchecked = append(c.unchecked, g)
	default:
		return false
	}
	return true
}

// recheckStart is for the first transaction of a domain that the source did not have when the replica connected.
func (c *channel) recheckStart(domain position.Stream) bool {
	g := lastIn(c.unchecked, domain)
	if g.IsZero() {
		return true
	}
	c.unchecked = slices.DeleteFunc(slices.Clone(c.unchecked), func(other position.GTID) bool { return other == g })
	return c.findStartInDomain(g)
}

// startPosition is what a MariaDB receiver asks for when it next connects.
func (s *server) startPosition(c *channel) []position.GTID {
	switch {
	case c.receiver.State != reading.ThreadStopped || c.applier.State != reading.ThreadStopped:
		return c.ioPos
	case c.currentPos:
		return s.currentPos()
	}
	return s.slavePos
}

// startThreads is START REPLICA. MariaDB discards its relay log when both threads were stopped.
func (s *server) startThreads(c *channel) {
	bothStopped := c.receiver.State == reading.ThreadStopped && c.applier.State == reading.ThreadStopped
	if bothStopped && s.mariadb && !c.byOffset {
		c.relay, c.lastRead, c.ioPos = nil, entry{end: c.applied}, s.startPosition(c)
	}
	if c.receiver.State == reading.ThreadStopped {
		c.receiver = reading.Thread{State: reading.ThreadConnecting}
	}
	c.applier = reading.Thread{State: reading.ThreadRunning}
}

// apply lets an applier work through its relay log.
func (w *world) apply(s *server, c *channel) {
	for c.applier.State == reading.ThreadRunning && len(c.relay) > 0 {
		e := c.relay[0]
		if e.transaction != nil && (s.locked || !w.applyTransaction(s, c, e)) {
			return
		}
		c.relay, c.applied = c.relay[1:], e.end
		if len(c.unrecorded) == 0 {
			c.movedAt = w.now
		}
		if s.config.Has(Parallel) {
			c.unrecorded = append(c.unrecorded, e)
		}
	}
}

func (w *world) applyTransaction(s *server, c *channel, e entry) bool {
	t, as := e.transaction, e.loggedAs
	isRepeat := t.writer.id == s.id || (!s.mariadb && s.hasGTIDs && s.executed.Has(as))
	if !isRepeat && s.rows.has(t) {
		c.applier = reading.Thread{State: reading.ThreadStopped, Errno: errno.DuplicateKey}
		return false
	}
	if s.mariadb && c.source.mariadb {
		s.notePosition(as)
		s.slavePos = replaced(s.slavePos, as, func(g position.GTID) bool { return g.Stream == as.Stream })
	} else if s.mariadb {
		as = s.nextGTID()
		as.Server = t.writer.id
	}
	if isRepeat {
		if !s.handled.has(t) {
			c.skipped.add(t)
		}
		return true
	}
	s.commit(t, as)
	switch {
	case s.logsUpdates && (!s.filters(t) || (!s.mariadb && s.hasGTIDs)):
		s.log(t, as, w.now)
	case !s.mariadb && s.hasGTIDs:
		s.purged = with(s.purged, as)
		s.unlogged.add(t)
	}
	return true
}

// shownOffset is Exec_Source_Log_Pos.
func (c *channel) shownOffset(now time.Time) position.File {
	if len(c.unrecorded) == 0 || c.applier.State != reading.ThreadRunning || now.Sub(c.movedAt) >= checkpointPeriod {
		c.recorded, c.unrecorded = c.applied, nil
	}
	return c.recorded
}
