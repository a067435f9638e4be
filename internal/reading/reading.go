// Package reading holds what servers and pipelines report, and the types of figures that may be unknown.
// It does no I/O. Package server and the pipeline produce readings, and package lag evaluates them.
package reading

import (
	"time"

	"github.com/truelag/truelag/internal/position"
)

// Bracket holds the times at which a query was sent and answered, on truelag's monotonic clock.
// The server read its state at some moment between the two.
type Bracket struct{ Asked, Answered time.Time }

func (b Bracket) Width() time.Duration { return b.Answered.Sub(b.Asked) }
func (b Bracket) Middle() time.Time    { return b.Asked.Add(b.Width() / 2) }

// Identity tells servers apart. Host names do not: each replica may know its source by another.
type Identity struct {
	ServerID uint32
	UUID     string // MariaDB has no UUID.
}

// Is reports whether the identity that a channel gives for its source is that of this server.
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
	Addresses   []string  // Its replicas may know the server by these other names, each a HOST:PORT.
	Clock       time.Time // This is the server's wall clock. It is zero for a pipeline.
	ReadOnly    bool
	HasBinlog   bool
	LogsUpdates bool // The server writes what it applies to its own binlog.

	Galera *Galera // This is nil unless the server is a Galera node.
	Aurora *Aurora // This is nil unless the server is an Aurora instance.

	// Logged is what its replicas can get from it: gtid_executed, or MariaDB's gtid_binlog_pos. It is unknown without GTIDs.
	Logged Maybe[position.Set]
	// Committing is MySQL's gtid_owned, read just before Logged. A source sends these before it lists them,
	// and semi-sync can make that last for hours. Not every reading has it.
	Committing Maybe[position.Set]
	Replayed   position.Set    // This is what it has applied, logged or not: gtid_executed, or MariaDB's gtid_slave_pos.
	LastWrites []position.GTID // This is MariaDB's gtid_binlog_state.

	Channels []Channel
}

// Channel is what a replica, native or pipeline, says of its link to one source.
type Channel struct {
	Name    string
	Source  Identity // Source is zero until the channel has connected once.
	Address string   // The channel connects to this HOST:PORT.

	Receiver, Applier Thread

	// On MySQL, Received includes Applied. On MariaDB, each holds the last GTID of each domain.
	// A File is a place in the source's binlog. Received.File must move with
	// every event that arrives, even inside a transaction: that tells a slow link from a silent one.
	Received, Applied position.Position
	Checkpoint        time.Duration // Applied.File may be this stale, because MySQL's parallel applier moves it only this often.
	HasGTIDs          bool          // Applied.GTIDs is valid, even if it is empty.
	AutoPosition      bool          // The channel finds its position by GTID, and Received.GTIDs is valid.
	OnlyDomains       []uint32      // This is MariaDB's DO_DOMAIN_IDS.
	IgnoredDomains    []uint32
	InGroup           bool // Under Group Replication, what any member writes arrives directly, and not through Source.
	Filtered          bool // A replication filter leaves out some tables.

	SecondsBehind Maybe[Seconds] // This is Seconds_Behind_Source, which truelag shows as the `mysql` figure.
	Delay         Seconds        // This is SOURCE_DELAY.

	// A pipeline reports these itself. For a native replica they are worked out or read separately.
	ClockDiff, ClockDiffAtConnect Maybe[Seconds] // Each is the replica's clock minus the source's.
	Work                          Maybe[Work]
	Full                          bool // The receiver waits for the applier to make room.

	Caveat string // This says why the channel cannot be compared with its source, if that is known.
}

// ThreadState is whether a receiver or an applier runs.
type ThreadState uint8

// These are the states of a thread.
const (
	ThreadUnknown ThreadState = iota
	ThreadRunning
	ThreadConnecting // The thread retries by itself.
	ThreadStopped    // The thread is stopped, paused or failed, and waits for an operator.
)

// Thread is the receiving or the applying half of a channel.
type Thread struct {
	State ThreadState
	Errno uint16 // This is the server's error number, or 0 if there is no error.
	Error string // The text holds no row value and no SQL. It is empty if there is no error.
}

func (t Thread) Failed() bool { return t.Errno != 0 || t.Error != "" }

// Activity is what an applier is doing.
type Activity uint8

// These are the activities. When workers differ, the one that is latest in this list is reported.
const (
	Idle Activity = iota
	ApplyingRows
	RunningDDL
	WaitingForLock
	Throttled
)

// Work is what is known of the oldest transaction that an applier is working on.
type Work struct {
	Activity    Activity
	Transaction string    // This is its GTID, if the server reports it.
	Committed   time.Time // The direct source committed it at this time, by that source's clock. Zero means unknown.
	Arriving    time.Time // This is the same time for the transaction that the receiver has only a part of.
	Blocker     uint64    // This connection holds the lock that the applier waits for. 0 means unknown.
	Receiver    uint64    // This is the id of the receiver's thread. 0 means unknown.
}

// Retention is how long a source keeps its binlog.
type Retention struct {
	Expiry Seconds      // Expiry is Never if the source does not purge by age.
	Purged position.Set // This is MySQL's gtid_purged.

	ExpiryUnknown bool // The source purges by size, or by a setting that truelag may not read.
}

// OldestBinlog is where a server's binlog begins. All that came before has been purged.
type OldestBinlog struct {
	File  position.File
	After position.Set // On MariaDB, this is the last GTID of each domain before File.
}

// Beat is one heartbeat row.
type Beat struct {
	ServerID uint32    // This server wrote the row. It is 0 if the table does not say.
	Stamp    time.Time // The written time is taken as UTC, whatever its zone was.
}
