package sim

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// transaction is one commit, wherever it is.
type transaction struct {
	id          int
	gtid        position.GTID // on the server where it started; zero without GTIDs
	writer      *server
	loggedAt    time.Time
	committedAt time.Time // on its writer; zero while it waits for semi-sync
	filtered    bool      // a server with a filter leaves it out
}

// maxTransactions is how many a history can have.
const maxTransactions = 256

// transactionSet holds transactions by their ids.
type transactionSet [maxTransactions / 64]uint64

func (s *transactionSet) add(t *transaction)     { s[t.id/64] |= 1 << (t.id % 64) }
func (s transactionSet) has(t *transaction) bool { return s[t.id/64]&(1<<(t.id%64)) != 0 }
func (s transactionSet) isEmpty() bool           { return s == transactionSet{} }

func setOf(t *transaction) (s transactionSet) {
	s.add(t)
	return s
}

func (s transactionSet) union(o transactionSet) transactionSet {
	return transactionSet{s[0] | o[0], s[1] | o[1], s[2] | o[2], s[3] | o[3]}
}

func (s transactionSet) minus(o transactionSet) transactionSet {
	return transactionSet{s[0] &^ o[0], s[1] &^ o[1], s[2] &^ o[2], s[3] &^ o[3]}
}

func (s transactionSet) intersect(o transactionSet) transactionSet { return s.minus(s.minus(o)) }

func (s transactionSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// first is the lowest id, which is that of the oldest transaction. The set must not be empty.
func (s transactionSet) first() int {
	i := slices.IndexFunc(s[:], func(word uint64) bool { return word != 0 })
	return 64*i + bits.TrailingZeros64(s[i])
}

// entry is one transaction in a binlog, or the header of a file.
type entry struct {
	*transaction               // nil for a header
	loggedAs     position.GTID // zero without GTIDs
	end          position.File
	at           time.Time // when this server logged it
}

// disk is all of a server that a backup holds.
type disk struct {
	uuid        position.Stream
	rows        transactionSet // those whose row it has
	handled     transactionSet // those that it has committed or filtered out
	everHandled transactionSet // the same, though a reset has made it forget their GTIDs
	binlog      []entry
	logged      transactionSet // those in binlog

	executed    position.Set   // MySQL: gtid_executed
	purged      position.Set   // MySQL: the part of it that is not in binlog
	unlogged    transactionSet // the transactions of purged
	slavePos    []position.GTID
	binlogPos   []position.GTID
	binlogState []position.GTID

	channels []*channel
}

func (d disk) clone() disk {
	d.binlog, d.channels = slices.Clone(d.binlog), slices.Clone(d.channels)
	for i, c := range d.channels {
		d.channels[i] = c.clone()
	}
	return d
}

// server is the model of one mysqld or mariadbd.
type server struct {
	name    string
	id      uint32
	address string
	config  Step // its declaration
	disk
	backup *disk

	mariadb, hasGTIDs, logsUpdates bool

	alive, readOnly, locked, loaded bool
	network                         Option // between it and its sources
	connections                     int    // rises whenever it drops all its connections
	holdsCommits                    bool
	waiting                         []*transaction // logged, and waiting for semi-sync

	serverTruth
	visibility
}

func (s *server) identity() reading.Identity {
	if s.mariadb {
		return reading.Identity{ServerID: s.id}
	}
	return reading.Identity{ServerID: s.id, UUID: s.uuid.Origin()}
}

func (s *server) domain() position.Stream {
	if s.config.Has(OwnDomain) {
		return position.Domain(s.id)
	}
	return position.Domain(0)
}

func (s *server) binlogEnd() position.File { return s.binlog[len(s.binlog)-1].end }

// rotate starts a new binlog file.
func (s *server) rotate(now time.Time) {
	index := uint64(1)
	if len(s.binlog) > 0 {
		index = s.binlogEnd().Index() + 1
	}
	s.binlog = append(s.binlog, entry{end: position.File{Name: fmt.Sprintf("binlog.%06d", index), Offset: 150}, at: now})
}

// nextGTID is for a transaction that starts on s.
func (s *server) nextGTID() position.GTID {
	switch {
	case s.mariadb:
		domain := s.domain()
		highest := lastIn(s.slavePos, domain).Seq
		for _, g := range s.binlogState {
			if g.Stream == domain {
				highest = max(highest, g.Seq)
			}
		}
		return position.GTID{Stream: domain, Seq: highest + 1, Server: s.id}
	case s.hasGTIDs:
		return position.GTID{Stream: s.uuid, Seq: s.executed.Last(s.uuid).Seq + uint64(len(s.waiting)) + 1}
	}
	return position.GTID{}
}

// log appends a transaction to the binlog. Its size depends on its id, so that two histories seldom share an offset.
func (s *server) log(t *transaction, as position.GTID, now time.Time) {
	end := s.binlogEnd()
	end.Offset += uint64(200 + t.id*7%61)
	s.binlog = append(s.binlog, entry{t, as, end, now})
	s.logged.add(t)
	if s.mariadb {
		s.binlogPos = replaced(s.binlogPos, as, func(g position.GTID) bool { return g.Stream == as.Stream })
		s.binlogState = replaced(s.binlogState, as, func(g position.GTID) bool { return g.Stream == as.Stream && g.Server == as.Server })
	}
}

// commit makes a transaction visible.
func (s *server) commit(t *transaction, as position.GTID) {
	s.handled.add(t)
	s.everHandled.add(t)
	if !s.filters(t) || t.writer == s {
		s.rows.add(t)
	}
	if !s.mariadb && s.hasGTIDs {
		s.executed = with(s.executed, as)
	}
}

func (s *server) filters(t *transaction) bool { return t.filtered && s.config.Has(Filter) }

// replaced returns a copy of gtids in which g stands in place of the one that matches. Readings share the old slice.
func replaced(gtids []position.GTID, g position.GTID, matches func(position.GTID) bool) []position.GTID {
	return append(slices.DeleteFunc(slices.Clone(gtids), matches), g)
}

func lastIn(gtids []position.GTID, domain position.Stream) position.GTID {
	if i := slices.IndexFunc(gtids, func(g position.GTID) bool { return g.Stream == domain }); i >= 0 {
		return gtids[i]
	}
	return position.GTID{}
}

func with(set position.Set, gtids ...position.GTID) position.Set {
	builder := position.NewBuilder(set)
	for _, g := range gtids {
		builder.Add(g)
	}
	return builder.Set()
}

// hasLogged reports whether a MariaDB server finds a GTID in its binlog state.
func (s *server) hasLogged(g position.GTID) bool {
	return slices.ContainsFunc(s.binlogState, func(own position.GTID) bool {
		return own.Stream == g.Stream && own.Server == g.Server && own.Seq >= g.Seq
	})
}

// currentPos is MariaDB's gtid_current_pos: a server's own last write counts where its number is the higher one.
func (s *server) currentPos() []position.GTID {
	current := s.slavePos
	for _, own := range s.binlogPos {
		if own.Server == s.id && own.Seq > lastIn(current, own.Stream).Seq {
			current = replaced(current, own, func(g position.GTID) bool { return g.Stream == own.Stream })
		}
	}
	return current
}
