package binlog

import (
	"bytes"
	"hash/crc32"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/truelag/truelag/internal/position"
)

// Copier turns a Stream's events into the contents of files that a Reader, or mysqlbinlog, can read.
// As in a replica's relay log, the events keep their source's offsets, and rotate events name its files.
type Copier struct {
	description event // the source's latest format description
	format      format
}

// Sift reports whether an event belongs in the copy. If it starts a new file on the source,
// the copy must start one too before the next event that it keeps.
func (c *Copier) Sift(raw []byte) (keep, newFile bool) {
	switch e := event(raw); e.kind() {
	case replication.FORMAT_DESCRIPTION_EVENT:
		c.format, _ = parseFormat(e) // the Reader has accepted it
		c.description = bytes.Clone(e)
		return false, true
	case replication.ROTATE_EVENT, replication.STOP_EVENT, replication.HEARTBEAT_EVENT,
		replication.HEARTBEAT_LOG_EVENT_V2, replication.MARIADB_START_ENCRYPTION_EVENT:
		return false, false
	}
	return true, false
}

// Ready reports whether the source's format is known, without which nothing can be written.
func (c *Copier) Ready() bool { return c.description != nil }

// Header returns the start of a file whose first event is at a place in the source's log.
func (c *Copier) Header(at position.File) []byte {
	const createdAt = headerSize + 2 + 50
	e := event(bytes.Clone(c.description))
	clear(e[13:headerSize]) // no position, and no flag that says the file was never closed
	clear(e[createdAt : createdAt+4])
	le.PutUint32(e[len(e)-checksumSize:], crc32.ChecksumIEEE(e[:len(e)-checksumSize]))
	return append(append([]byte(Magic), e...), c.Mark(at)...)
}

// Mark returns an event that says where in the source's log the next one is.
func (c *Copier) Mark(at position.File) []byte {
	e := (&Encoder{ServerID: c.description.serverID()}).header(nil, replication.ROTATE_EVENT)
	le.PutUint16(e[17:], replication.LOG_EVENT_ARTIFICIAL_F)
	e = append(le.AppendUint64(e, at.Offset), at.Name...)
	return c.format.seal(e)
}
