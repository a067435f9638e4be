package binlog

import (
	"bytes"
	"time"
)

// Statement is a logged SQL statement, with the session that ran it.
type Statement struct {
	// Text is in the session's ClientCollation. For a Savepoint or RollbackTo it is the savepoint's quoted name.
	Text     string
	Database string // This is the session's default database.
	// Errno is the error that the statement ended with on the source, after it had changed something.
	Errno    uint16
	Began    time.Time
	Duration time.Duration // The log gives it in whole seconds.
	Session  Session
	// Thread is the connection that ran it.
	Thread uint32
	// ThreadSpecific says that it, or an earlier statement of the same stored program, used a temporary table or the connection's id.
	ThreadSpecific bool
	// ChangedDictionary says that MySQL 8 logged it with an XID. A DROP ... IF EXISTS that finds nothing has none.
	ChangedDictionary bool
	// listsDatabases says that the event lists the databases which the statement changed.
	listsDatabases bool
}

// Session holds the settings that change what a statement does. A zero value was not logged.
type Session struct {
	MariaDB bool
	SQLMode uint64 // The bits mean different things on MySQL and MariaDB.

	ClientCollation, ConnectionCollation, ServerCollation uint16
	DatabaseCollation, UTF8MB4Collation                   uint16
	// DefaultCollations is MariaDB's character_set_collations: pairs of a character set's and a collation's id.
	DefaultCollations [][2]uint16

	TimeZone                                 string
	TimeNames                                uint16
	AutoIncrementStep, AutoIncrementOffset   uint16
	NoForeignKeyChecks, NoCheckConstraints   bool
	IfExists                                 bool // This is MariaDB's sql_if_exists.
	ExplicitTimestamps, HasExplicitTimestamp bool
	InvokerUser, InvokerHost                 string
}

// query is a query event, split but not copied.
type query struct {
	thread, seconds      uint32
	errno                uint16
	vars, database, text []byte
}

func parseQuery(body []byte) (q query, err error) {
	c := cursor{rest: body}
	q.thread = uint32(c.uint(4))
	q.seconds = uint32(c.uint(4))
	nameSize := int(c.uint(1))
	q.errno = uint16(c.uint(2))
	q.vars = c.bytes(int(c.uint(2)))
	q.database = c.bytes(nameSize)
	c.bytes(1) // A zero byte ends the name.
	q.text = c.rest
	return q, c.err()
}

// These are the codes of a query event's status variables.
const (
	varOptions           = 0
	varSQLMode           = 1
	varAutoIncrement     = 3
	varCollations        = 4
	varTimeZone          = 5
	varCatalog           = 6
	varTimeNames         = 7
	varDatabaseCollation = 8
	varInvoker           = 11
	varDatabases         = 12
	varMicroseconds      = 13
	varExplicitTimestamp = 16
	varXID               = 17
	varUTF8MB4Collation  = 18
	varMariaMicroseconds = 128
	varMariaAlterPhase   = 130
	varMariaCollations   = 131
)

// ignoredVars gives the sizes of the variables that do not bear on a replay.
var ignoredVars = map[uint64]int{9: 8, 10: 4, 19: 1, 20: 1, 129: 8}

// statement copies q. It returns nil for the phases of MariaDB's two-phase ALTER that change nothing.
func (q query) statement(timestamp uint32, mariaDB bool) *Statement {
	st := &Statement{
		Text: string(q.text), Database: string(q.database), Errno: q.errno, Thread: q.thread,
		Began: time.Unix(int64(timestamp), 0), Duration: time.Duration(int32(q.seconds)) * time.Second,
		Session: Session{MariaDB: mariaDB},
	}
	if !st.readVars(q.vars) {
		return nil
	}
	return st
}

// readVars reads the status variables. It reports false for a phase of an ALTER that changes nothing.
func (st *Statement) readVars(vars []byte) bool {
	const (
		alterStarted    = 2
		alterCommitted  = 4
		alterRolledBack = 8
	)
	c := &cursor{rest: vars}
	for c.more() {
		code := c.uint(1)
		switch code {
		case varMicroseconds, varMariaMicroseconds:
			st.Began = st.Began.Add(time.Duration(c.uint(3)) * time.Microsecond)
		case varXID:
			st.ChangedDictionary = c.uint(8) != 0
		case varDatabases:
			st.listsDatabases = true
			skipDatabases(c)
		case varMariaAlterPhase:
			phase := c.uint(1)
			if phase&(alterStarted|alterRolledBack) != 0 {
				return false
			}
			if phase&alterCommitted != 0 {
				c.uint(8)
			}
		default:
			st.Session.read(code, c)
		}
	}
	return true
}

func skipDatabases(c *cursor) {
	const tooMany = 254
	for n := c.uint(1); n > 0 && n != tooMany; n-- {
		c.bytes(bytes.IndexByte(c.rest, 0) + 1)
	}
}

func (s *Session) read(code uint64, c *cursor) {
	switch code {
	case varOptions:
		s.setOptions(c.uint(4))
	case varSQLMode:
		s.SQLMode = c.uint(8)
	case varAutoIncrement:
		s.AutoIncrementStep = uint16(c.uint(2))
		s.AutoIncrementOffset = uint16(c.uint(2))
	case varCollations:
		s.ClientCollation = uint16(c.uint(2))
		s.ConnectionCollation = uint16(c.uint(2))
		s.ServerCollation = uint16(c.uint(2))
	case varTimeZone:
		s.TimeZone = string(c.shortBytes())
	case varCatalog:
		c.shortBytes()
	case varTimeNames:
		s.TimeNames = uint16(c.uint(2))
	case varDatabaseCollation:
		s.DatabaseCollation = uint16(c.uint(2))
	case varInvoker:
		s.InvokerUser = string(c.shortBytes())
		s.InvokerHost = string(c.shortBytes())
	case varExplicitTimestamp:
		s.ExplicitTimestamps = c.uint(1) != 0
		s.HasExplicitTimestamp = true
	case varUTF8MB4Collation:
		s.UTF8MB4Collation = uint16(c.uint(2))
	case varMariaCollations:
		for n := c.uint(1); n > 0; n-- {
			charset := uint16(c.uint(2))
			collation := uint16(c.uint(2))
			s.DefaultCollations = append(s.DefaultCollations, [2]uint16{charset, collation})
		}
	default:
		size, ok := ignoredVars[code]
		if !ok {
			size = len(c.rest) // Newer variables come last, so the rest is skipped, as a server does.
		}
		c.bytes(size)
	}
}

func (s *Session) setOptions(options uint64) {
	const (
		noChecks           = 1 << 15
		explicitTimestamps = 1 << 24
		noForeignKeys      = 1 << 26
		ifExists           = 1 << 28
	)
	s.NoForeignKeyChecks = options&noForeignKeys != 0
	if s.MariaDB {
		s.NoCheckConstraints = options&noChecks != 0
		s.IfExists = options&ifExists != 0
		s.ExplicitTimestamps = options&explicitTimestamps != 0
		s.HasExplicitTimestamp = true
	}
}
