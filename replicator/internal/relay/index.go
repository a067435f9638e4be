package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
)

const (
	indexName = "relay.json"
	lockName  = "relay.lock"
	// format is the version of the index, and of how the files are laid out.
	format = 1
)

// Owner names the pipeline that a relay directory belongs to.
type Owner struct {
	Pipeline string `json:"pipeline"`
	Target   string `json:"target"`
}

// index lists the directory's binlog files, oldest first.
type index struct {
	Format int `json:"format"`
	Owner
	// Lineage is that of the checkpoint which the log was begun for.
	Lineage string `json:"lineage"`
	// Start is where fetching begins while there are no segments.
	Start    checkpoint.ResumePosition `json:"start"`
	Segments []segment                 `json:"segments"`
}

// segment is one file. It starts and ends between transactions.
type segment struct {
	Number int                       `json:"number"`
	Start  checkpoint.ResumePosition `json:"start"`
	// Size is the bytes that readers may see. It is final once another segment follows.
	Size int64 `json:"size"`
}

func (s segment) name() string { return fmt.Sprintf("relay.%06d", s.Number) }

// startsAtOrBefore reports whether the log begins at or before a position. Where MariaDB's numbers have gone back, it may say no wrongly.
func (x *index) startsAtOrBefore(p checkpoint.ResumePosition) bool { return p.Covers(x.Start.Position) }

// find returns the index of the last segment that is known to start at or before a position, or else 0.
// MariaDB's numbers can go back, so there the offsets must agree.
func (x *index) find(p checkpoint.ResumePosition) int {
	for i, s := range slices.Backward(x.Segments) {
		if p.Covers(s.Start.Position) && (p.Flavor != server.MariaDB || s.Start.File.Compare(p.File) <= 0) {
			return i
		}
	}
	return 0
}

const (
	fixDir      = "give this pipeline a relay directory of its own, or empty this one; then resume"
	fixWritable = "give the pipeline a relay directory that it can write to, then resume"
)

// readIndex returns nil for a directory that has not been used.
func readIndex(dir string, owner Owner) (*index, error) {
	data, err := os.ReadFile(filepath.Join(dir, indexName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, checkUnused(dir)
	}
	if err != nil {
		return nil, fault.NewStop(err, fixDir)
	}
	x := &index{}
	err = json.Unmarshal(data, x)
	switch {
	case err != nil:
		return nil, fault.Stopf(fixDir, "%s cannot be read: %w", filepath.Join(dir, indexName), err)
	case x.Format != format:
		return nil, fault.Stopf(fixDir, "the relay log in %s has format %d, and this truelag knows only format %d", dir, x.Format, format)
	case x.Pipeline != owner.Pipeline:
		return nil, fault.Stopf(fixDir, "the relay directory %s belongs to pipeline %q, which writes to %s", dir, x.Pipeline, x.Target)
	}
	return x, nil
}

// checkUnused refuses a directory with files that the log would overwrite, such as a real replica's.
func checkUnused(dir string) error {
	entries, _ := os.ReadDir(dir) // A directory that cannot be read is reported when it is opened.
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return isSegment(e.Name()) }) {
		return fault.Stopf(fixDir, "the relay directory %s holds someone else's relay logs", dir)
	}
	return nil
}

func isSegment(name string) bool {
	digits, ok := strings.CutPrefix(name, "relay.")
	return ok && digits != "" && strings.Trim(digits, "0123456789") == ""
}

// write replaces the index in one step.
func (x *index) write(dir string) error {
	data, err := json.MarshalIndent(x, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, indexName), data, 0o600, renameio.WithTempDir(dir))
}

// removeUnlisted removes the binlog files that the index does not list.
func (x *index) removeUnlisted(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		listed := slices.ContainsFunc(x.Segments, func(s segment) bool { return s.name() == entry.Name() })
		if isSegment(entry.Name()) && !listed {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Check returns a Stop if a directory is not this pipeline's to use, or cannot be made or written to.
func Check(dir string, owner Owner) error {
	if _, err := readIndex(dir, owner); err != nil {
		return err
	}
	err := unix.Access(dir, unix.W_OK)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return fault.Stopf(fixWritable, "cannot write to %s: %w", dir, err)
	}
	return nil
}
