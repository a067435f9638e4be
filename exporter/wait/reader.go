package wait

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/pool"
)

const (
	// readPeriod is the least time between two readings of one server, however many clients wait for it.
	readPeriod = 3 * time.Millisecond
	// periodPerServer stretches that time when many servers are waited for, so that the readings of them all stay under 4,000 a second.
	periodPerServer = 250 * time.Microsecond
	// retryPeriod is the time between two attempts on a server that fails again and again.
	retryPeriod = 250 * time.Millisecond
	// idleLife is how long a connection is kept after the last waiter, so that a client which asks after each write needs no new login.
	idleLife = 2 * time.Second
)

// Needs says what a reading must have beside the server's position.
type Needs struct {
	Channels   bool // Its list of channels must be current.
	BinlogEnd  bool
	ClusterEnd bool // A Galera node must first catch up with its cluster.
}

func (n Needs) plus(o Needs) Needs {
	return Needs{n.Channels || o.Channels, n.BinlogEnd || o.BinlogEnd, n.ClusterEnd || o.ClusterEnd}
}

// Conn reads one server or one pipeline's checkpoint. It connects when it is first used, and again after a failure.
type Conn interface {
	Read(context.Context, Needs) (*pool.Snapshot, error)
	Close()
}

// Server is a server or a pipeline, as one config has it.
type Server struct {
	// Life ends when a reload removes or changes it. It also identifies the server, so that its waiters find each other.
	Life    context.Context
	NewConn func() Conn
}

// readers has a reader for each server that somebody waits for.
type readers struct {
	mu  sync.Mutex // This also guards each reader's fields.
	all map[context.Context]*reader
}

// reader takes the readings of one server, and shows each to all of its waiters.
type reader struct {
	waiters map[*waiter]struct{}
	arrived chan struct{} // This wakes the reader when it has no waiter.
	failure error         // This is the error of the last reading.
}

// waiter is one client's wait for one server.
type waiter struct {
	needs   Needs
	accepts func(*pool.Snapshot) bool // The reader's goroutine calls this.
	done    chan struct{}
	latest  *pool.Snapshot // This is the last reading that it was shown.
}

var (
	errNoReply  = errors.New("it has not answered")
	errReloaded = errors.New("the config has been reloaded")
)

// await returns the first reading that accepts takes. Only readings that begin after the call are shown to it.
// If ctx ends first, await returns the last such reading, or else an error that says why there is none.
func (rs *readers) await(ctx context.Context, s Server, needs Needs, accepts func(*pool.Snapshot) bool) (*pool.Snapshot, error) {
	w := &waiter{needs: needs, accepts: accepts, done: make(chan struct{})}
	r := rs.join(s, w)
	select {
	case <-w.done:
		return w.latest, nil
	case <-ctx.Done():
	case <-s.Life.Done():
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(r.waiters, w)
	switch {
	case s.Life.Err() != nil:
		return nil, errReloaded
	case r.failure != nil:
		return nil, r.failure
	case w.latest == nil:
		return nil, errNoReply
	}
	return w.latest, nil
}

// join adds a waiter to the server's reader, which it starts if there is none.
func (rs *readers) join(s Server, w *waiter) *reader {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.all[s.Life]
	if r == nil {
		r = &reader{waiters: map[*waiter]struct{}{}, arrived: make(chan struct{}, 1)}
		rs.all[s.Life] = r
		go rs.run(s, r)
	}
	r.waiters[w] = struct{}{}
	select {
	case r.arrived <- struct{}{}:
	default:
	}
	return r
}

// run reads the server for as long as it has waiters.
func (rs *readers) run(s Server, r *reader) {
	conn := s.NewConn()
	defer conn.Close()
	var round []*waiter
	for rs.awaitWaiter(s, r) {
		started := time.Now()
		// A waiter that joins after this point is left for the next reading, which begins after its request.
		var needs Needs
		round, needs = rs.listWaiters(r, round[:0])
		snapshot, err := conn.Read(s.Life, needs)
		period := rs.show(r, round, snapshot, err)
		clear(round)
		sleep(s.Life, period-time.Since(started))
	}
}

// awaitWaiter reports whether the reader has more to do. If it has not, the reader is taken off the list.
func (rs *readers) awaitWaiter(s Server, r *reader) bool {
	isIdle := false
	for {
		rs.mu.Lock()
		hasWaiter := len(r.waiters) > 0
		isOver := s.Life.Err() != nil || (isIdle && !hasWaiter)
		if isOver {
			delete(rs.all, s.Life)
		}
		rs.mu.Unlock()
		if isOver || hasWaiter {
			return !isOver
		}
		select {
		case <-r.arrived:
		case <-s.Life.Done():
		case <-time.After(idleLife):
			isIdle = true
		}
	}
}

func (rs *readers) listWaiters(r *reader, round []*waiter) ([]*waiter, Needs) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var needs Needs
	for w := range r.waiters {
		round = append(round, w)
		needs = needs.plus(w.needs)
	}
	return round, needs
}

// show gives the outcome of a reading to the waiters that it was taken for. It returns the time from that reading to the next.
func (rs *readers) show(r *reader, round []*waiter, snapshot *pool.Snapshot, err error) time.Duration {
	// Large sets take long to compare, so that is done before the mutex is taken.
	accepted := make([]bool, len(round))
	for i, w := range round {
		accepted[i] = err == nil && w.accepts(snapshot)
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	// A single failure may be no more than a connection that the server has closed.
	failsAgain := err != nil && r.failure != nil
	r.failure = err
	if failsAgain {
		return retryPeriod
	}
	for i, w := range round {
		if err == nil {
			w.latest = snapshot
		}
		if accepted[i] {
			delete(r.waiters, w)
			close(w.done)
		}
	}
	return max(readPeriod, time.Duration(len(rs.all))*periodPerServer)
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
