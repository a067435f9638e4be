package status

import (
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// ServerPositions is what a server has, and what it can pass on. For a server that is down, it is from the last answer.
type ServerPositions struct {
	ReadOnly    reading.Maybe[bool] `json:"read_only"` // unknown if it has never answered, and then the other fields are empty
	ServerID    uint32              `json:"server_id,omitempty"`
	UUID        string              `json:"server_uuid,omitempty"`
	HasBinlog   bool                `json:"log_bin"`
	LogsUpdates bool                `json:"log_replica_updates"`

	Executed   reading.Maybe[position.Set] `json:"gtid_executed"`               // gtid_slave_pos on MariaDB; unknown without GTIDs
	LastWrites LastWrites                  `json:"gtid_binlog_state,omitempty"` // MariaDB only
	Purged     reading.Maybe[position.Set] `json:"gtid_purged"`                 // on MariaDB, the position at which its oldest binlog starts
	BinlogEnd  position.File               `json:"binlog_end,omitzero"`         // read only on a server that has replicas

	PositionFault string `json:"position_fault,omitempty"` // why it may lack transactions that its position includes
}

// ChannelPositions is how far a channel has come. For a server that is down, it is from the last answer.
type ChannelPositions struct {
	// Each file is a place in the source's binlog. A MariaDB channel that goes by offset shows no GTIDs beyond those applied.
	Received position.Position `json:"received,omitzero"`
	Applied  position.Position `json:"applied,omitzero"`

	SourceAddress string `json:"source_address,omitempty"` // empty if the server has no such channel now
	SourceID      uint32 `json:"source_server_id,omitempty"`
	AutoPosition  bool   `json:"auto_position"`
	Filtered      bool   `json:"filtered"` // it leaves out some tables or domains

	Receiver ThreadState `json:"receiver,omitempty"`
	Applier  ThreadState `json:"applier,omitempty"`

	ReadAt     time.Time     `json:"-"`
	Checkpoint time.Duration `json:"-"` // Applied.File may be this stale
}

// ThreadState is whether a receiver or an applier runs. It is empty if that is unknown.
type ThreadState string

// The states of a thread.
const (
	ThreadRunning    ThreadState = "running"
	ThreadConnecting ThreadState = "connecting"
	ThreadStopped    ThreadState = "stopped"
)

// LastWrites is MariaDB's gtid_binlog_state: the last transaction that each server wrote in each domain.
type LastWrites []position.GTID

// MarshalText formats w as the server does.
func (w LastWrites) MarshalText() (text []byte, err error) {
	for i, g := range w {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, g.String()...)
	}
	return text, nil
}

// UnmarshalText is the inverse of MarshalText.
func (w *LastWrites) UnmarshalText(text []byte) (err error) {
	*w, err = position.ParseState(string(text))
	return err
}
