package sim

import (
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
)

// reading is what internal/server makes of the server's status at this moment.
func (s *server) reading(now time.Time) lag.Reading {
	r := lag.Reading{Identity: s.identity(), Clock: now, ReadOnly: s.readOnly, HasBinlog: true, LogsUpdates: s.logsUpdates}
	switch {
	case s.mariadb:
		r.Logged, r.Replayed, r.LastWrites = lag.Some(with(position.Set{}, s.binlogPos...)), with(position.Set{}, s.slavePos...), s.binlogState
	case s.hasGTIDs:
		r.Logged, r.Replayed, r.Committing = lag.Some(s.executed), s.executed, lag.Some(position.Set{})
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

func (s *server) channelReading(c *channel, applied position.Set, now time.Time) lag.Channel {
	r := lag.Channel{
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
	if c.applier.State != lag.ThreadRunning || len(c.relay) == 0 || c.relay[0].transaction == nil {
		return entry{}, false
	}
	return c.relay[0], true
}

func (s *server) secondsBehind(c *channel, now time.Time) lag.Maybe[lag.Seconds] {
	e, busy := c.inHand()
	connected := c.receiver.State == lag.ThreadRunning
	if c.applier.State != lag.ThreadRunning || (!connected && (s.mariadb || !busy)) {
		return lag.Maybe[lag.Seconds]{}
	}
	if !busy {
		return lag.Some[lag.Seconds](0)
	}
	return lag.Some(lag.Seconds(now.Unix() - e.loggedAt.Unix()))
}

// work is what the appliers are doing. Only MySQL tells when the transaction in hand was committed.
func (s *server) work() map[string]lag.Work {
	all := map[string]lag.Work{}
	for _, c := range s.channels {
		if e, busy := c.inHand(); busy && s.locked {
			work := lag.Work{Activity: lag.WaitingForLock}
			if !s.mariadb {
				work.Committed = e.at
			}
			all[c.name] = work
		}
	}
	return all
}
