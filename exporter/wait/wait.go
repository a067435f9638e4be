// Package wait holds a client until a server has that client's writes.
//
// A yes rests only on readings that began after the request. The monitor's view of the topology says which servers to read,
// and those readings confirm it. All who wait for one server share its readings, on one connection that is closed when they have gone.
//
//   - reader.go takes the readings.
//   - proof.go waits for one server. Package pool judges each reading.
//   - any.go waits for the first of several replicas.
package wait

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/pool"
	"github.com/truelag/truelag/internal/position"
)

// These are the limits of a wait.
const (
	DefaultTimeout = time.Second
	MaxTimeout     = 30 * time.Second
	MaxWaiters     = 5000
)

// ErrFull is the error for one waiter more than MaxWaiters.
var ErrFull = fmt.Errorf("%d clients are waiting already, which is the limit", MaxWaiters)

// MismatchError says that a server can never have the GTIDs that were asked for.
type MismatchError struct{ Reason string }

func (e *MismatchError) Error() string { return e.Reason }

// Topology is what the monitor knows of one topology.
type Topology interface {
	View() *pool.View
	Server(name string) (Server, bool)
}

// Request says what to wait for.
type Request struct {
	Server string       // If this is empty, any replica will do.
	Among  pool.Label   // These are the replicas that will do.
	GTIDs  position.Set // These are from pool.ParseGTIDs. If there are none, the wait is for all that has been committed.
}

// Waiters are all the clients that wait in one process.
type Waiters struct {
	count   atomic.Int64
	readers readers
}

// New returns Waiters that hold no connection yet.
func New() *Waiters { return &Waiters{readers: readers{all: map[context.Context]*reader{}}} }

// Count returns the number of clients that are waiting.
func (ws *Waiters) Count() int { return min(int(ws.count.Load()), MaxWaiters) }

// Await returns the servers that are proved to have what was asked for. If ctx ends first, the error says what was missing.
func (ws *Waiters) Await(ctx context.Context, t Topology, r Request) ([]string, error) {
	defer ws.count.Add(-1)
	if ws.count.Add(1) > MaxWaiters {
		return nil, ErrFull
	}
	q := &question{topology: t, readers: &ws.readers, gtids: r.GTIDs, asked: time.Now(), isForAny: r.Server == ""}
	if q.isForAny {
		return q.awaitAny(ctx, r.Among)
	}
	if err := q.await(ctx, r.Server); err != nil {
		return nil, err
	}
	return []string{r.Server}, nil
}
