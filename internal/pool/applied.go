package pool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// ParseGTIDs reads the transactions that a client waits for: a MySQL GTID set, or a list of MariaDB GTIDs.
// The result is never empty, and can be compared with Snapshot.Applied.
func ParseGTIDs(text string) (position.Set, error) {
	text = strings.ReplaceAll(text, `\n`, "") // The mysql client prints a set's line breaks like this.
	set, err := position.ParseSet(text)
	switch {
	case err != nil:
		return set, err
	case set.IsEmpty():
		// Every server has the empty set, so a client that failed to get its GTID would be told yes at once.
		return set, errors.New("the GTID set is empty; leave out gtid to wait for all that has been committed")
	case !set.IsMariaDB():
		return set, nil
	}
	// As one position, two GTIDs of one domain would count as only the higher one.
	var gtids []position.GTID
	for part := range strings.SplitSeq(text, ",") {
		one, _ := position.ParseSet(part) // The whole text has been parsed already.
		gtids = append(gtids, one.Lasts()...)
	}
	return position.ByWriter(gtids...), nil
}

// Snapshot is one reading of a server, or of a pipeline's checkpoint.
type Snapshot struct {
	reading.Reading
	BinlogEnd position.File // This is zero unless it was asked for.

	// Applied has the transactions that a query on the server is sure to see.
	Applied   position.Set
	HasGTIDs  bool
	IsMariaDB bool
}

// ServerSnapshot takes a reading of a server.
func ServerSnapshot(r reading.Reading, binlogEnd position.File) *Snapshot {
	s := &Snapshot{Reading: r, BinlogEnd: binlogEnd, Applied: r.Replayed, IsMariaDB: r.UUID == ""}
	s.HasGTIDs = s.IsMariaDB || r.Logged.Known
	if s.IsMariaDB {
		s.Applied = appliedOnMariaDB(r)
	}
	return s
}

// PipelineSnapshot takes a channel whose applied position has just been read from the target.
func PipelineSnapshot(c reading.Channel) *Snapshot {
	r := reading.Reading{Channels: []reading.Channel{c}}
	s := &Snapshot{Reading: r, Applied: c.Applied.GTIDs, HasGTIDs: c.HasGTIDs, IsMariaDB: c.Source.UUID == ""}
	if s.Applied.IsMariaDB() {
		s.Applied = position.ByWriter(s.Applied.Lasts()...)
	}
	return s
}

// appliedOnMariaDB goes by each GTID's writer as well as by its number. After a failover, the new origin gives
// the numbers of lost transactions to others, so 0-2-105 does not prove 0-1-103.
//
// gtid_slave_pos names only the last writer in each domain. The binlog's state names the earlier ones too, but a transaction
// is listed there before it commits. So an entry counts only if the applier has gone past it.
func appliedOnMariaDB(r reading.Reading) position.Set {
	gtids := r.Replayed.Lasts()
	for _, g := range r.LastWrites {
		applied := r.Replayed.Last(g.Stream)
		isOwn := g.Server == r.ServerID // A client learns the GTID of its write only after the commit.
		isPassed := g.Server != applied.Server && g.Seq < applied.Seq && g != r.Logged.Value.Last(g.Stream)
		if isOwn || isPassed {
			gtids = append(gtids, g)
		}
	}
	return position.ByWriter(gtids...)
}

// Mismatch says why the server can never have these GTIDs. It is empty if it may get them.
func (s *Snapshot) Mismatch(gtids position.Set) string {
	switch {
	case !s.HasGTIDs:
		return "it does not use GTIDs; leave out gtid to wait for all that has been committed"
	case s.IsMariaDB && !gtids.IsMariaDB():
		return "it uses MariaDB's GTIDs, and these are MySQL's"
	case !s.IsMariaDB && gtids.IsMariaDB():
		return "it uses MySQL's GTIDs, and these are MariaDB's"
	}
	return ""
}

// Lacks says for people which of these GTIDs the server has not applied, and names a thread that is not running.
func (s *Snapshot) Lacks(gtids position.Set) string {
	return fmt.Sprintf("it has not applied %.300s%s", gtids.Minus(s.Applied), s.threadNote())
}

func (s *Snapshot) threadNote() string {
	switch {
	case slices.ContainsFunc(s.Channels, func(c reading.Channel) bool { return c.Applier.State == reading.ThreadStopped }):
		return ", and its applier is stopped"
	case slices.ContainsFunc(s.Channels, func(c reading.Channel) bool { return c.Receiver.State != reading.ThreadRunning }):
		return ", and it is not connected to its source"
	}
	return ""
}
