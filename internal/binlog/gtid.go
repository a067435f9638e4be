package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/truelag/truelag/internal/position"
)

// gtid opens a transaction with the event that names it.
func (r *Reader) gtid(e event) error {
	if err := r.begin(e); err != nil {
		return err
	}
	t := &r.current
	t.Timestamp = e.timestamp()
	var err error
	switch e.kind() {
	case replication.MARIADB_GTID_EVENT:
		r.explicit, err = readMariaDBGTID(t, e.body())
		t.Slack = r.clock.group(t.GTID.Domain, t.CommitID)
		return err
	case replication.GTID_TAGGED_LOG_EVENT:
		err = readTaggedGTID(t, e.body())
	default:
		err = readGTID(t, e.body())
	}
	t.Slack = r.clock.tick(t.LastCommitted, t.SequenceNumber)
	return err
}

func readGTID(t *Transaction, body []byte) error {
	c := cursor{rest: body}
	c.uint(1) // flags
	copy(t.GTID.UUID[:], c.bytes(16))
	t.GTID.Seq = c.uint(8)
	if c.more() { // since MySQL 5.7
		c.uint(1)
		t.LastCommitted, t.SequenceNumber = int64(c.uint(8)), int64(c.uint(8))
	}
	if c.more() { // since MySQL 8; the top bit says that the original commit time follows
		micros := int64(c.uint(7))
		t.CommitMicros = micros &^ (1 << 55)
		if t.OriginalMicros = micros; micros != t.CommitMicros {
			t.OriginalMicros = int64(c.uint(7))
		}
	}
	return c.err()
}

func readTaggedGTID(t *Transaction, body []byte) error {
	var e replication.GtidTaggedLogEvent
	if err := decode(&e, body); err != nil {
		return err
	}
	copy(t.GTID.UUID[:], e.SID)
	t.GTID.Tag, t.GTID.Seq = e.Tag.String(), uint64(e.GNO)
	t.LastCommitted, t.SequenceNumber = e.LastCommitted, e.SequenceNumber
	t.CommitMicros, t.OriginalMicros = int64(e.ImmediateCommitTimestamp), int64(e.OriginalCommitTimestamp)
	return nil
}

// readMariaDBGTID also reports whether the event stands for a BEGIN.
func readMariaDBGTID(t *Transaction, body []byte) (begins bool, err error) {
	const standalone, groupCommit, xaPrepare = 1, 2, 64
	c := cursor{rest: body}
	t.GTID.Seq, t.GTID.Server = c.uint(8), t.ServerID
	t.GTID.Stream = position.Domain(uint32(c.uint(4)))
	flags := c.uint(1)
	if flags&groupCommit != 0 {
		t.CommitID = c.uint(8)
	}
	if flags&xaPrepare != 0 {
		format, global, branch := int32(c.uint(4)), int(c.uint(1)), int(c.uint(1))
		t.XID = fmt.Sprintf("x'%x',x'%x',%d", c.bytes(global), c.bytes(branch), format)
	}
	return flags&standalone == 0, c.err()
}

// Earlier returns the GTIDs that the source had logged before the file being read,
// once the Reader has passed that file's first events.
func (r *Reader) Earlier() (position.Set, error) {
	if r.earlier == nil {
		return position.Set{}, errors.New("the binlog does not list the GTIDs before it")
	}
	e := event(r.earlier)
	if e.kind() == replication.PREVIOUS_GTIDS_EVENT {
		var previous replication.PreviousGTIDsEvent
		if err := decode(&previous, e.body()); err != nil {
			return position.Set{}, r.corrupt(err)
		}
		return position.ParseSet(previous.GTIDSets)
	}
	c, set := cursor{rest: e.body()}, position.NewBuilder(position.Set{})
	for n := c.uint(4) & (1<<28 - 1); n > 0 && !c.short; n-- {
		set = Pass(set, position.GTID{Stream: position.Domain(uint32(c.uint(4))), Server: uint32(c.uint(4)), Seq: c.uint(8)})
	}
	return set.Set(), c.err()
}

// Pass moves a position past g. Without gtid_strict_mode a MariaDB domain's numbers can go back,
// and reading resumes after the last, not the highest.
func Pass(set *position.Builder, g position.GTID) *position.Builder {
	if g.MariaDB && set.Has(g) {
		set = position.NewBuilder(set.Set().Only(func(s position.Stream) bool { return s != g.Stream }))
	}
	set.Add(g)
	return set
}

// decode runs one of go-mysql's decoders, which index past the end of a short event.
func decode(into replication.Event, body []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errShort
		}
	}()
	return into.Decode(body)
}

// clock turns either flavour's logical clock into Transaction.Slack.
type clock struct {
	run      int64 // transactions since the last point that the clock cannot see past
	sequence int64
	domain   uint32
	commitID uint64
}

// cut makes everything so far a dependency of all that follows. Numbers restart in each file.
func (c *clock) cut() { *c = clock{} }

// tick applies MySQL's rule: a transaction depends on all up to its last_committed.
func (c *clock) tick(lastCommitted, sequence int64) (slack int64) {
	if sequence == 0 || sequence != c.sequence+1 {
		c.cut()
	}
	slack = max(0, min(sequence-lastCommitted-1, c.run))
	if sequence != 0 {
		c.run, c.sequence = c.run+1, sequence
	}
	return slack
}

// group applies MariaDB's rule: transactions that committed together are independent.
func (c *clock) group(domain uint32, commitID uint64) (slack int64) {
	if commitID == 0 || commitID != c.commitID || domain != c.domain {
		*c = clock{domain: domain, commitID: commitID}
	}
	c.run++
	return c.run - 1
}
