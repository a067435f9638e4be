package binlog

import (
	"bytes"

	"github.com/truelag/truelag/internal/position"
)

// Copier turns a live server's events into the contents of files that a Reader, or mysqlbinlog, can read.
// As in a replica's relay log, the events keep their source's offsets, and rotate events name its files.
type Copier struct {
	description event // This is the source's latest format description.
	format      format
}

// Filter reports whether an event belongs in the copy. If it starts a new file on the source,
// the copy must start one too before the next event that it keeps.
func (c *Copier) Filter(raw []byte) (keep, newFile bool) {
	e := event(raw)
	switch e.kind() {
	case formatDescriptionEvent:
		c.format, _ = parseFormat(e) // The Reader has already accepted this event.
		c.description = bytes.Clone(e)
		return false, true
	case rotateEvent, stopEvent, heartbeatEvent,
		heartbeatEventV2, mariaDBStartEncryptionEvent:
		return false, false
	}
	return true, false
}

// Ready reports whether the source's format is known, without which nothing can be written.
func (c *Copier) Ready() bool { return c.description != nil }

// Header returns the start of a file whose first event is at the given position in the source's log.
func (c *Copier) Header(at position.File) []byte {
	const createdAt = headerSize + versionAt + versionSize
	e := event(bytes.Clone(c.description))
	// The copy has no position, no flag that says the file was never closed, and no creation time.
	clear(e[logPosAt:headerSize])
	clear(e[createdAt : createdAt+4])
	writeChecksum(e)
	header := append([]byte(Magic), e...)
	return append(header, c.Mark(at)...)
}

// Mark returns an event that says where in the source's log the next one is.
func (c *Copier) Mark(at position.File) []byte {
	encoder := Encoder{ServerID: c.description.serverID()}
	e := encoder.header(nil, rotateEvent)
	le.PutUint16(e[flagsAt:], flagArtificial)
	e = le.AppendUint64(e, at.Offset)
	e = append(e, at.Name...)
	return c.format.seal(e)
}
