// Package relay keeps a source's binlog on local disk, so that fetching goes on while the target cannot.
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
	// syncing is the files on their way to the disk.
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
	warned   time.Time
}

// Status is the log's size and progress.
type Status struct {
	Bytes   int64
	End     position.File
	Waiting string
}

// Status returns the present one.
func (l *Log) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Status{Bytes: l.size(), End: l.end.File, Waiting: l.waiting}
}

// size needs l.mu.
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

func (l *Log) open() (x *index, err error) {
	if _, err := readIndex(l.Dir, l.Owner); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(l.Dir, lockName)); err != nil {
		l.unlock() // the directory has been deleted or emptied
	}
	if l.lock == nil {
		if err := os.MkdirAll(l.Dir, 0o700); err != nil {
			return nil, fault.NewStop(err, fixWritable)
		}
		lock := flock.New(filepath.Join(l.Dir, lockName))
		if got, err := lock.TryLock(); err != nil {
			return nil, fault.NewStop(err, fixDir)
		} else if !got {
			return nil, fault.Stopf(fixDir, "the relay directory %s is in use by another pipeline or process", l.Dir)
		}
		l.lock = lock
	}
	return readIndex(l.Dir, l.Owner)
}

// Resume goes on fetching into an existing log, without a word from the target. Attach reports any error.
func (l *Log) Resume() {
	if x, _ := readIndex(l.Dir, l.Owner); x == nil || x.Target != l.Owner.Target {
		return
	}
	if x, _ := l.open(); x != nil {
		_ = l.start(x)
	}
}

// Attach makes sure that the log leads on from a checkpoint, and is being filled.
func (l *Log) Attach(from checkpoint.ResumePosition, lineage string) (err error) {
	defer func() { l.update(func() { l.attached = err == nil }) }()
	l.mu.Lock()
	sound := l.err == nil && l.holds(from, lineage)
	l.mu.Unlock()
	if sound {
		return nil
	}
	l.halt()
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
		l.halt()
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

func (l *Log) locked(test func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return test()
}

// holds needs l.mu.
func (l *Log) holds(p checkpoint.ResumePosition, lineage string) bool {
	return l.index != nil && !l.damaged && l.index.Lineage == lineage && l.index.leadsTo(p) && l.end.Covers(p.Position)
}

// start takes the files as they are, and begins to fetch.
func (l *Log) start(x *index) error {
	end, err := repair(l.Dir, x)
	if err != nil {
		return fmt.Errorf("opening the relay log: %w", err)
	}
	l.update(func() { l.index, l.end, l.pending, l.err, l.damaged = x, end, 0, nil, false })
	ctx, cancel := context.WithCancel(context.Background())
	var fetching sync.WaitGroup
	fetching.Go(func() {
		err := l.fetch(ctx)
		l.update(func() { l.err, l.waiting = err, "" })
	})
	l.stop = func() { cancel(); fetching.Wait(); l.syncing.Wait() }
	return nil
}

func (l *Log) halt() {
	if l.stop != nil {
		l.stop()
	}
	l.stop = nil
	l.update(func() { l.index, l.attached = nil, false })
}

// Close stops fetching and gives up the directory. The log can be attached again.
func (l *Log) Close() {
	l.halt()
	l.unlock()
}

func (l *Log) unlock() {
	if l.lock != nil {
		_ = l.lock.Unlock() // closing the file frees it in any case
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
		if n := x.find(applied); n > 0 {
			// The files go first, as a full disk has no room for a new index. Opening copes with their absence.
			x.Segments = slices.Delete(x.Segments, 0, n)
			x.Start = x.Segments[0].Start
			err = errors.Join(x.sweep(l.Dir), x.write(l.Dir))
		}
	})
	return err
}
