package reading

import (
	"time"

	"github.com/truelag/truelag/internal/position"
)

// Commit is what a server has recorded about when one transaction was committed. A time that it has not recorded is zero.
type Commit struct {
	GTID     position.GTID // GTID is zero without GTIDs.
	End      position.File // The transaction ends here in the binlog, or later if it was not read to its end.
	Size     uint64        // This is its size in the binlog in bytes, as far as that is known.
	ServerID uint32        // This server first ran it. 0 means unknown.

	// MySQL 8 and later record these two, to the microsecond.
	Logged   time.Time // The server whose binlog it is logged it at this time, by that server's clock.
	Original time.Time // The server that first ran it logged it at this time, by that server's clock.

	// Second is the whole second in which its last statement began, by the clock of the server that first ran it.
	// That statement is the COMMIT, except under autocommit. So the commit is no earlier, and may be much later.
	Second time.Time
}

// ExcerptQuery asks a source for the first transactions that a replica lacks.
type ExcerptQuery struct {
	// File is where to start. It is zero if the replica's offset cannot be trusted.
	File position.File
	// Have is what the replica has, in the form that Has takes. It is unknown without GTIDs.
	Have Maybe[position.Set]
	// GTIDs is the same position in the form that the source takes. It is valid if Have is known.
	GTIDs position.Set
}

// Lacks reports whether the replica lacks a transaction of the source's binlog.
func (q ExcerptQuery) Lacks(c Commit) bool {
	if have, ok := q.Have.Get(); ok {
		return !c.GTID.IsZero() && !Has(have, c.GTID)
	}
	return c.End.Compare(q.File) > 0
}

// Has reports whether a set holds a GTID. A MariaDB set must be one that position.ByWriter made.
func Has(set position.Set, g position.GTID) bool {
	if g.MariaDB {
		g = g.ByWriter()
	}
	return set.Has(g)
}

// Excerpt is a short stretch of a source's binlog, which answers an ExcerptQuery.
type Excerpt struct {
	// Commits are in the binlog's order. The first may be one that the replica has. None that it lacks is left out before the last.
	Commits []Commit
	// Purged says that the source no longer has the replica's position. The Commits are then the oldest that it does have.
	Purged bool
	// EmptyUpTo is how far the binlog was read, if no transaction was found in it. Otherwise it is zero.
	EmptyUpTo position.File
}

// ChannelCommits are the commit times that a replica on MySQL 8 or later keeps in performance_schema.
// They stay there when replication stops, until the server restarts.
type ChannelCommits struct {
	Applied  Commit // This is the newest transaction that a worker has applied.
	Applying Commit // This is the oldest one that a worker has in hand, or has failed on.
	Queued   Commit // This is the last one that has reached the relay log.
}
