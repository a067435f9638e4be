package monitor

import (
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// addPositions fills in the positions of the servers and the channels. It needs the mutex.
func (t *topology) addPositions(s *status.Topology) {
	for i := range s.Servers {
		if latest, ok := t.tracker.Latest(s.Servers[i].Name); ok {
			s.Servers[i].ServerPositions = serverPositions(latest)
		}
	}
	for i := range s.Replicas {
		r := &s.Replicas[i]
		if latest, ok := t.tracker.Latest(r.Server); ok {
			r.ChannelPositions = channelPositions(latest, r.Channel)
		}
	}
}

// showsLostSource needs the mutex.
func (t *topology) showsLostSource(s *status.Topology, now time.Time) bool {
	for i := range s.Replicas {
		r := &s.Replicas[i]
		if r.State == lag.CaughtUp || r.Kind != status.KindNative || t.tracker.Resuming() {
			continue
		}
		if r.Source == "" && (r.Receiver == status.ThreadStopped || r.Receiver == status.ThreadConnecting) {
			return true
		}
		if r.Source != "" && !t.tracker.Up(r.Source, now) {
			return true
		}
	}
	return false
}

func serverPositions(latest lag.Latest) status.ServerPositions {
	isMariaDB := latest.UUID == ""
	hasGTIDs := isMariaDB || latest.Logged.Known
	return status.ServerPositions{
		ReadOnly: reading.Some(latest.ReadOnly), ServerID: latest.ServerID, UUID: latest.UUID,
		HasBinlog: latest.HasBinlog, LogsUpdates: latest.LogsUpdates,
		Executed:   reading.Maybe[position.Set]{Value: latest.Replayed, Known: hasGTIDs},
		LastWrites: latest.LastWrites, Purged: latest.Purged, BinlogEnd: latest.BinlogEnd, PositionFault: latest.Fault,
	}
}

var threadStates = [...]status.ThreadState{
	reading.ThreadRunning: status.ThreadRunning, reading.ThreadConnecting: status.ThreadConnecting, reading.ThreadStopped: status.ThreadStopped,
}

func channelPositions(latest lag.Latest, channel string) status.ChannelPositions {
	for i := range latest.Channels {
		c := &latest.Channels[i]
		if c.Name != channel {
			continue
		}
		return status.ChannelPositions{
			Received: c.Received, Applied: c.Applied,
			SourceAddress: c.Address, SourceID: c.Source.ServerID, AutoPosition: c.AutoPosition,
			Filtered: c.Filtered || len(c.OnlyDomains)+len(c.IgnoredDomains) > 0,
			Receiver: threadStates[c.Receiver.State], Applier: threadStates[c.Applier.State],
			ReadAt: latest.Asked, Checkpoint: c.Checkpoint,
		}
	}
	return status.ChannelPositions{}
}
