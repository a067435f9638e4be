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
	maxSegmentSize = 64 << 20
	bufferSize     = 256 << 10
)

// fetch fills the log until ctx ends or a Stop. After an error from the disk it waits, and starts again after the last published transaction.
func (l *Log) fetch(ctx context.Context) error {
	pause := fault.NewBackOff()
	for {
		w := &writer{Log: l, ctx: ctx}
		l.update(func() { w.from = l.end })
		w.tracker = checkpoint.NewTracker(w.from)
		err := l.Source.Fetch(ctx, w.from, source.Sink{Event: w.event, Use: w.transaction, Wait: w.publish, Disconnected: w.disconnected})
		err = errors.Join(err, w.close())
		if ctx.Err() != nil || fault.AsStop(err) != nil {
			return err
		}
		if errors.Is(err, fs.ErrNotExist) { // The next Attach makes the directory again.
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
			l.Source.Log.Warn().Str("reason", why).Msg("the relay log has paused fetching")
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

	file          *os.File
	needsNewFile  bool
	inTransaction bool
	buffer        []byte
	written       int64 // the bytes that are in the file
	complete      int64 // the file's size, buffer included, after the last whole transaction
	published     int64 // the size that readers know of
}

func (w *writer) event(raw []byte, end position.File) error {
	keep, newFile := w.copier.Filter(raw)
	w.needsNewFile = w.needsNewFile || newFile
	// A source that cannot seek to the offset sends its file from the start.
	if !keep || !w.from.ByGTID && end.Compare(w.from.File) <= 0 {
		return nil
	}
	if !w.inTransaction {
		w.inTransaction = true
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
		if !w.inTransaction { // The position has moved, although no event was kept.
			w.tracker.Pass(t)
			if err := w.rollIfDue(); err != nil {
				return err
			}
		}
		w.buffer = append(w.buffer, w.copier.Mark(t.End)...)
	}
	w.tracker.Pass(t)
	w.inTransaction = false
	w.complete = w.written + int64(len(w.buffer))
	return nil
}

// rollIfDue starts a new file if one is needed. It is called between transactions.
func (w *writer) rollIfDue() error {
	if !w.needsNewFile && w.complete < min(w.MaxSize/8, maxSegmentSize) {
		return nil
	}
	if err := w.publish(); err != nil {
		return err
	}
	if err := w.close(); err != nil {
		return err
	}
	next := segment{Number: 1, Start: w.tracker.Position()}
	var err error
	w.update(func() {
		before := w.index.Segments
		if len(before) > 0 {
			last := before[len(before)-1]
			next.Number = last.Number + 1
			if last.Size == 0 {
				// Nothing could be written to the last file, so the new one replaces it.
				before = before[:len(before)-1]
				next.Number = last.Number
			}
		}
		w.file, err = os.OpenFile(filepath.Join(w.Dir, next.name()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return
		}
		// It stays listed if the disk is too full for the index: only then can the one before it be purged to make room.
		w.index.Segments = slices.Concat(before, []segment{next})
		err = w.index.write(w.Dir)
	})
	w.buffer = append(w.buffer[:0], w.copier.Header(next.Start.File)...)
	w.needsNewFile = false
	w.written = 0
	w.published = 0
	w.complete = int64(len(w.buffer))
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
		w.Source.Meter.RelayWrite.Since(start)
		if err != nil {
			return err
		}
		w.written += int64(len(w.buffer))
		w.buffer = w.buffer[:0]
		if cap(w.buffer) > 16*bufferSize {
			w.buffer = nil
		}
	} else if w.published == w.complete {
		return nil
	}
	end := w.tracker.Position()
	w.update(func() {
		w.index.Segments[len(w.index.Segments)-1].Size = w.complete
		w.end = end
		w.pending = w.written - w.complete
		w.waiting = ""
	})
	w.published = w.complete
	return nil
}

// disconnected drops the part of a transaction that a lost connection leaves.
func (w *writer) disconnected(bool) error {
	if w.file == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.from = w.tracker.Position()
	w.copier = binlog.Copier{}
	w.inTransaction = false
	return w.close()
}

// close ends the file after the last published transaction.
func (w *writer) close() error {
	file := w.file
	w.file = nil
	if file == nil {
		return nil
	}
	w.update(func() { w.pending = 0 })
	err := file.Truncate(w.published)
	// Nothing waits for the disk. What a power cut takes from a file shows in its size or its checksums.
	w.syncing.Go(func() {
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			w.Source.Log.Warn().Err(err).Msg("cannot sync the relay log")
		}
	})
	return err
}
