// Package dump finds the source position that mysqldump recorded in its output.
package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/truelag/truelag/internal/position"
)

// Position is what a dump records.
type Position struct {
	position.Position
	HasGTIDs bool // the set can be recorded and empty
}

// ReadFile reads a dump, which may be compressed with gzip or zstd.
func ReadFile(path string) (Position, error) {
	file, err := os.Open(path)
	if err != nil {
		return Position{}, err
	}
	defer file.Close()
	p, err := Read(file)
	if err != nil {
		return p, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Read reads a dump to its end: some versions record the GTIDs last, and a dump that was cut short must not be trusted.
func Read(r io.Reader) (Position, error) {
	buffered := bufio.NewReader(r)
	var plain io.Reader = buffered
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return Position{}, err
		}
		plain = unzipped
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		unzipped, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return Position{}, err
		}
		defer unzipped.Close()
		plain = unzipped
	}
	// PowerShell's > writes UTF-16.
	return scan(bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), 1<<20))
}

var (
	fileLine    = regexp.MustCompile(`(?i)^(?:-- )?CHANGE (?:MASTER|REPLICATION SOURCE) TO .*_LOG_FILE\s*=\s*'([^']+)',\s*\w+_LOG_POS\s*=\s*(\d+)`)
	gtidLine    = regexp.MustCompile(`(?is)^(?:-- |/\* )?SET (?:@@GLOBAL\.GTID_PURGED|GLOBAL gtid_slave_pos)\s*=\s*(?:/\*!80000 '\+'\*/)?\s*'([^']*)('?)`)
	settingLine = regexp.MustCompile(`^(?:-- )?(?:/\* )?(?i:SET|CHANGE) `)
)

// maxGTIDs bounds the text of a set, which runs over several lines.
const maxGTIDs = 16 << 20

func scan(r *bufio.Reader) (p Position, err error) {
	var hasHeader, hasFooter bool
	for err == nil {
		var line []byte
		line, err = r.ReadSlice('\n')
		hasHeader = hasHeader || bytes.HasPrefix(line, []byte("-- MySQL dump")) || bytes.HasPrefix(line, []byte("-- MariaDB dump"))
		hasFooter = hasFooter || bytes.HasPrefix(line, []byte("-- Dump completed"))
		if err == nil || errors.Is(err, io.EOF) {
			if bad := p.note(bytes.TrimSpace(line), r); bad != nil {
				return p, bad
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) { // a long INSERT
			_, err = r.ReadSlice('\n')
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return p, err
	case hasHeader && !hasFooter:
		return p, errors.New(`the dump is incomplete: it does not end with "Dump completed"`)
	case !p.HasGTIDs && p.File.IsZero():
		return p, errors.New("the dump records no position: take it with --single-transaction and --source-data=2 (--master-data=2 on MariaDB and MySQL 5.7)")
	}
	return p, nil
}

// note keeps the first of each kind of position.
func (p *Position) note(line []byte, r *bufio.Reader) (err error) {
	if !settingLine.Match(line) {
		return nil
	}
	if m := fileLine.FindSubmatch(line); m != nil && p.File.IsZero() {
		p.File.Name = string(m[1])
		p.File.Offset, err = strconv.ParseUint(string(m[2]), 10, 64)
	}
	m := gtidLine.FindSubmatch(line)
	if m == nil || p.HasGTIDs {
		return err
	}
	var text strings.Builder
	text.Write(m[1])
	for closed := len(m[2]) > 0; !closed; {
		more, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && !bytes.ContainsRune(more, '\'') || text.Len() > maxGTIDs {
			return errors.New("the dump's GTID set has no end")
		}
		more, _, closed = bytes.Cut(more, []byte("'"))
		text.Write(more)
	}
	p.HasGTIDs = true
	p.GTIDs, err = position.ParseSet(text.String())
	return err
}
