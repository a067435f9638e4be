package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// payload yields the events of one of MySQL's compressed transactions, inflating as it goes.
type payload struct {
	decoder  *zstd.Decoder
	splitter eventSplitter // Its reader is nil between payloads.
}

func (p *payload) active() bool { return p.splitter.from != nil }

// open reads the header fields of a payload event, and prepares to read the events inside it.
func (p *payload) open(body []byte) (err error) {
	const (
		endOfFields      = 0
		compressionField = 2

		byZstd       = 0
		uncompressed = 255
	)
	if p.active() {
		return errors.New("a compressed transaction holds another")
	}
	c := cursor{rest: body}
	compression := uint64(byZstd)
	for field := c.packed(); field != endOfFields; field = c.packed() {
		value := cursor{rest: c.packedBytes()}
		if field == compressionField {
			compression = value.packed()
		}
	}
	switch {
	case c.truncated:
		return errShort
	case compression == uncompressed:
		p.splitter.from = bytes.NewReader(c.rest)
		return nil
	case compression != byZstd:
		return fmt.Errorf("unknown compression %d", compression)
	case p.decoder == nil:
		p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
	}
	p.splitter.from = p.decoder
	return p.decoder.Reset(bytes.NewReader(c.rest))
}

func (p *payload) next() (event, error) {
	e, err := p.splitter.next()
	if err != nil {
		p.splitter.from = nil
	}
	return e, err
}

func (p *payload) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
}

// Inflate undoes MariaDB's compression, of an event's contents or of a COMPRESSED column's value.
// The first byte gives the size of the length after it, and says whether the zlib wrapper is left out.
func Inflate(data []byte) (_ []byte, err error) {
	const (
		lengthSizeBits = 0x07
		noWrapper      = 0x08
		isCompressed   = 0x80
	)
	c := cursor{rest: data}
	header := c.uint(1)
	size := bigEndian(c.bytes(int(header & lengthSizeBits)))
	if c.truncated || header&isCompressed == 0 || size > MaxEventSize {
		return nil, errors.New("compressed data has a wrong header")
	}
	var from io.Reader
	if header&noWrapper != 0 {
		from = flate.NewReader(bytes.NewReader(c.rest))
	} else {
		from, err = zlib.NewReader(bytes.NewReader(c.rest))
	}
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if _, err := io.CopyN(&out, from, int64(size)); err != nil {
		return nil, errors.New("compressed data is damaged")
	}
	return out.Bytes(), nil
}
