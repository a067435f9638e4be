package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/pool"
	"github.com/truelag/truelag/internal/position"
)

// viewPeriod is how often a wait that cannot go on looks at the monitor's view again.
const viewPeriod = 50 * time.Millisecond

// question is one request.
type question struct {
	topology Topology
	readers  *readers
	gtids    position.Set
	asked    time.Time
	isForAny bool // Any replica will do, so the client has not said whose writes it means.
	// isEnding says that another server has answered the request, so that each wait takes its next reading as the last.
	isEnding atomic.Bool
}

// await returns nil once a server is proved to have what was asked for.
func (q *question) await(ctx context.Context, name string) error {
	var before error
	for {
		err := q.prove(ctx, name)
		if before != nil && errors.Is(err, errNoReply) {
			return before // An attempt that the deadline cut short says less than the one before it.
		}
		before = err
		if err == nil || isMismatch(err) || q.isEnding.Load() || !sleep(ctx, viewPeriod) {
			return err
		}
	}
}

func isMismatch(err error) bool {
	_, ok := errors.AsType[*MismatchError](err)
	return ok
}

// prove is one attempt. It fails early if the topology is not as the view has it.
func (q *question) prove(ctx context.Context, name string) error {
	route, err := q.route(name)
	if err != nil {
		return err
	}
	if q.gtids.IsEmpty() || route.HasLocalGTIDs {
		if err := q.awaitAllCommitted(ctx, name); err != nil {
			return err
		}
	}
	if !q.gtids.IsEmpty() {
		if err := q.awaitGTIDs(ctx, name); err != nil {
			return err
		}
	}
	// The monitor may have found a fault during the wait.
	_, err = q.route(name)
	return err
}

// route fails for a server whose position says nothing of its data.
func (q *question) route(name string) (lag.Route, error) {
	m := q.topology.View().Member(name)
	switch {
	case m == nil:
		return lag.Route{}, fmt.Errorf("%s: it is no longer in the topology", name)
	case m.Route.Fault != "":
		return lag.Route{}, fmt.Errorf("%s: %s", name, m.Route.Fault)
	}
	return m.Route, nil
}

