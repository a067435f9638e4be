package sim

import (
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// reading is what internal/server makes of the server's status at this moment.
func (s *server) reading(now time.Time) reading.Reading {
	r := reading.Reading{Identity: s.identity(), Clock: now, ReadOnly: s.readOnly, HasBinlog: true, LogsUpdates: s.logsUpdates}
	switch {
	case s.mariadb:
		r.Logged, r.Replayed, r.LastWrites = reading.Some(with(position.Set{}, s.binlogPos...)), with(position.Set{}, s.slavePos...), s.binlogState
	case s.hasGTIDs:
		r.Logged, r.Replayed, r.Committing = reading.Some(s.executed), s.executed, reading.Some(position.Set{})
		if !s.logsUpdates {
			r.Logged.Value = s.executed.Only(func(stream position.Stream) bool { return stream == s.uuid })
		}
		for _, t := range s.waiting {
			r.Committing.Value = with(r.Committing.Value, t.gtid)
		}
	}
	for _, c := range s.channels {
		r.Channels = append(r.Channels, s.channelReading(c, r.Replayed, now))
	}
	return r
}

func (s *server) channelReading(c *channel, applied position.Set, now time.Time) reading.Channel {
	r := reading.Channel{
		Name: c.name, Source: c.named, Address: c.source.address, Receiver: c.receiver, Applier: c.applier,
		Received: position.Position{File: c.lastRead.end, GTIDs: applied}, Applied: position.Position{File: c.shownOffset(now), GTIDs: applied},
		HasGTIDs: s.hasGTIDs, AutoPosition: !c.byOffset, Filtered: s.config.Has(Filter), SecondsBehind: s.secondsBehind(c, now),
	}
	if s.mariadb {
		r.Source.UUID = ""
	}
	if !s.mariadb {
		r.Received.GTIDs = applied.Union(c.retrieved)
	} else if !c.byOffset {
		r.Received.GTIDs = with(position.Set{}, c.ioPos...)
	}
	if s.config.Has(Parallel) {
		r.Checkpoint = checkpointPeriod
	}
	return r
}

// inHand is the transaction that a running applier is busy with.
func (c *channel) inHand() (entry, bool) {
	if c.applier.State != reading.ThreadRunning || len(c.relay) == 0 || c.relay[0].transaction == nil {
		return entry{}, false
	}
	return c.relay[0], true
}

func (s *server) secondsBehind(c *channel, now time.Time) reading.Maybe[reading.Seconds] {
	e, busy := c.inHand()
	connected := c.receiver.State == reading.ThreadRunning
	if c.applier.State != reading.ThreadRunning || (!connected && (s.mariadb || !busy)) {
		return reading.Maybe[reading.Seconds]{}
	}
	if !busy {
		return reading.Some[reading.Seconds](0)
	}
	return reading.Some(reading.Seconds(now.Unix() - e.loggedAt.Unix()))
}

// work is what the appliers are doing. Only MySQL tells when the transaction in hand was committed.
func (s *server) work() map[string]reading.Work {
	all := map[string]reading.Work{}
	for _, c := range s.channels {
		if e, busy := c.inHand(); busy && s.locked {
			work := reading.Work{Activity: reading.WaitingForLock}
			if !s.mariadb {
				work.Committed = e.at
			}
			all[c.name] = work
		}
	}
	return all
}
