package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// ErrCorrupt is wrapped by every error that says the log's bytes are wrong.
var ErrCorrupt = errors.New("corrupt binlog")

// Events is a source of raw events.
type Events interface {
	// Next returns an event with its header and checksum, valid until the next call, or io.EOF.
	Next() ([]byte, error)
}

const (
	headerSize   = 19
	checksumSize = 4
	tableIDSize  = 6
	// MaxEventSize is the server's own limit: the largest max_allowed_packet, and room for a header.
	MaxEventSize = 1<<30 + 1<<16
)

// These are the offsets of the fields in an event's header. The timestamp comes first.
const (
	kindAt     = 4
	serverIDAt = 5
	sizeAt     = 9
	logPosAt   = 13
	flagsAt    = 17
)

// These describe the body of a format description event.
const (
	binlogVersion = 4
	versionAt     = 2 // The server's version is text, and starts at this offset.
	versionSize   = 50

	checksumOff   = 0
	checksumCRC32 = 1
)

var le = binary.LittleEndian

// event is a raw event that is at least a header long.
type event []byte

func (e event) timestamp() uint32 { return le.Uint32(e) }
func (e event) kind() eventType   { return eventType(e[kindAt]) }
func (e event) serverID() uint32  { return le.Uint32(e[serverIDAt:]) }
func (e event) size() uint32      { return le.Uint32(e[sizeAt:]) }
func (e event) logPos() uint32    { return le.Uint32(e[logPosAt:]) }
func (e event) flags() uint16     { return le.Uint16(e[flagsAt:]) }
func (e event) body() []byte      { return e[headerSize:] }

// format is what a format description event says about the events after it.
type format struct {
	mariaDB   bool
	checksums bool
	serverID  uint32 // This server wrote the file.
}

func parseFormat(e event) (format, error) {
	// The fixed fields take 57 bytes, and the last byte before the checksum names its algorithm.
	const minSize = 57 + 1 + checksumSize
	body := e.body()
	if len(body) < minSize || le.Uint16(body) != binlogVersion {
		return format{}, errors.New("not binlog format 4")
	}
	return format{
		mariaDB:   bytes.Contains(body[versionAt:versionAt+versionSize], []byte("MariaDB")),
		checksums: body[len(body)-checksumSize-1] == checksumCRC32,
		serverID:  e.serverID(),
	}, nil
}

// verify checks e's checksum and cuts it off.
func (f format) verify(e event) (event, error) {
	if !f.checksums {
		return e, nil
	}
	end := len(e) - checksumSize
	if end < headerSize {
		return nil, errShort
	}
	signed := e[:end]
	if e.kind() == formatDescriptionEvent {
		// A server clears this flag when it closes the file, and leaves the checksum alone.
		signed = bytes.Clone(signed)
		signed[flagsAt] &^= byte(flagFileInUse)
	}
	if crc32.ChecksumIEEE(signed) != le.Uint32(e[end:]) {
		return nil, fmt.Errorf("wrong checksum on a %s", e.kind())
	}
	return e[:end], nil
}

// seal gives an event its size, and a checksum if the format has them.
func (f format) seal(e []byte) []byte {
	if !f.checksums {
		return Seal(e, 0)
	}
	e = append(e, 0, 0, 0, 0)
	e = Seal(e, 0)
	writeChecksum(e)
	return e
}

// writeChecksum fills the last four bytes of an event with the checksum of the rest.
func writeChecksum(e []byte) {
	end := len(e) - checksumSize
	le.PutUint32(e[end:], crc32.ChecksumIEEE(e[:end]))
}
