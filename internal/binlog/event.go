package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/go-mysql-org/go-mysql/replication"
)

// ErrCorrupt is wrapped by every error that says the log's bytes are wrong.
var ErrCorrupt = errors.New("corrupt binlog")

// Events is a source of raw events.
type Events interface {
	// Next returns an event with its header and checksum, valid until the next call, or io.EOF.
	Next() ([]byte, error)
}

const (
	headerSize   = replication.EventHeaderSize
	checksumSize = replication.BinlogChecksumLength
	// MaxEventSize is the server's own limit: the largest max_allowed_packet, and room for a header.
	MaxEventSize = 1<<30 + 1<<16
)

var le = binary.LittleEndian

// event is a raw event that is at least a header long.
type event []byte

func (e event) timestamp() uint32           { return le.Uint32(e) }
func (e event) kind() replication.EventType { return replication.EventType(e[4]) }
func (e event) serverID() uint32            { return le.Uint32(e[5:]) }
func (e event) size() uint32                { return le.Uint32(e[9:]) }
func (e event) logPos() uint32              { return le.Uint32(e[13:]) }
func (e event) flags() uint16               { return le.Uint16(e[17:]) }
func (e event) body() []byte                { return e[headerSize:] }

// format is what a format description event says about the events after it.
type format struct {
	mariaDB   bool
	checksums bool
	serverID  uint32 // of the server that wrote the file
}

func parseFormat(e event) (format, error) {
	const versionAt, versionSize, leastSize = 2, 50, 57 + 1 + checksumSize
	body := e.body()
	if len(body) < leastSize || le.Uint16(body) != 4 {
		return format{}, errors.New("not binlog format 4")
	}
	return format{
		mariaDB:   bytes.Contains(body[versionAt:versionAt+versionSize], []byte("MariaDB")),
		checksums: body[len(body)-checksumSize-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32),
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
	if e.kind() == replication.FORMAT_DESCRIPTION_EVENT {
		// A server clears this flag when it closes the file, and leaves the checksum alone.
		signed = bytes.Clone(signed)
		signed[17] &^= byte(replication.LOG_EVENT_BINLOG_IN_USE_F)
	}
	if crc32.ChecksumIEEE(signed) != le.Uint32(e[end:]) {
		return nil, fmt.Errorf("wrong checksum on a %s", e.kind())
	}
	return e[:end], nil
}

var errShort = errors.New("an event is shorter than its contents")

// cursor reads the fields of an event. Past the end it yields zeros and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint(size int) uint64 { return littleEndian(c.bytes(size)) }

// packed reads a length-encoded integer.
func (c *cursor) packed() uint64 {
	switch first := c.uint(1); first {
	case 0xfc:
		return c.uint(2)
	case 0xfd:
		return c.uint(3)
	case 0xfe:
		return c.uint(8)
	default:
		return first
	}
}

func (c *cursor) packedBytes() []byte { return c.bytes(int(min(c.packed(), MaxEventSize))) }
func (c *cursor) shortBytes() []byte  { return c.bytes(int(c.uint(1))) }
func (c *cursor) more() bool          { return len(c.rest) > 0 }

func (c *cursor) err() error {
	if c.short {
		return errShort
	}
	return nil
}

func littleEndian(b []byte) (v uint64) {
	if len(b) == 8 {
		return le.Uint64(b)
	}
	for i := len(b) - 1; i >= 0; i-- {
		v = v<<8 | uint64(b[i])
	}
	return v
}

func bigEndian(b []byte) (v uint64) {
	for _, x := range b {
		v = v<<8 | uint64(x)
	}
	return v
}
