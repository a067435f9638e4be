package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/source"
)

// Follow implements source.Feed. The log must be attached at or before the position.
func (l *Log) Follow(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error {
	return l.read(ctx, from, true, use)
}

// Scan implements source.Feed. What the log does not hold, it takes from the source.
func (l *Log) Scan(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error {
	reached := checkpoint.NewTracker(from)
	err := l.read(ctx, from, false, func(t *binlog.Transaction) error {
		reached.Pass(t)
		return use(t)
	})
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	return l.Source.Scan(ctx, reached.Position(), use)
}

var errGone = errors.New("the relay log no longer holds that part of the binlog")

func (l *Log) read(ctx context.Context, from checkpoint.ResumePosition, follow bool, use func(*binlog.Transaction) error) error {
	var first segment
	found := false
	err := l.await(ctx, func() bool {
		if l.index == nil || l.err != nil && len(l.index.Segments) == 0 {
			return true
		}
		found = len(l.index.Segments) > 0 && l.index.startsAtOrBefore(from)
		if found {
			first = l.index.Segments[l.index.find(from)]
		}
		return !follow || len(l.index.Segments) > 0
	})
	if err != nil || !found {
		l.mu.Lock()
		defer l.mu.Unlock()
		if follow {
			return cmp.Or(err, l.err, errGone)
		}
		return errGone
	}
	if follow {
		if err := l.prove(ctx, first, from); err != nil {
			return err
		}
	}
	skip := newSkipper(first.Start, from)
	return l.walk(ctx, first, follow, func(t *binlog.Transaction) error {
		t = skip.filter(t)
		if t == nil {
			return nil
		}
		return use(t)
	})
}

// walk passes on every transaction from the start of a segment.
func (l *Log) walk(ctx context.Context, first segment, follow bool, use func(*binlog.Transaction) error) error {
	t := &tail{Log: l, ctx: ctx, number: first.Number, follow: follow}
	for {
		err := t.readSegment(use)
		if err != nil || t.atEnd {
			return err
		}
		t.number++
	}
}

// tail reads the segments in turn, and can wait at the end of the last.
type tail struct {
	*Log
	ctx    context.Context
	follow bool

	number      int
	file        *os.File
	offset      int64
	atEnd       bool  // at the end of the whole log, and not only of this file
	interrupted error // why reading was cut short, if the file is not to blame
}

// Read implements io.Reader for the present segment.
func (t *tail) Read(p []byte) (int, error) {
	var size int64
	t.interrupted = t.await(t.ctx, func() bool {
		i := -1
		if t.index != nil {
			i = slices.IndexFunc(t.index.Segments, func(s segment) bool { return s.Number == t.number })
		}
		if i < 0 { // The file was purged while it was open, so it is complete.
			size = math.MaxInt64
			t.atEnd = false
			return true
		}
		size = t.index.Segments[i].Size
		t.atEnd = t.offset >= size && i == len(t.index.Segments)-1
		return !t.atEnd || !t.follow || t.err != nil
	})
	if t.interrupted == nil && t.atEnd && t.follow {
		t.mu.Lock()
		t.interrupted = t.err
		t.mu.Unlock()
	}
	if t.interrupted != nil {
		return 0, t.interrupted
	}
	if t.offset >= size {
		return 0, io.EOF
	}
	n, err := t.file.ReadAt(p[:min(int64(len(p)), size-t.offset)], t.offset)
	t.offset += int64(n)
	if n > 0 {
		return n, nil
	}
	if size != math.MaxInt64 {
		return 0, fmt.Errorf("it is shorter than it was: %v", err) //nolint:errorlint // it must not pass for the end of the file
	}
	return 0, err
}

func (t *tail) readSegment(use func(*binlog.Transaction) error) (err error) {
	name := segment{Number: t.number}.name()
	t.file, err = os.Open(filepath.Join(t.Dir, name))
	if errors.Is(err, fs.ErrNotExist) && !t.lists(t.number) {
		return errGone
	}
	if err != nil {
		return t.markDamaged(name, err)
	}
	defer t.file.Close()
	t.offset = 0
	file, err := binlog.NewFile(t)
	if err != nil && t.offset == 0 && t.interrupted == nil {
		return nil // Nothing was ever published in this file.
	}
	if err != nil {
		return t.markDamaged(name, err)
	}
	reader := binlog.NewReader(file, "")
	defer reader.Close()
	reader.SkipRows = !t.follow
	for {
		tx, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && t.interrupted == nil:
			return nil
		case err != nil:
			return t.markDamaged(name, err)
		case tx.End.Name == "": // The file has not yet said where it lies in the source's binlog.
		default:
			if err := use(tx); err != nil {
				return err
			}
		}
	}
}

func (l *Log) lists(number int) bool {
	return l.locked(func() bool {
		return l.index != nil && slices.ContainsFunc(l.index.Segments, func(s segment) bool { return s.Number == number })
	})
}

// markDamaged makes the next Attach fetch the log again, unless the read was only interrupted.
func (t *tail) markDamaged(name string, err error) error {
	if t.interrupted != nil {
		return t.interrupted
	}
	t.update(func() { t.damaged = true })
	return &source.Error{Server: "relay log", Cause: fmt.Errorf("%s is damaged: %w", filepath.Join(t.Dir, name), err)}
}
