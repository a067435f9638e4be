package copier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

const (
	// roundTime is for how long a round begins new ranges. It is shorter if the stream has waited for maxStreamWait.
	roundTime     = 15 * time.Second
	maxStreamWait = 2 * time.Second
	// maxSnapshotAge is when a round gives up the ranges that it has begun.
	maxSnapshotAge = 55 * time.Second
	// A round has so many tables at most. Its largePerWorker limits those that are not small.
	maxRoundTables = 500
	largePerWorker = 4
)

// round is some tasks that share a checkpoint, and a snapshot of it for each loader.
type round struct {
	tasks    []*task
	cascades *copyplan.Cascades
	readers  []*reader
	taken    time.Time
	ddl      ddlWatch

	// mu guards the tasks' loaders and isOver.
	mu sync.Mutex
}

// task is a table that is copied in ranges, or else some tables that one loader copies whole.
type task struct {
	jobs []*job
	// ancestors are the target's tables, in lower case, from which a cascade can reach the jobs' tables.
	ancestors []ddl.Name
	isCycle   bool

	loaders int
	// isOver says that this round has no more to begin on it.
	isOver bool
}

// inRanges reports whether several loaders can share the task, and stop at any time.
func (t *task) inRanges() bool { return !t.isCycle && len(t.jobs) == 1 && t.jobs[0].inRanges() }

// needsLock reports whether a table has no snapshots.
func (t *task) needsLock() bool { return slices.ContainsFunc(t.jobs, (*job).needsLock) }

// isLong reports whether the task must keep its snapshot for as long as it takes.
func (t *task) isLong() bool {
	return !t.inRanges() && slices.ContainsFunc(t.jobs, func(j *job) bool { return !j.isSmall })
}

// runRound copies for a few seconds, or else copies some large tables that each need one snapshot.
func (c *Copier) runRound(ctx context.Context) error {
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	r := &round{}
	defer r.closeReaders()
	if err := c.step(ctx, func(*apply.Stepper) error { return c.chooseTasks(ctx, r) }); err != nil {
		return err
	}
	if err := c.describe(ctx, r); err != nil {
		return err
	}
	r.keepOneKind(c.Workers)
	if err := c.connectRound(ctx, r); err != nil {
		return err
	}
	var release func()
	err := c.step(ctx, func(stepper *apply.Stepper) (err error) {
		release, err = c.placeSnapshots(ctx, stepper, r)
		return err
	})
	switch {
	case err != nil:
		return err
	case release == nil:
		return fault.Sleep(ctx, 50*time.Millisecond)
	}
	r.joinSmallTasks(c.fewRows())
	// After an error the gate stays closed. Nothing may follow a commit whose outcome is unknown, until a new run has read it.
	if err := c.loadInTime(ctx, r); err != nil {
		return err
	}
	release()
	return nil
}

// chooseTasks picks the tables to go on with: first those that are begun, and then the largest.
func (c *Copier) chooseTasks(ctx context.Context, r *round) (err error) {
	if r.cascades, err = c.loadCascades(ctx); err != nil {
		return err
	}
	c.passedDDL = nil
	p := c.Progress
	tables := p.where(func(t *table) bool { return !t.state.Ranges.IsComplete() })
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortFunc(tables, func(a, b *table) int {
		return cmp.Or(cmp.Compare(b.state.Rows, a.state.Rows), cmp.Compare(b.estimate, a.estimate), cmp.Compare(a.name.String(), b.name.String()))
	})
	chosen := map[*table]bool{}
	large := 0
	for _, t := range tables {
		if len(chosen) >= maxRoundTables || large >= largePerWorker*c.Workers {
			break
		}
		if chosen[t] {
			continue
		}
		next := p.taskFor(t, r.cascades)
		if next == nil {
			continue
		}
		r.tasks = append(r.tasks, next)
		for _, j := range next.jobs {
			chosen[j.table] = true
		}
		if t.estimate >= c.fewRows() {
			large++
		}
	}
	return nil
}

