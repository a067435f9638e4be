package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/serialization"

	"github.com/truelag/truelag/internal/position"
)

// handleGTID opens a transaction with the event that names it.
func (r *Reader) handleGTID(e event) error {
	if err := r.begin(e); err != nil {
		return err
	}
	t := &r.current
	t.Timestamp, t.Ended = e.timestamp(), e.timestamp()
	var err error
	switch e.kind() {
	case mariaDBGTIDEvent:
		r.explicit, err = readMariaDBGTID(t, e.body())
		t.Slack = r.clock.mariaDBSlack(t.GTID.Domain, t.CommitID)
		return err
	case taggedGTIDEvent:
		err = readTaggedGTID(t, e.body())
	default:
		err = readGTID(t, e.body())
	}
	t.Slack = r.clock.mysqlSlack(t.LastCommitted, t.SequenceNumber)
	return err
}

// hasOriginalTime is the top bit of a GTID event's commit time.
const hasOriginalTime = 1 << 55

func readGTID(t *Transaction, body []byte) error {
	c := cursor{rest: body}
	c.uint(1) // The flags are not needed.
	copy(t.GTID.UUID[:], c.bytes(16))
	t.GTID.Seq = c.uint(8)
	// MySQL 5.7 added the logical clock, which follows a byte that gives its type.
	if c.more() {
		c.uint(1)
		t.LastCommitted = int64(c.uint(8))
		t.SequenceNumber = int64(c.uint(8))
	}
	// MySQL 8 added the commit time. Its top bit says that the original commit time follows.
	if c.more() {
		micros := int64(c.uint(7))
		t.CommitMicros = micros &^ hasOriginalTime
		t.OriginalMicros = t.CommitMicros
		if micros&hasOriginalTime != 0 {
			t.OriginalMicros = int64(c.uint(7))
		}
	}
	return c.err()
}

// readTaggedGTID reads the event of a GTID with a tag, which is in MySQL's newer serialization format.
func readTaggedGTID(t *Transaction, body []byte) (err error) {
	defer func() {
		// go-mysql's decoder indexes past the end of a short event.
		if recover() != nil {
			err = errShort
		}
	}()
	var (
		flags                           = serialization.FieldIntFixed{Length: 1}
		uuid                            = serialization.FieldIntFixed{Length: len(t.GTID.UUID)}
		tag                             serialization.FieldString
		number, lastCommitted, sequence serialization.FieldIntVar
		commitTime, originalTime        serialization.FieldUintVar
	)
	// These are the event's first fields, in order. The rest are not needed.
	fields := []serialization.Field{
		{Type: &flags}, {Type: &uuid}, {Type: &number}, {Type: &tag},
		{Type: &lastCommitted}, {Type: &sequence}, {Type: &commitTime}, {Type: &originalTime},
	}
	message := serialization.Message{Format: serialization.Format{Fields: fields}}
	if err := serialization.Unmarshal(body, &message); err != nil {
		return err
	}
	if flags.Value == nil || uuid.Value == nil {
		return errShort
	}
	copy(t.GTID.UUID[:], uuid.Value)
	t.GTID.Tag = mysql.NewTag(tag.Value).String()
	t.GTID.Seq = uint64(number.Value)
	t.LastCommitted = lastCommitted.Value
	t.SequenceNumber = sequence.Value
	t.CommitMicros = int64(commitTime.Value)
	t.OriginalMicros = int64(originalTime.Value)
	// The server leaves the original time out when the two are the same.
	if fields[len(fields)-1].Skipped {
		t.OriginalMicros = t.CommitMicros
	}
	return nil
}

// readMariaDBGTID also reports whether the event stands for a BEGIN.
func readMariaDBGTID(t *Transaction, body []byte) (begins bool, err error) {
	const (
		standalone  = 1
		groupCommit = 2
		xaPrepare   = 64
	)
	c := cursor{rest: body}
	t.GTID.Seq = c.uint(8)
	t.GTID.Server = t.ServerID
	t.GTID.Stream = position.Domain(uint32(c.uint(4)))
	flags := c.uint(1)
	if flags&groupCommit != 0 {
		t.CommitID = c.uint(8)
	}
	if flags&xaPrepare != 0 {
		formatID := int32(c.uint(4))
		globalSize := int(c.uint(1))
		branchSize := int(c.uint(1))
		t.XID = fmt.Sprintf("x'%x',x'%x',%d", c.bytes(globalSize), c.bytes(branchSize), formatID)
	}
	return flags&standalone == 0, c.err()
}

// PreviousGTIDs returns the GTIDs that the source had logged before the file being read,
// once the Reader has passed that file's first events.
func (r *Reader) PreviousGTIDs() (position.Set, error) {
	if r.previousGTIDs == nil {
		return position.Set{}, errors.New("the binlog does not list the GTIDs before it")
	}
	e := event(r.previousGTIDs)
	if e.kind() == previousGTIDsEvent {
		previous, err := mysql.DecodeMysqlGTIDSet(e.body())
		if err != nil {
			return position.Set{}, r.corrupt(err)
		}
		return position.ParseSet(previous.String())
	}
	return readMariaDBGTIDList(e.body())
}

func readMariaDBGTIDList(body []byte) (position.Set, error) {
	const countBits = 1<<28 - 1 // The four bits above the count are flags.
	c := cursor{rest: body}
	set := position.NewBuilder(position.Set{})
	for left := c.uint(4) & countBits; left > 0 && !c.truncated; left-- {
		domain := uint32(c.uint(4))
		server := uint32(c.uint(4))
		seq := c.uint(8)
		set.Pass(position.GTID{Stream: position.Domain(domain), Server: server, Seq: seq})
	}
	return set.Set(), c.err()
}
