package binlog

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"regexp"

	"github.com/go-mysql-org/go-mysql/replication"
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
	Files  // Names holds those that are still to be opened
	reader *Reader

	name    string
	content io.Closer
	file    *File
	offset  int64 // where in the file the latest event starts
	end     int64 // and where it ends

	relay    bool   // a replica wrote the file
	nextName string // the file that the replica went on to
	seeking  bool   // no transaction has begun since the first file, or since a file that is missing
	warned   bool   // OnPartial has been called while seeking
	held     event  // to be returned after the ROLLBACK that was put before it
}

// readRun reads the next file, and the files that continue it.
func (f *fileEvents) readRun(each func(*Transaction)) error {
	if err := f.openNext(); err != nil {
		return err
	}
	f.reader, f.seeking = NewReader(f, f.name), true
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
	f.name, f.Names, f.offset = f.Names[0], f.Names[1:], 0
	content, err := f.Open(f.name)
	if err != nil {
		return err
	}
	f.content, f.end, f.relay, f.nextName = content, int64(len(Magic)), false, ""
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
	if held := f.held; held != nil {
		f.held = nil
		return held, nil
	}
	for {
		e, err := f.nextInFiles()
		switch {
		case err != nil || !f.relay:
			return e, err
		case startsTransaction(e):
			f.seeking, f.warned = false, false
			if f.reader.Inside() {
				// The link broke, and the source sends the transaction again. The applier rolls the first try back too.
				f.held = e
				return f.rollback(e), nil
			}
			return e, nil
		case f.keeps(e):
			return e, nil
		}
	}
}

// nextInFiles goes on to the next file at the end of a relay log.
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
	case replication.ROTATE_EVENT:
		if !isReplicasOwn(e) {
			return true
		}
		// It names the next relay log, while the events' offsets are those in the source's binlog.
		const nameAt = 8
		if verified, err := f.reader.format.verify(e); err == nil && len(verified.body()) > nameAt {
			f.nextName = string(verified.body()[nameAt:])
		}
		return false
	case replication.FORMAT_DESCRIPTION_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
		return true
	case replication.PREVIOUS_GTIDS_EVENT, replication.STOP_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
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
	e := (&Encoder{ServerID: before.serverID(), Timestamp: before.timestamp()}).Query(nil, "ROLLBACK")
	return f.reader.format.seal(e)
}

// seal gives an event its size, and a checksum if the format has them.
func (f format) seal(e []byte) []byte {
	if !f.checksums {
		return Seal(e, 0)
	}
	e = Seal(append(e, 0, 0, 0, 0), 0)
	le.PutUint32(e[len(e)-checksumSize:], crc32.ChecksumIEEE(e[:len(e)-checksumSize]))
	return e
}

func isReplicasOwn(e event) bool { return e.flags()&replication.LOG_EVENT_RELAY_LOG_F != 0 }

func startsTransaction(e event) bool {
	switch e.kind() {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return true
	}
	return false
}

// leavesGap goes by the numbers that end the names. A file that was given another kind of name is taken to follow.
func leavesGap(expected, given string) bool {
	want, got := filepath.Ext(expected), filepath.Ext(given)
	return want != got && fileNumber.MatchString(want) && fileNumber.MatchString(got)
}

var fileNumber = regexp.MustCompile(`^\.\d+$`)
