package binlog

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// CommitScanner picks the commit times out of a binlog's events, and decodes nothing else. Unlike a Reader, it knows of a
// transaction from its first event on, and it may start inside one. That one's entry has no GTID.
type CommitScanner struct {
	// Commits has an entry for each transaction that has begun. The caller may drop any but the last.
	Commits []reading.Commit

	place Reader // Only its format and its position are used.
	start uint64 // The last transaction begins at this offset.
}

// Add takes the next event.
func (s *CommitScanner) Add(raw []byte) error {
	if err := s.add(raw); err != nil {
		return fmt.Errorf("%w near %s: %w", ErrCorrupt, s.place.at, err)
	}
	return nil
}

// Position is the end of the last event.
func (s *CommitScanner) Position() position.File { return s.place.at }

func (s *CommitScanner) add(raw event) error {
	e, err := s.place.verifyAndAdvance(raw)
	if err != nil {
		return err
	}
	switch e.kind() {
	case rotateEvent:
		return s.place.handleRotate(e)
	case formatDescriptionEvent, stopEvent, heartbeatEvent, heartbeatEventV2, previousGTIDsEvent,
		mariaDBGTIDListEvent, mariaDBCheckpointEvent, mariaDBStartEncryptionEvent:
		return nil
	case gtidEvent, anonymousGTIDEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		err = s.begin(e)
	}
	if err != nil {
		return err
	}
	if len(s.Commits) == 0 {
		s.start = s.eventStart(e)
		s.Commits = append(s.Commits, reading.Commit{ServerID: e.serverID()})
	}
	return s.extend(e)
}

func (s *CommitScanner) eventStart(e event) uint64 {
	return s.place.at.Offset - min(uint64(e.size()), s.place.at.Offset)
}

// begin adds the entry of a transaction, from the event that names it.
func (s *CommitScanner) begin(e event) (err error) {
	t := Transaction{ServerID: e.serverID()}
	var size uint64
	switch e.kind() {
	case mariaDBGTIDEvent:
		_, err = readMariaDBGTID(&t, e.body())
	case taggedGTIDEvent:
		err = readTaggedGTID(&t, e.body())
	default:
		err = readGTID(&t, e.body())
		size = declaredSize(e.body())
	}
	s.start = s.eventStart(e)
	s.place.open = true // This makes it count the events that MariaDB logs without an offset.
	s.Commits = append(s.Commits, reading.Commit{
		GTID: t.GTID, ServerID: t.ServerID, Size: size,
		Logged: timeOfMicros(t.CommitMicros), Original: timeOfMicros(t.OriginalMicros),
	})
	return err
}

// extend counts an event as a part of the last transaction.
func (s *CommitScanner) extend(e event) error {
	c := &s.Commits[len(s.Commits)-1]
	c.End = s.place.at
	c.Size = max(c.Size, c.End.Offset-min(s.start, c.End.Offset))
	second := int64(e.timestamp())
	// A statement says how long it ran. On a server that only relayed it, that time includes the server's own lag.
	isQuery := e.kind() == queryEvent || e.kind() == mariaDBCompressedQueryEvent
	if isQuery && e.serverID() == s.place.format.serverID {
		q, err := parseQuery(e.body())
		if err != nil {
			return err
		}
		second += int64(int32(q.seconds)) // It is negative after a SET TIMESTAMP into the future.
	}
	if second > 0 && second > c.Second.Unix() {
		c.Second = time.Unix(second, 0)
	}
	return nil
}

// declaredSize returns the size of a transaction, which MySQL 8.0.2 and later give in its GTID event. Otherwise it returns 0.
func declaredSize(body []byte) uint64 {
	const commitTimeAt = 42
	c := cursor{rest: body}
	c.bytes(commitTimeAt)
	if c.uint(7)&hasOriginalTime != 0 {
		c.uint(7)
	}
	return c.packed()
}

func timeOfMicros(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}
