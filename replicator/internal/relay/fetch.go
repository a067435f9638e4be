package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
)

const (
	mostSegment = 64 << 20
	bufferSize  = 256 << 10
)

// fetch fills the log until ctx ends or a Stop. After an error from the disk it waits, and starts again from the last that was published.
func (l *Log) fetch(ctx context.Context) error {
	for pause := fault.NewBackOff(); ; {
		w := &writer{Log: l, ctx: ctx}
		l.update(func() { w.from = l.end })
		w.tracker = checkpoint.NewTracker(w.from)
		err := l.Source.Fetch(ctx, w.from, source.Sink{Event: w.event, Use: w.transaction, Wait: w.publish, Torn: w.torn})
		if err = errors.Join(err, w.close()); ctx.Err() != nil || fault.AsStop(err) != nil {
			return err
		}
		if errors.Is(err, fs.ErrNotExist) { // the next Attach makes it anew
			return &source.Error{Server: "relay log", Cause: fmt.Errorf("its directory has gone: %w", err)}
		}
		l.setWaiting("cannot write the relay log: " + strings.ReplaceAll(err.Error(), "\n", "; "))
		if err := fault.Sleep(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

func (l *Log) setWaiting(why string) {
	l.update(func() {
		// A log that stays full would say so at every purge.
		if why != "" && why != l.waiting && time.Since(l.warned) > time.Minute {
			l.warned = time.Now()
			l.Source.Log.Warn().Str("reason", why).Msg("fetching waits")
		}
		l.waiting = why
	})
}

// writer appends what the source sends. Readers see only whole transactions, once they are published.
type writer struct {
	*Log
	ctx     context.Context
	from    checkpoint.ResumePosition
	tracker *checkpoint.Tracker // stands after the last whole transaction
	copier  binlog.Copier

	file    *os.File
	fresh   bool // the next event needs a new file
	inside  bool // a transaction is open
	buffer  []byte
	written int64 // to the file
	whole   int64 // the file's size, buffer included, after the last whole transaction
	shown   int64 // the size that readers know of
}

func (w *writer) event(raw []byte, end position.File) error {
	keep, newFile := w.copier.Sift(raw)
	w.fresh = w.fresh || newFile
	// A source that cannot seek to the offset sends its file from the start.
	if !keep || !w.from.ByGTID && end.Compare(w.from.File) <= 0 {
		return nil
	}
	if !w.inside {
		w.inside = true
		if err := w.rollIfDue(); err != nil {
			return err
		}
	}
	w.buffer = append(w.buffer, raw...)
	if len(w.buffer) < bufferSize {
		return nil
	}
	return w.publish()
}

func (w *writer) transaction(t *binlog.Transaction) error {
	if t.Outcome == binlog.Continues {
		return nil
	}
	if t.Outcome == binlog.Idle {
		if !w.copier.Ready() {
			return nil
		}
		if !w.inside { // the position has moved with no event to show for it
			w.tracker.Pass(t)
			if err := w.rollIfDue(); err != nil {
				return err
			}
		}
		w.buffer = append(w.buffer, w.copier.Mark(t.End)...)
	}
	w.tracker.Pass(t)
	w.inside, w.whole = false, w.written+int64(len(w.buffer))
	return nil
}

// rollIfDue starts a new file if one is needed. It is called between transactions.
func (w *writer) rollIfDue() error {
	if !w.fresh && w.whole < min(w.MaxSize/8, mostSegment) {
		return nil
	}
	if err := w.publish(); err != nil {
		return err
	}
	if err := w.close(); err != nil {
		return err
	}
	next := segment{Number: 1, Start: w.tracker.Place()}
	var err error
	w.update(func() {
		before := w.index.Segments
		if n := len(before); n > 0 && before[n-1].Size == 0 { // the disk refused it
			before, next.Number = before[:n-1], before[n-1].Number
		} else if n > 0 {
			next.Number = before[n-1].Number + 1
		}
		if w.file, err = os.OpenFile(filepath.Join(w.Dir, next.name()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return
		}
		// It stays listed if the disk is too full for the index: only then can the one before it be purged to make room.
		w.index.Segments = slices.Concat(before, []segment{next})
		err = w.index.write(w.Dir)
	})
	w.buffer = append(w.buffer[:0], w.copier.Header(next.Start.File)...)
	w.fresh, w.written, w.shown, w.whole = false, 0, 0, int64(len(w.buffer))
	return err
}

// publish writes the buffer and shows readers the whole transactions. It then waits while the log is full.
func (w *writer) publish() error {
	if w.file == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	// With one file there is nothing to wait for: a transaction larger than the limit has to get in.
	hasRoom := func() bool { return w.size() < w.MaxSize || len(w.index.Segments) == 1 }
	if w.locked(hasRoom) {
		return nil
	}
	w.setWaiting(fmt.Sprintf("the relay log is at its max_size, %s", humanize.IBytes(uint64(w.MaxSize))))
	defer w.setWaiting("")
	return w.await(w.ctx, hasRoom)
}

func (w *writer) flush() error {
	if len(w.buffer) > 0 {
		start := time.Now()
		_, err := w.file.WriteAt(w.buffer, w.written)
		if w.Source.Meter.RelayWrite.Since(start); err != nil {
			return err
		}
		w.written, w.buffer = w.written+int64(len(w.buffer)), w.buffer[:0]
		if cap(w.buffer) > 16*bufferSize {
			w.buffer = nil
		}
	} else if w.shown == w.whole {
		return nil
	}
	end := w.tracker.Place()
	w.update(func() {
		w.index.Segments[len(w.index.Segments)-1].Size = w.whole
		w.end, w.pending, w.waiting = end, w.written-w.whole, ""
	})
	w.shown = w.whole
	return nil
}

// torn drops the part of a transaction that a lost connection leaves.
func (w *writer) torn(bool) error {
	if w.file == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.from, w.copier, w.inside = w.tracker.Place(), binlog.Copier{}, false
	return w.close()
}

// close ends the file at the last that was published.
func (w *writer) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	w.update(func() { w.pending = 0 })
	err := file.Truncate(w.shown)
	// Nothing waits for the disk. What a power cut takes from a file shows in its size or its checksums.
	w.syncing.Go(func() {
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			w.Source.Log.Warn().Err(err).Msg("cannot sync the relay log")
		}
	})
	return err
}
