package binlog

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
)

// Files are binlog files or a replica's relay logs, in order.
type Files struct {
	Names []string
	Open  func(name string) (io.ReadCloser, error)
	// OnPartial is told the name of a relay log that begins inside a transaction whose start is in no file before it.
	// The rest of that transaction is left out.
	OnPartial func(name string)
}

// Read passes each transaction, or part of one, to each. An error names the file and an offset.
func (f Files) Read(each func(*Transaction)) error {
	events := &fileEvents{Files: f}
	defer events.close()
	for len(events.Names) > 0 {
		if err := events.readRun(each); err != nil {
			return fmt.Errorf("%s, offset %d: %w", events.name, events.offset, err)
		}
	}
	return nil
}

// fileEvents yields the events of one binlog file, or of a run of relay logs. A source never splits a transaction
// over two files, but a replica starts a new relay log after any event.
type fileEvents struct {
	Files  // Names holds only the files that are still to be opened.
	reader *Reader

	name    string
	content io.Closer
	file    *File
	offset  int64 // The latest event starts at this offset in the file.
	end     int64 // The latest event ends at this offset.

	relay    bool   // The file is a relay log.
	nextName string // The replica went on to this file.
	seeking  bool   // No transaction has begun since the first file, or since a file that is missing.
	warned   bool   // OnPartial has been called while seeking.
	held     event  // Next returns this event after the ROLLBACK that it has put before it.
}

// readRun reads the next file, and the files that continue it.
func (f *fileEvents) readRun(each func(*Transaction)) error {
	if err := f.openNext(); err != nil {
		return err
	}
	f.reader = NewReader(f, f.name)
	f.seeking = true
	defer f.reader.Close()
	for {
		t, err := f.reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF) && f.relay:
			return errors.New("the relay log ends in the middle of a transaction: give the next file too, unless this one is truncated or still being written")
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("the file ends in the middle of a transaction: it is truncated, or still being written")
		case err != nil:
			return err
		}
		each(t)
	}
}

func (f *fileEvents) openNext() error {
	f.close()
	f.name = f.Names[0]
	f.Names = f.Names[1:]
	f.offset = 0
	content, err := f.Open(f.name)
	if err != nil {
		return err
	}
	f.content = content
	f.end = int64(len(Magic))
	f.relay = false
	f.nextName = ""
	f.file, err = NewFile(content)
	return err
}

func (f *fileEvents) close() {
	if f.content != nil {
		_ = f.content.Close()
		f.content = nil
	}
}

// Next implements Events.
func (f *fileEvents) Next() ([]byte, error) {
	if f.held != nil {
		held := f.held
		f.held = nil
		return held, nil
	}
	for {
		e, err := f.nextInFiles()
		switch {
		case err != nil || !f.relay:
			return e, err
		case startsTransaction(e):
			f.seeking = false
			f.warned = false
			if f.reader.InTransaction() {
				// The link broke, and the source sends the transaction again. The applier rolls the first attempt back too.
				f.held = e
				return f.rollback(e), nil
			}
			return e, nil
		case f.keeps(e):
			return e, nil
		}
	}
}

// nextInFiles returns the next event. At the end of a relay log, it goes on to the next file.
func (f *fileEvents) nextInFiles() (event, error) {
	for {
		f.offset = f.end
		e, err := f.file.Next()
		if err == nil {
			f.end += int64(len(e))
			f.relay = f.relay || isReplicasOwn(e)
			return e, nil
		}
		if !errors.Is(err, io.EOF) || !f.relay || len(f.Names) == 0 {
			return nil, err
		}
		f.seeking = f.seeking || leavesGap(f.nextName, f.Names[0])
		if err := f.openNext(); err != nil {
			return nil, err
		}
	}
}

// keeps reports whether the Reader is to see an event of a relay log that does not start a transaction.
func (f *fileEvents) keeps(e event) bool {
	switch e.kind() {
	case rotateEvent:
		if !isReplicasOwn(e) {
			return true
		}
		// This event names the next relay log, while the events' offsets are those in the source's binlog.
		const nameAt = 8
		verified, err := f.reader.format.verify(e)
		if err == nil && len(verified.body()) > nameAt {
			f.nextName = string(verified.body()[nameAt:])
		}
		return false
	case formatDescriptionEvent, mariaDBStartEncryptionEvent:
		return true
	case previousGTIDsEvent, stopEvent, mariaDBGTIDListEvent, mariaDBCheckpointEvent:
		return false
	}
	if f.seeking && !f.warned {
		f.warned = true
		f.OnPartial(f.name)
	}
	return !f.seeking
}

// rollback returns a ROLLBACK in the format that the Reader expects.
func (f *fileEvents) rollback(before event) []byte {
	encoder := Encoder{ServerID: before.serverID(), Timestamp: before.timestamp()}
	e := encoder.Query(nil, "ROLLBACK")
	return f.reader.format.seal(e)
}

func isReplicasOwn(e event) bool { return e.flags()&flagRelayLog != 0 }

func startsTransaction(e event) bool {
	switch e.kind() {
	case gtidEvent, anonymousGTIDEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		return true
	}
	return false
}

// leavesGap reports whether a file is missing, by the numbers that end the names.
// A file that was given another kind of name is taken to follow.
func leavesGap(expected, given string) bool {
	want := filepath.Ext(expected)
	got := filepath.Ext(given)
	return want != got && fileNumber.MatchString(want) && fileNumber.MatchString(got)
}

var fileNumber = regexp.MustCompile(`^\.\d+$`)
