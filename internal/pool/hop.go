package pool

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// Goal is the place that one channel must reach: all that its source had logged at one reading.
type Goal struct {
	lag.Hop
	source *Snapshot
	gtids  position.Set
}

// NewGoal takes a snapshot of the hop's source. If the hop goes by offset, the snapshot must have the binlog's end.
func NewGoal(hop lag.Hop, source *Snapshot) Goal {
	g := Goal{Hop: hop, source: source, gtids: source.Logged.Value}
	if g.gtids.IsMariaDB() {
		g.gtids = position.ByWriter(g.gtids.Lasts()...)
	}
	return g
}

// Follows reports whether the server has these channels and no others. If not, it has been repointed since they were found.
func (s *Snapshot) Follows(hops []lag.Hop) bool {
	return len(s.Channels) == len(hops) && !slices.ContainsFunc(hops, func(hop lag.Hop) bool {
		c := s.channel(hop.Channel)
		if c == nil || c.Address != hop.Address {
			return true
		}
		return (hop.Ended && c.Receiver.State != reading.ThreadStopped) || (hop.FromLostStandby && s.ReadOnly)
	})
}

func (s *Snapshot) channel(name string) *reading.Channel {
	for i := range s.Channels {
		if s.Channels[i].Name == name {
			return &s.Channels[i]
		}
	}
	return nil
}

// Fits reports whether a server's channel can be compared with the goal. It needs a server that has the channel.
func (g Goal) Fits(s *Snapshot) bool {
	named := s.channel(g.Channel).Source
	if g.ByOffset {
		return g.source.Is(named)
	}
	// A channel names no source until it has connected, but GTIDs mean the same on every server.
	return g.source.Logged.Known && (g.source.Is(named) || named == reading.Identity{})
}

// IsReached needs a server that fits the goal.
func (g Goal) IsReached(s *Snapshot) bool {
	if !g.ByOffset {
		return s.Applied.Contains(g.wanted(s))
	}
	return !g.offset(s).IsZero() && g.offset(s).Compare(g.source.BinlogEnd) >= 0
}

// IsPassed reports whether a server has more from the source than the goal's snapshot of that source shows.
// That is usual if the source was read first. If it was read afterwards, the server's position is one of another history.
func (g Goal) IsPassed(s *Snapshot) bool {
	if g.ByOffset {
		return g.offset(s).Compare(g.source.BinlogEnd) > 0
	}
	writer := position.MySQLWriter(g.source.UUID)
	if g.source.IsMariaDB {
		writer = position.MariaDBWriter(g.source.ServerID)
	}
	// A MariaDB replica still lists a domain that its source has deleted.
	isInUse := func(stream position.Stream) bool { return !g.source.Applied.Last(stream).IsZero() }
	return !g.source.Applied.Contains(s.Applied.WrittenBy(writer).Only(isInUse))
}

// offset returns the place in the source's binlog up to which the goal's channel has applied.
func (g Goal) offset(s *Snapshot) position.File { return s.channel(g.Channel).Applied.File }

// wanted leaves out the domains that a MariaDB channel is set to ignore.
func (g Goal) wanted(s *Snapshot) position.Set {
	c := s.channel(g.Channel)
	if len(c.IgnoredDomains)+len(c.OnlyDomains) == 0 {
		return g.gtids
	}
	return g.gtids.Only(func(stream position.Stream) bool {
		isListed := len(c.OnlyDomains) == 0 || slices.Contains(c.OnlyDomains, stream.Domain)
		return isListed && !slices.Contains(c.IgnoredDomains, stream.Domain)
	})
}

// Lacks says for people what a server has yet to apply of the goal.
func (g Goal) Lacks(s *Snapshot) string {
	if !g.ByOffset {
		return s.Lacks(g.wanted(s))
	}
	return fmt.Sprintf("it has not applied the binlog of %s up to %v%s", g.Source, g.source.BinlogEnd, s.threadNote())
}