// read returns the first reading that isEnough takes, or else the last one.
func (q *question) read(ctx context.Context, name string, needs Needs, isEnough func(*pool.Snapshot) bool) (*pool.Snapshot, error) {
	server, ok := q.topology.Server(name)
	if !ok {
		return nil, fmt.Errorf("%s: it is no longer in the topology", name)
	}
	s, err := q.readers.await(ctx, server, needs, func(s *pool.Snapshot) bool { return q.isEnding.Load() || isEnough(s) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func (q *question) awaitGTIDs(ctx context.Context, name string) error {
	s, err := q.read(ctx, name, Needs{}, func(s *pool.Snapshot) bool { return s.Applied.Contains(q.gtids) || s.Mismatch(q.gtids) != "" })
	switch {
	case err != nil:
		return err
	case s.Applied.Contains(q.gtids):
		return nil
	case s.Mismatch(q.gtids) != "":
		return &MismatchError{name + ": " + s.Mismatch(q.gtids)}
	}
	return fmt.Errorf("%s: %s", name, s.Lacks(q.gtids))
}

// awaitAllCommitted waits until a server has all that its origins had committed when the request came.
func (q *question) awaitAllCommitted(ctx context.Context, name string) error {
	w := &walk{question: q, isOpen: map[string]bool{}, done: map[visit]*pool.Snapshot{}}
	if _, err := w.catchUp(ctx, visit{name: name}); err != nil {
		return err
	}
	for _, origin := range q.topology.View().Origins {
		if q.isForAny && !w.hasMet(origin) {
			return fmt.Errorf("%s: it does not get the writes of %s, which is an origin too", name, origin)
		}
	}
	if w.readOnlyOrigin == "" {
		return nil
	}
	return w.ruleOutOtherWriters(ctx)
}

// walk goes up from a server to its origins, and then waits for each server on the way down.
// A server has all that was committed once it has reached the place where each of its sources was, when that source had it all.
type walk struct {
	*question
	isOpen map[string]bool // It has every server that was visited. It is true while those upstream are being waited for.
	done   map[visit]*pool.Snapshot
	// readOnlyOrigin names an origin that takes no writes now, as during a switchover.
	readOnlyOrigin string
}

func (w *walk) hasMet(name string) bool {
	_, ok := w.isOpen[name]
	return ok
}

type visit struct {
	name           string
	needsBinlogEnd bool
}

// catchUp returns a reading in which a server has all that was committed.
func (w *walk) catchUp(ctx context.Context, v visit) (*pool.Snapshot, error) {
	if s := w.done[v]; s != nil {
		return s, nil
	}
	route, err := w.route(v.name)
	if err != nil {
		return nil, err
	}
	if route.Gap != "" {
		return nil, fmt.Errorf("%s: %s", v.name, route.Gap)
	}
	w.isOpen[v.name] = true
	goals, err := w.catchUpSources(ctx, route)
	w.isOpen[v.name] = false
	if err != nil {
		return nil, err
	}
	s, err := w.awaitGoals(ctx, v, route, goals)
	if err != nil {
		return nil, err
	}
	if s.ReadOnly && route.IsOrigin() {
		w.readOnlyOrigin = v.name
	}
	w.done[v] = s
	return s, nil
}

// catchUpSources waits for the servers directly upstream. In a ring, it stops short of the server at which the walk came in.
func (w *walk) catchUpSources(ctx context.Context, route lag.Route) (goals []pool.Goal, err error) {
	for _, feeder := range route.Feeders {
		if w.isOpen[feeder] {
			continue
		}
		if _, err := w.catchUp(ctx, visit{name: feeder}); err != nil {
			return nil, err
		}
	}
	for _, hop := range route.Hops {
		if hop.Ended || hop.FromLostStandby || w.isOpen[hop.Source] {
			continue
		}
		source, err := w.catchUp(ctx, visit{hop.Source, hop.ByOffset})
		if err != nil {
			return nil, err
		}
		goals = append(goals, pool.NewGoal(hop, source))
	}
	return goals, nil
}

func (w *walk) awaitGoals(ctx context.Context, v visit, route lag.Route, goals []pool.Goal) (*pool.Snapshot, error) {
	isRepointed := func(s *pool.Snapshot) bool {
		return !s.Follows(route.Hops) || slices.ContainsFunc(goals, func(g pool.Goal) bool { return !g.Fits(s) })
	}
	firstUnreached := func(s *pool.Snapshot) int {
		return slices.IndexFunc(goals, func(g pool.Goal) bool { return !g.IsReached(s) })
	}
	needs := Needs{Channels: true, BinlogEnd: v.needsBinlogEnd, ClusterEnd: route.IsGalera}
	s, err := w.read(ctx, v.name, needs, func(s *pool.Snapshot) bool { return isRepointed(s) || firstUnreached(s) < 0 })
	switch {
	case err != nil:
		return nil, err
	case isRepointed(s):
		return nil, fmt.Errorf("%s: its source has changed, or it has not connected to its source yet", v.name)
	case firstUnreached(s) >= 0:
		return nil, fmt.Errorf("%s: %s", v.name, goals[firstUnreached(s)].Lacks(s))
	}
	return s, w.confirmHistory(ctx, v.name, s, goals)
}

// confirmHistory rules out a position that is past the goal only because it belongs to another history, as after a reset of the source.
func (w *walk) confirmHistory(ctx context.Context, name string, s *pool.Snapshot, goals []pool.Goal) error {
	for _, g := range goals {
		if !g.IsPassed(s) {
			continue
		}
		later, err := w.read(ctx, g.Source, Needs{BinlogEnd: g.ByOffset}, func(*pool.Snapshot) bool { return true })
		if err != nil {
			return err
		}
		if pool.NewGoal(g.Hop, later).IsPassed(s) {
			return fmt.Errorf("%s: its position is past the end of the binlog of %s", name, g.Source)
		}
	}
	return nil
}

// ruleOutOtherWriters is for an origin that is read-only. The writes may have moved to a server that the walk did not meet.
func (w *walk) ruleOutOtherWriters(ctx context.Context) error {
	for {
		writers := w.topology.View().Writers
		for _, name := range writers.Names {
			if !w.hasMet(name) {
				return fmt.Errorf("%s is read-only, and %s may take the writes in its place", w.readOnlyOrigin, name)
			}
		}
		if writers.AsOf.After(w.asked) {
			return nil
		}
		if !sleep(ctx, viewPeriod) {
			return fmt.Errorf("%s is read-only, and the other servers have not all been read since the request", w.readOnlyOrigin)
		}
	}
}
