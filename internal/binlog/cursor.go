package binlog

import (
	"errors"
)

var errShort = errors.New("an event is shorter than its contents")

// cursor reads the fields of an event. Past the end it yields zeros and sets truncated,
// so that a caller can read many fields and check for an error once.
type cursor struct {
	rest      []byte
	truncated bool
}

func (c *cursor) bytes(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest = nil
		c.truncated = true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint(size int) uint64 { return littleEndian(c.bytes(size)) }

// packed reads a length-encoded integer.
func (c *cursor) packed() uint64 {
	first := c.uint(1)
	switch first {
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

// packedBytes reads a string whose length is a length-encoded integer.
func (c *cursor) packedBytes() []byte { return c.bytes(int(min(c.packed(), MaxEventSize))) }

// shortBytes reads a string whose length is one byte.
func (c *cursor) shortBytes() []byte { return c.bytes(int(c.uint(1))) }

func (c *cursor) more() bool { return len(c.rest) > 0 }

func (c *cursor) err() error {
	if c.truncated {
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
