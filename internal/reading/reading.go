// Package reading holds what servers and pipelines report, and the types of figures that may be unknown. It is pure.
package reading

import (
	"time"

	"github.com/truelag/truelag/internal/position"
)

// Bracket holds the moment at which a server answered a question, on truelag's monotonic clock.
type Bracket struct{ Asked, Answered time.Time }

func (b Bracket) Width() time.Duration { return b.Answered.Sub(b.Asked) }
func (b Bracket) Middle() time.Time    { return b.Asked.Add(b.Width() / 2) }

// Identity tells servers apart. Host names do not: each replica may know its source by another.
type Identity struct {
	ServerID uint32
	UUID     string // empty on MariaDB
}

// Is reports whether a channel that names its source so means this server.
func (i Identity) Is(named Identity) bool {
	if i.UUID != "" && named.UUID != "" {
		return i.UUID == named.UUID
	}
	return named.ServerID != 0 && i.ServerID == named.ServerID
}

// Reading is one sample of a server or a pipeline.
type Reading struct {
	Bracket
	Identity
	Addresses   []string  // as HOST:PORT, the other names under which its replicas may know it
	Clock       time.Time // the server's wall clock; zero for a pipeline
	ReadOnly    bool
	HasBinlog   bool
	LogsUpdates bool   // what it applies goes into its own binlog
	Cluster     string // names a kind of cluster that replicates without channels, such as Galera; empty for none

	// Logged is what its replicas can get from it: gtid_executed, or MariaDB's gtid_binlog_pos. It is unknown without GTIDs.
	Logged Maybe[position.Set]
	// Committing is MySQL's gtid_owned, read just before Logged. A source sends these before it lists them,
	// and semi-sync can make that last for hours. Not every reading has it.
	Committing Maybe[position.Set]
	Replayed   position.Set    // what it has applied, logged or not: gtid_executed, or MariaDB's gtid_slave_pos
	LastWrites []position.GTID // MariaDB's gtid_binlog_state

	Channels []Channel
}

// Channel is what a replica, native or pipeline, says of its link to one source.
type Channel struct {
	Name    string
	Source  Identity // zero until the link has connected once
	Address string   // where it connects to, as HOST:PORT

	Receiver, Applier Thread

	// On MySQL, Received includes Applied. On MariaDB, each holds the last GTID of each domain.
	// A File is a place in the source's binlog. Received.File must move with
	// every event that arrives, even inside a transaction: that tells a slow link from a silent one.
	Received, Applied position.Position
	Checkpoint        time.Duration // how stale Applied.File may be: MySQL's parallel applier moves it only this often
	HasGTIDs          bool          // Applied.GTIDs means something, even if it is empty
	AutoPosition      bool          // the link finds its place by GTID, and Received.GTIDs means something
	OnlyDomains       []uint32      // MariaDB's DO_DOMAIN_IDS
	IgnoredDomains    []uint32
	InGroup           bool // Group Replication: what any member writes comes straight to it, and not through Source
	Filtered          bool // it leaves out some tables

	SecondsBehind Maybe[Seconds] // the `mysql` figure
	Delay         Seconds        // SOURCE_DELAY

	// A pipeline knows these at first hand. For a native replica they are worked out or read separately.
	ClockDiff, ClockDiffAtConnect Maybe[Seconds] // replica clock - source clock
	Work                          Maybe[Work]
	Full                          bool // its receiver waits for the applier to make room

	Caveat string // why this channel's source cannot be compared with, if that is known
}

// ThreadState is whether a receiver or an applier runs.
type ThreadState uint8

// The states of a thread.
const (
	ThreadUnknown ThreadState = iota
	ThreadRunning
	ThreadConnecting // it is trying again by itself
	ThreadStopped    // it waits for an operator: stopped, paused or failed
)

// Thread is the receiving or the applying half of a channel.
type Thread struct {
	State ThreadState
	Errno uint16 // the server's error number; 0 if there is no error
	Error string // without row values or SQL text; empty if there is no error
}

func (t Thread) Failed() bool { return t.Errno != 0 || t.Error != "" }

// Activity is what an applier is doing.
type Activity uint8

// The activities, each of which outranks those before it when workers differ.
const (
	Idle Activity = iota
	ApplyingRows
	RunningDDL
	WaitingForLock
	Throttled
)

// Work is the evidence on the oldest transaction that an applier has in hand.
type Work struct {
	Activity    Activity
	Transaction string    // its GTID, where the server tells
	Committed   time.Time // when the direct source committed it, on that source's clock; zero if unknown
	Arriving    time.Time // the same for the transaction that the receiver has a part of
	Blocker     uint64    // the connection that holds the lock it waits for; 0 if unknown
	Receiver    uint64    // the number of the receiver's thread; 0 if unknown
}

// Retention is how long a source keeps its binlog.
type Retention struct {
	Expiry Seconds      // Never if it does not purge by age
	Purged position.Set // MySQL: gtid_purged

	ExpiryUnknown bool // it purges by size, or by a setting that truelag may not read
}

// Beat is one heartbeat row.
type Beat struct {
	ServerID uint32    // who wrote it; 0 if the table does not say
	Stamp    time.Time // as written, taken as UTC whatever its zone was
}
