// Package dump finds the source position that mysqldump or mydumper recorded in its output. A pipeline's first checkpoint comes from it.
//
// It matches lines, and uses no SQL parser, because the position stands in comments and a dump can be terabytes long.
package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/truelag/truelag/internal/position"
)

// Position is what a dump records.
type Position struct {
	position.Position
	HasGTIDs bool `json:"has_gtids"` // the set can be recorded and empty
	// Loose says that the GTIDs were read after the rows, so the set may hold transactions that the rows lack.
	Loose bool `json:"-"`
	// Written is when the file was last written to. Only ReadFile sets it.
	Written time.Time `json:"-"`
}

// ReadFile reads mydumper's directory, or mysqldump's file, which may be compressed with gzip or zstd.
func ReadFile(path string) (Position, error) {
	file, info, err := open(path)
	if err != nil {
		return Position{}, err
	}
	defer file.Close()
	p, err := Read(file)
	if err != nil {
		return p, fmt.Errorf("%s: %w", path, err)
	}
	p.Written = info.ModTime()
	return p, nil
}

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

// Read reads a dump to its end: some versions record the GTIDs last, and a dump that was cut short must not be trusted.
func Read(r io.Reader) (Position, error) {
	text, done, err := decode(r)
	if err != nil {
		return Position{}, err
	}
	defer done()
	start, _ := text.Peek(64)
	if !metadataStart.Match(start) {
		return scan(text)
	}
	metadata, err := io.ReadAll(text)
	if err != nil {
		return Position{}, err
	}
	return parseMetadata(string(metadata))
}

// decode returns the text of a file that may be compressed. The caller must call done when it has read enough.
func decode(r io.Reader) (text *bufio.Reader, done func(), err error) {
	done = func() {}
	buffered := bufio.NewReader(r)
	var plain io.Reader = buffered
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte(gzipMagic)):
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, nil, err
		}
		plain = unzipped
	case bytes.Equal(magic, []byte(zstdMagic)):
		unzipped, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, nil, err
		}
		done = unzipped.Close
		plain = unzipped
	}
	// PowerShell's > writes UTF-16.
	return bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), 1<<20), done, nil
}

var (
	fileLine    = regexp.MustCompile(`(?i)^(?:-- )?CHANGE (?:MASTER|REPLICATION SOURCE) TO .*_LOG_FILE\s*=\s*'([^']+)',\s*\w+_LOG_POS\s*=\s*(\d+)`)
	gtidLine    = regexp.MustCompile(`(?is)^(?:-- |/\* )?SET (?:@@GLOBAL\.GTID_PURGED|GLOBAL gtid_slave_pos)\s*=\s*(?:/\*!80000 '\+'\*/)?\s*'([^']*)('?)`)
	settingLine = regexp.MustCompile(`^(?:-- )?(?:/\* )?(?i:SET|CHANGE) `)
	// From 5.7.36 on, mysqldump 5.7 reads the GTIDs when it has dumped all the rows.
	lateVersion = regexp.MustCompile(`^-- MySQL dump .* Distrib 5\.7\.(?:3[6-9]|[4-9]\d)\b`)
	contentLine = regexp.MustCompile(`^(?:CREATE|INSERT|REPLACE|LOCK) `)
)

var errSeveral = errors.New("the file holds several dumps with different positions")

// maxGTIDs bounds the text of a set, which runs over several lines.
const maxGTIDs = 16 << 20

// scan reads mysqldump's output.
func scan(r *bufio.Reader) (p Position, err error) {
	var hasHeader, hasFooter, gtidsAreLate bool
	for err == nil {
		var line []byte
		line, err = r.ReadSlice('\n')
		if bytes.HasPrefix(line, []byte("-- MySQL dump")) || bytes.HasPrefix(line, []byte("-- MariaDB dump")) {
			hasHeader = true
			hasFooter = false
		}
		hasFooter = hasFooter || bytes.HasPrefix(line, []byte("-- Dump completed"))
		gtidsAreLate = gtidsAreLate || !p.HasGTIDs && (contentLine.Match(line) || lateVersion.Match(line))
		if err == nil || errors.Is(err, io.EOF) {
			if err := p.readLine(bytes.TrimSpace(line), r); err != nil {
				return p, err
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) { // The rest of a long INSERT is skipped.
			_, err = r.ReadSlice('\n')
		}
	}
	// MariaDB works its GTIDs out from the offset, wherever it prints them.
	p.Loose = p.HasGTIDs && gtidsAreLate && !p.GTIDs.IsMariaDB()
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

// readLine records any position in a line. It reads on in r if a GTID set spans several lines.
func (p *Position) readLine(line []byte, r *bufio.Reader) error {
	if !settingLine.Match(line) {
		return nil
	}
	m := fileLine.FindSubmatch(line)
	if m != nil {
		offset, err := strconv.ParseUint(string(m[2]), 10, 64)
		file := position.File{Name: string(m[1]), Offset: offset}
		if !p.File.IsZero() && p.File != file {
			return errSeveral
		}
		p.File = file
		return err
	}
	m = gtidLine.FindSubmatch(line)
	if m == nil {
		return nil
	}
	gtids, err := readGTIDs(m[1], len(m[2]) > 0, r)
	if err == nil && p.HasGTIDs && !p.GTIDs.Equal(gtids) {
		return errSeveral
	}
	p.GTIDs = gtids
	p.HasGTIDs = true
	return err
}

// readGTIDs reads the rest of a set up to its closing quote.
func readGTIDs(start []byte, closed bool, r *bufio.Reader) (position.Set, error) {
	var text strings.Builder
	text.Write(start)
	for !closed {
		more, err := r.ReadSlice('\n')
		endsEarly := err != nil && !errors.Is(err, bufio.ErrBufferFull) && !bytes.ContainsRune(more, '\'')
		if endsEarly || text.Len() > maxGTIDs {
			return position.Set{}, errors.New("the dump's GTID set has no end")
		}
		more, _, closed = bytes.Cut(more, []byte("'"))
		text.Write(more)
	}
	return position.ParseSet(text.String())
}
