package relay

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// repair brings an index in line with the files, cuts the log after its last intact transaction, and returns the position there.
func repair(dir string, x *index) (checkpoint.ResumePosition, error) {
	x.keepPresent(dir)
	err := x.removeUnlisted(dir)
	if err != nil || len(x.Segments) == 0 {
		return x.Start, err
	}
	last := &x.Segments[len(x.Segments)-1]
	path := filepath.Join(dir, last.name())
	file, err := os.Open(path)
	if err != nil {
		return x.Start, err
	}
	defer file.Close()
	var end checkpoint.ResumePosition
	last.Size, end = intactPart(file, last.Start)
	return end, os.Truncate(path, last.Size)
}

// keepPresent drops the segments that were purged, and all that follow one which is missing or has lost its end.
func (x *index) keepPresent(dir string) {
	var kept []segment
	for _, s := range x.Segments {
		info, err := os.Stat(filepath.Join(dir, s.name()))
		if err != nil && kept == nil {
			continue
		}
		if err != nil {
			break
		}
		s.Size = cmp.Or(s.Size, info.Size())
		kept = append(kept, s)
		if info.Size() < s.Size {
			break
		}
	}
	x.Segments = kept
	if kept != nil {
		x.Start = kept[0].Start
	}
}

// intactPart returns the size of a file up to its last whole transaction, and the position after that.
func intactPart(from io.Reader, start checkpoint.ResumePosition) (size int64, end checkpoint.ResumePosition) {
	file, err := binlog.NewFile(from)
	if err != nil {
		return 0, start
	}
	tracker := checkpoint.NewTracker(start)
	read := int64(len(binlog.Magic))
	reader := binlog.NewReader(file, start.File.Name)
	defer reader.Close()
	reader.SkipRows = true
	reader.OnEvent = func(raw []byte, _ position.File) error {
		read += int64(len(raw))
		return nil
	}
	for first := true; ; first = false {
		t, err := reader.Next()
		if err != nil {
			return size, tracker.Position()
		}
		// The first mark comes before the event that says where the file is in the source's log.
		if t.Outcome != binlog.Continues && !first {
			tracker.Pass(t)
			size = read
		}
	}
}
