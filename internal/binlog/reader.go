package binlog

import (
	"errors"
	"fmt"
	"io"

	"github.com/truelag/truelag/internal/position"
)

// PartSize is the size at which a Reader hands over what it has of a transaction.
// A part can be larger by one event, and a server puts a large row in an event of its own.
const PartSize = 1 << 20

// Reader groups events into transactions. It reads no further than the end of what it returns.
type Reader struct {
	// OnEvent, if set, is shown each event of the log once it has been verified, and told where it ends. Next returns its error.
	OnEvent func(raw []byte, end position.File) error
	// SkipRows makes the Reader skip rows: a transaction's Changes then hold only its other events, and its Rows is 0.
	SkipRows bool

	events        Events
	skipTo        position.File // Next skips whatever ends at or before this position.
	payload       payload
	format        format
	at            position.File // The last event read ends here.
	reportedEnd   position.File // This is the End of the last Transaction returned.
	previousGTIDs []byte        // This is the event that lists the GTIDs before the present file.

	open     bool // The current transaction has begun.
	explicit bool // It ends with a COMMIT or the like, and not with its first statement.
	done     bool // It is ready to be returned, whole or as a part.
	current  Transaction
	changes  []Change
	digested int // This counts the events that current.Digest covers.

	settings   *Settings // These are the current transaction's, once its BEGIN has been read.
	annotation annotation

	settingsCache settingsCache
	clock         logicalClock
	tables        tableCache
	arena         arena
}

// NewReader returns a Reader of events. File names the binlog that they come from. A live server's events name it themselves.
func NewReader(events Events, file string) *Reader {
	return &Reader{events: events, at: position.File{Name: file, Offset: uint64(len(Magic))}}
}

// Next returns the next transaction, part of one, or Idle mark. At the end of the events it
// returns io.EOF, or io.ErrUnexpectedEOF inside a transaction. The Reader is of no use after an error.
func (r *Reader) Next() (*Transaction, error) {
	for {
		t, err := r.next()
		if err != nil || r.skipTo.IsZero() || t.End.Compare(r.skipTo) > 0 {
			return t, err
		}
	}
}

// Position returns where the last event read ends.
func (r *Reader) Position() position.File { return r.at }

// InTransaction reports whether the last event read was within a transaction that has yet to end.
func (r *Reader) InTransaction() bool { return r.open }

func (r *Reader) next() (*Transaction, error) {
	for !r.done {
		if r.payload.active() {
			if err := r.handleCompressedEvent(); err != nil {
				return nil, r.corrupt(err)
			}
			continue
		}
		raw, err := r.events.Next()
		if err != nil {
			return nil, r.explainReadError(err)
		}
		if err := r.handleLogEvent(raw); err != nil {
			return nil, r.corrupt(err)
		}
		if r.OnEvent == nil {
			continue
		}
		if err := r.OnEvent(raw, r.at); err != nil {
			return nil, err
		}
	}
	return r.takePart(), nil
}

// explainReadError adds what the Reader knows to an error from its source of events.
func (r *Reader) explainReadError(err error) error {
	switch {
	case errors.Is(err, io.EOF) && r.open:
		return io.ErrUnexpectedEOF
	case errors.Is(err, ErrCorrupt):
		return fmt.Errorf("after %s: %w", r.at, err)
	}
	return err
}

func (r *Reader) corrupt(err error) error {
	if errors.Is(err, errEncrypted) || errors.Is(err, ErrMidTransaction) {
		return fmt.Errorf("%s: %w", r.at, err)
	}
	return fmt.Errorf("%w near %s: %w", ErrCorrupt, r.at, err)
}

// handleLogEvent verifies and handles an event that is not inside a compressed transaction.
func (r *Reader) handleLogEvent(e event) error {
	verified, err := r.verifyAndAdvance(e)
	if err != nil {
		return err
	}
	err = r.handle(verified)
	r.digest(e)
	return err
}

// verifyAndAdvance checks an event and moves past it. It returns the event without its checksum.
func (r *Reader) verifyAndAdvance(e event) (verified event, err error) {
	if len(e) < headerSize || int(e.size()) != len(e) {
		return nil, errShort
	}
	if e.kind() == formatDescriptionEvent {
		r.format, err = parseFormat(e)
		if err != nil {
			return nil, err
		}
		r.clock.reset()
	}
	verified, err = r.format.verify(e)
	if err != nil {
		return nil, err
	}
	r.advance(verified)
	return verified, nil
}

// handleCompressedEvent handles the next event from within a compressed transaction.
func (r *Reader) handleCompressedEvent() error {
	e, err := r.payload.next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	return r.handle(e)
}

// advance moves the Reader's position past e. A header holds only the low 32 bits of the offset.
func (r *Reader) advance(e event) {
	const wrap = 1 << 32
	if e.logPos() == 0 {
		// MariaDB 11.4 leaves the offset out within a transaction. Other events without one are not from the file.
		if r.open && e.flags()&flagArtificial == 0 && e.kind() != heartbeatEvent {
			r.at.Offset += uint64(e.size())
		}
		return
	}
	next := r.at.Offset&^(wrap-1) | uint64(e.logPos())
	if next+wrap/2 < r.at.Offset {
		next += wrap
	}
	r.at.Offset = next
}

// begin opens a transaction at e.
func (r *Reader) begin(e event) error {
	if r.open {
		return errors.New("a transaction begins before the previous one has ended")
	}
	start := r.at
	start.Offset -= min(uint64(e.size()), start.Offset)
	r.open = true
	r.explicit = false
	r.digested = 0
	r.current = Transaction{Start: start, ServerID: e.serverID(), LoggedBy: r.format.serverID, Began: e.timestamp()}
	r.settings = nil
	r.annotation.reset(nil)
	r.tables.trim()
	return nil
}

// beginWithoutGTID opens a transaction if none is open: servers before MySQL 5.7 log no anonymous GTID.
func (r *Reader) beginWithoutGTID(e event) {
	if !r.open && r.begin(e) == nil {
		r.clock.reset()
	}
}

// count adds e to the open transaction, and ends the part if it is full.
func (r *Reader) count(e event) {
	r.current.Began = min(r.current.Began, e.timestamp())
	r.current.Events++
	r.current.Size += int(e.size())
	r.done = r.done || r.current.Size >= PartSize
}

func (r *Reader) end(outcome Outcome) {
	r.current.Outcome = outcome
	r.open = false
	r.done = true
}

// reportIdle reports the new position after an event between transactions.
func (r *Reader) reportIdle() {
	if !r.open && r.at != r.reportedEnd {
		r.current = Transaction{Start: r.at, Outcome: Idle}
		r.done = true
	}
}

// takePart returns the finished part and prepares the next.
func (r *Reader) takePart() *Transaction {
	r.current.End = r.at
	r.reportedEnd = r.at
	r.done = false
	t := r.arena.transaction(&r.current, r.changes)
	clear(r.changes)
	r.changes = r.changes[:0]
	r.current.Part++
	r.current.Events = 0
	r.current.Size = 0
	r.current.Rows = 0
	return t
}

// Close frees the decompressor. It does not close the events.
func (r *Reader) Close() { r.payload.close() }