// taskFor returns the task that copies a table, or nil if the table must wait for an ancestor. It needs p.mu.
func (p *Progress) taskFor(t *table, cascades *copyplan.Cascades) *task {
	to := t.To.Folded()
	cycle := cascades.Cycle(to)
	next := &task{ancestors: cascades.Ancestors(to), isCycle: cycle != nil}
	mustWaitFor := func(ancestor ddl.Name) bool { return !slices.Contains(cycle, ancestor) && p.lacksRowsLocked(ancestor) }
	if slices.ContainsFunc(next.ancestors, mustWaitFor) {
		return nil
	}
	members := []*table{t}
	for _, name := range cycle {
		members = append(members, slices.DeleteFunc(slices.Clone(p.byTarget[name]), func(other *table) bool { return other == t })...)
	}
	for _, member := range members {
		if !member.state.Ranges.IsComplete() {
			next.jobs = append(next.jobs, &job{table: member, began: member.state})
		}
	}
	return next
}

// keepOneKind leaves the round with tasks that take about as long, since all of them hold the stream back until the last has ended.
func (r *round) keepOneKind(workers int) {
	var short, long, locked []*task
	for _, t := range r.tasks {
		switch {
		case t.needsLock():
			locked = append(locked, t)
		case t.isLong():
			long = append(long, t)
		default:
			short = append(short, t)
		}
	}
	switch {
	case short != nil:
		r.tasks = short
	case long != nil:
		r.tasks = long[:min(len(long), workers)]
	case locked != nil:
		r.tasks = locked[:1]
	}
}

// joinSmallTasks lets small tables share a transaction, up to about so many rows. It leaves several tasks for each reader.
func (r *round) joinSmallTasks(maxRows uint64) {
	maxTables := min(len(r.tasks)/len(r.readers)/2, 32)
	var joined []*task
	var open *task
	var rows uint64
	for _, t := range r.tasks {
		switch {
		case t.inRanges() || t.isLong():
			joined = append(joined, t)
			continue
		case open == nil || len(open.jobs) >= maxTables || rows >= maxRows:
			open = t
			rows = 0
			joined = append(joined, t)
		default:
			open.jobs = append(open.jobs, t.jobs...)
		}
		for _, j := range t.jobs {
			rows += j.counted
		}
	}
	r.tasks = joined
}

var errTooSlow = errors.New("a range of the copy has taken too long for its snapshot; the next ones will be smaller")

// loadInTime is load, with a limit on the age of the snapshots unless the tasks need them to last.
func (c *Copier) loadInTime(ctx context.Context, r *round) error {
	if r.tasks[0].isLong() {
		return c.load(ctx, r)
	}
	ctx, cancel := context.WithDeadlineCause(ctx, r.taken.Add(maxSnapshotAge), errTooSlow)
	defer cancel()
	err := c.load(ctx, r)
	if err != nil && errors.Is(context.Cause(ctx), errTooSlow) {
		c.Gauges.timeouts.Add(1)
		return errTooSlow
	}
	return err
}

// load has each of the round's readers copy tasks until the round is over.
func (c *Copier) load(ctx context.Context, r *round) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, from := range r.readers {
		group.Go(func() error {
			defer from.close()
			for isFirst := true; ; isFirst = false {
				next, err := c.nextTask(ctx, r, isFirst)
				if next == nil {
					return err
				}
				hasMore, err := c.loaders[i].load(ctx, r, from, next)
				r.finish(next, hasMore)
				if err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// nextTask returns the task that has the fewest loaders, or nil if the round is over. A loader always gets a first one.
func (c *Copier) nextTask(ctx context.Context, r *round, isFirst bool) (next *task, err error) {
	if !isFirst {
		isBusy, err := c.isBusy(ctx)
		if err != nil || isBusy || time.Since(r.taken) > roundTime || c.gate.waited() > maxStreamWait {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tasks {
		if !t.isOver && (next == nil || t.loaders < next.loaders) {
			next = t
		}
	}
	if next != nil {
		next.loaders++
		next.isOver = !next.inRanges()
	}
	return next, nil
}

func (r *round) finish(t *task, hasMore bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.loaders--
	t.isOver = t.isOver || !hasMore
}

func (r *round) jobs() (jobs []*job) {
	for _, t := range r.tasks {
		jobs = append(jobs, t.jobs...)
	}
	return jobs
}
