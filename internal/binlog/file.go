package binlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Magic starts every binlog file.
const Magic = "\xfebin"

const encryptedMagic = "\xfdbin"

var errEncrypted = errors.New("the file is encrypted; read it through its server")

// File yields the events of a binlog file.
type File struct {
	input    *bufio.Reader
	splitter eventSplitter
}

// NewFile checks that r holds a binlog file, and returns its events.
func NewFile(r io.Reader) (*File, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	magic := make([]byte, len(Magic))
	n, err := io.ReadFull(buffered, magic)
	switch {
	case string(magic) == Magic:
		return &File{buffered, eventSplitter{from: buffered}}, nil
	case string(magic) == encryptedMagic:
		return nil, errEncrypted
	case n == 0 && errors.Is(err, io.EOF):
		return nil, errors.New("not a binlog file: it is empty")
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	}
	return nil, errors.New("not a binlog file: it does not start with the binlog magic number")
}

// Next implements Events. A file that ends inside an event gives io.ErrUnexpectedEOF.
func (f *File) Next() ([]byte, error) {
	// Most events are in the buffer already, and need no copy.
	held, _ := f.input.Peek(f.input.Buffered())
	if len(held) >= headerSize {
		size := int(event(held).size())
		if size >= headerSize && size <= len(held) {
			_, err := f.input.Discard(size)
			return held[:size:size], err
		}
	}
	return f.splitter.next()
}

// eventSplitter cuts a byte stream into events.
type eventSplitter struct {
	from   io.Reader
	buffer []byte
}

// maxKeptBuffer is the largest buffer that is kept between events, so that one huge row does not hold memory for good.
const maxKeptBuffer = 4 << 20

func (f *eventSplitter) next() (event, error) {
	if cap(f.buffer) < headerSize || cap(f.buffer) > maxKeptBuffer {
		f.buffer = make([]byte, 0, 16<<10)
	}
	e := event(f.buffer[:headerSize])
	if _, err := io.ReadFull(f.from, e); err != nil {
		return nil, err
	}
	size := int(e.size())
	if size < headerSize || size > MaxEventSize {
		return nil, fmt.Errorf("%w: an event claims to be %d bytes long", ErrCorrupt, size)
	}
	var err error
	if size <= cap(e) {
		e = e[:size]
		_, err = io.ReadFull(f.from, e.body())
	} else {
		// The size may be damaged, so the buffer grows only as the bytes arrive.
		grown := bytes.NewBuffer(e)
		_, err = io.CopyN(grown, f.from, int64(size-headerSize))
		e = grown.Bytes()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	f.buffer = e
	return e, err
}
