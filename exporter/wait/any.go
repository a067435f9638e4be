package wait

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/pool"
)

const (
	// maxCandidates is how many replicas one request waits for at a time, so that its cost does not grow with the topology.
	maxCandidates = 8
	// choicePeriod is how often those are chosen anew.
	choicePeriod = 100 * time.Millisecond
	// lastLook is the longest that the first replica's yes is held back, so that the reply can name others that are as far.
	lastLook = 25 * time.Millisecond
)

// race waits for several replicas at once.
type race struct {
	*question
	running  map[string]context.CancelFunc
	attempts sync.WaitGroup
	finished chan struct{} // This says that outcomes has changed.

	mu       sync.Mutex
	outcomes map[string]error
}

// awaitAny returns once a replica has what was asked for.
func (q *question) awaitAny(ctx context.Context, among pool.Label) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &race{question: q, running: map[string]context.CancelFunc{}, finished: make(chan struct{}, 1), outcomes: map[string]error{}}
	var candidates []string
	for {
		candidates = q.topology.View().LeastStale(maxCandidates, among)
		r.runOnly(ctx, candidates)
		select {
		case <-r.finished:
		case <-time.After(choicePeriod):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || r.isDecided(candidates) {
			break
		}
	}
	q.isEnding.Store(true)
	defer time.AfterFunc(lastLook, cancel).Stop()
	r.attempts.Wait()

	if winners := r.winners(); len(winners) > 0 {
		return winners, nil
	}
	return nil, r.whyNone(candidates)
}

// whyNone returns the failure of each candidate. All the attempts must have ended.
func (r *race) whyNone(candidates []string) error {
	if len(candidates) == 0 {
		return errors.New("no replica answers and is out of maintenance")
	}
	if r.isDecided(candidates) {
		return r.outcomes[candidates[0]] // None uses that kind of GTID.
	}
	var reasons []string
	for _, name := range candidates {
		reasons = append(reasons, r.outcomes[name].Error())
	}
	return errors.New(strings.Join(slices.Compact(reasons), ". "))
}

// runOnly starts a wait for each candidate that has none, and ends the others.
func (r *race) runOnly(ctx context.Context, candidates []string) {
	for name, stop := range r.running {
		if !slices.Contains(candidates, name) {
			stop()
			delete(r.running, name)
		}
	}
	for _, name := range candidates {
		if r.running[name] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		r.running[name] = stop
		r.attempts.Go(func() { r.finish(name, r.await(ctx, name)) })
	}
}

func (r *race) finish(name string, outcome error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A replica that was dropped and chosen again has two outcomes. A yes stays true.
	if before, ok := r.outcomes[name]; !ok || before != nil {
		r.outcomes[name] = outcome
	}
	select {
	case r.finished <- struct{}{}:
	default:
	}
}

// isDecided reports whether one replica has what was asked for, or none of the candidates ever can.
func (r *race) isDecided(candidates []string) bool {
	if len(r.winners()) > 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(candidates) > 0 && !slices.ContainsFunc(candidates, func(name string) bool { return !isMismatch(r.outcomes[name]) })
}

func (r *race) winners() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, outcome := range r.outcomes {
		if outcome == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
