// Package relay is a pipeline's optional second stage. It keeps the source's binlog on local disk,
// so that fetching goes on while the target is slow or down.
//
// The log is only a cache of the source. Whatever in it is torn, damaged or out of step with the
// checkpoint is dropped and fetched again.
package relay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
)

// Log is a relay log, and a source.Feed. Set the exported fields before any use.
// Resume, Attach and Close are for one goroutine.
type Log struct {
	Dir     string
	MaxSize int64
	Owner   Owner
	Source  *source.Source

	lock *flock.Flock
	stop func() // ends fetching; nil if it has not begun
	// syncing counts the closed files that are still being synced to the disk.
	syncing sync.WaitGroup

	mu      sync.Mutex
	index   *index                    // nil while the log is closed
	end     checkpoint.ResumePosition // after the last transaction that readers may see
	pending int64                     // bytes written past that
	changed chan struct{}             // closed and replaced at each change that someone may wait for
	waiting string                    // why fetching has paused
	err     error                     // why fetching has ended
	damaged bool
	// attached says that the log has been matched with the checkpoint, and may be purged by it.
	attached bool
	// warned is when waiting was last logged.
	warned time.Time
}

// Status is the log's size and progress.
type Status struct {
	Bytes   int64
	End     position.File
	Waiting string
}

// Status returns the present Status.
func (l *Log) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Status{Bytes: l.size(), End: l.end.File, Waiting: l.waiting}
}

// size returns the bytes in all the files. The caller must hold l.mu.
func (l *Log) size() int64 {
	if l.index == nil {
		return 0
	}
	size := l.pending
	for _, s := range l.index.Segments {
		size += s.Size
	}
	return size
}

// update makes a change, and wakes all who wait for one.
func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// await waits until ready, which runs under l.mu, reports true.
func (l *Log) await(ctx context.Context, ready func() bool) error {
	for {
		l.mu.Lock()
		if ready() {
			l.mu.Unlock()
			return nil
		}
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// open locks the directory, and returns its index. That is nil if the directory has not been used.
func (l *Log) open() (x *index, err error) {
	if _, err := readIndex(l.Dir, l.Owner); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(l.Dir, lockName)); err != nil {
		l.unlock() // The directory has been deleted or emptied.
	}
	if l.lock == nil {
		if err := os.MkdirAll(l.Dir, 0o700); err != nil {
			return nil, fault.NewStop(err, fixWritable)
		}
		lock := flock.New(filepath.Join(l.Dir, lockName))
		got, err := lock.TryLock()
		if err != nil {
			return nil, fault.NewStop(err, fixDir)
		}
		if !got {
			return nil, fault.Stopf(fixDir, "the relay directory %s is in use by another pipeline or process", l.Dir)
		}
		l.lock = lock
	}
	return readIndex(l.Dir, l.Owner)
}

// Resume goes on fetching into an existing log, before the target has answered. Attach reports any error.
func (l *Log) Resume() {
	x, _ := readIndex(l.Dir, l.Owner)
	if x == nil || x.Target != l.Owner.Target {
		return
	}
	x, _ = l.open()
	if x != nil {
		_ = l.start(x)
	}
}

// Attach makes sure that the log holds all that follows a checkpoint, and is being filled. If it does not, it is fetched again.
func (l *Log) Attach(from checkpoint.ResumePosition, lineage string) (err error) {
	defer func() { l.update(func() { l.attached = err == nil }) }()
	l.mu.Lock()
	usable := l.err == nil && l.holds(from, lineage)
	l.mu.Unlock()
	if usable {
		return nil
	}
	l.stopFetching()
	x, err := l.open()
	switch {
	case err != nil:
		return err
	case x == nil:
	case x.Lineage != lineage && x.Target != l.Owner.Target:
		return fault.Stopf(fixDir, "the relay directory %s belongs to a pipeline of the same name that writes to %s", l.Dir, x.Target)
	case !l.damaged && x.Lineage == lineage:
		x.Owner = l.Owner
		if l.start(x) == nil && l.locked(func() bool { return l.holds(from, lineage) }) {
			return nil
		}
		l.stopFetching()
	}
	if x != nil {
		l.Source.Log.Warn().Stringer("from", from).Msg("the relay log is damaged or does not hold the checkpoint; fetching it again")
	}
	x = &index{Format: format, Owner: l.Owner, Lineage: lineage, Start: from}
	if err := x.write(l.Dir); err != nil {
		return fmt.Errorf("starting the relay log: %w", err)
	}
	return l.start(x)
}

// locked runs a test under l.mu.
func (l *Log) locked(test func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return test()
}

// holds reports whether the log is undamaged, belongs to a checkpoint's lineage, and includes its position. The caller must hold l.mu.
func (l *Log) holds(p checkpoint.ResumePosition, lineage string) bool {
	return l.index != nil && !l.damaged && l.index.Lineage == lineage && l.index.startsAtOrBefore(p) && l.end.Covers(p.Position)
}

// start takes the files as they are, and begins to fetch.
func (l *Log) start(x *index) error {
	end, err := repair(l.Dir, x)
	if err != nil {
		return fmt.Errorf("opening the relay log: %w", err)
	}
	l.update(func() {
		l.index = x
		l.end = end
		l.pending = 0
		l.err = nil
		l.damaged = false
	})
	ctx, cancel := context.WithCancel(context.Background())
	var fetching sync.WaitGroup
	fetching.Go(func() {
		err := l.fetch(ctx)
		l.update(func() {
			l.err = err
			l.waiting = ""
		})
	})
	l.stop = func() {
		cancel()
		fetching.Wait()
		l.syncing.Wait()
	}
	return nil
}

func (l *Log) stopFetching() {
	if l.stop != nil {
		l.stop()
	}
	l.stop = nil
	l.update(func() {
		l.index = nil
		l.attached = false
	})
}

// Close stops fetching and gives up the directory. The log can be attached again.
func (l *Log) Close() {
	l.stopFetching()
	l.unlock()
}

func (l *Log) unlock() {
	if l.lock != nil {
		_ = l.lock.Unlock() // Closing the file frees the lock in any case.
	}
	l.lock = nil
}

// Purge removes the files that lie wholly behind a checkpoint.
func (l *Log) Purge(applied checkpoint.ResumePosition) error {
	var err error
	l.update(func() {
		x := l.index
		if x == nil || !l.attached {
			return
		}
		n := x.find(applied)
		if n > 0 {
			// The files go first, as a full disk has no room for a new index. Opening copes with their absence.
			x.Segments = slices.Delete(x.Segments, 0, n)
			x.Start = x.Segments[0].Start
			err = errors.Join(x.removeUnlisted(l.Dir), x.write(l.Dir))
		}
	})
	return err
}
