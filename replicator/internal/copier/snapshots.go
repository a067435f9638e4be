package copier

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/snapshot"
)

const (
	// tryTime is for how long snapshots are tried without a lock, and then again with one.
	tryTime = time.Second
	// After so many attempts only one snapshot is taken, since fewer transactions fall around one than around several.
	attemptsWithAll = 3
	// arrivalTime is how long the stream may take to bring a transaction that the source has logged.
	arrivalTime = 5 * time.Second
)

// errNotNow says that no snapshot can be placed until the stream has run by itself again.
var errNotNow = errors.New("the stream cannot be stepped past a snapshot now")

// placeSnapshots gives the round snapshots that the checkpoint is just past, and keeps the tasks whose tables can be brought up to it.
// It then closes the gate for those tables. It returns a nil release if there are none.
func (c *Copier) placeSnapshots(ctx context.Context, stepper *apply.Stepper, r *round) (release func(), err error) {
	c.trail = copyplan.NewTrail(stepper.Position(), c.lastXA)
	defer func() { c.trail = nil }()
	var usable []*task
	if len(r.tasks) > 0 && !r.tasks[0].needsLock() {
		usable, err = c.trySnapshots(ctx, stepper, r)
	}
	if len(r.tasks) > 0 && usable == nil && err == nil {
		usable, err = c.trySnapshotsUnderLock(ctx, stepper, r)
	}
	if errors.Is(err, errNotNow) || usable == nil && err == nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.tasks = usable
	r.ddl = ddlWatch{scanned: stepper.Position().File}
	if err := c.bind(ctx, stepper, r); err != nil {
		return nil, err
	}
	claimed := &claim{tables: map[ddl.Name]bool{}, ancestors: map[ddl.Name]bool{}}
	for _, j := range r.jobs() {
		claimed.tables[j.To.Folded()] = true
	}
	for _, t := range r.tasks {
		for _, ancestor := range t.ancestors {
			claimed.ancestors[ancestor] = true
		}
	}
	return c.gate.close(claimed), nil
}

// trySnapshots takes snapshots until some of the round's tasks can use them, and returns those. It gives up after tryTime.
func (c *Copier) trySnapshots(ctx context.Context, stepper *apply.Stepper, r *round) ([]*task, error) {
	began := time.Now()
	for attempt := 0; attempt < attemptsWithAll || time.Since(began) < tryTime; attempt++ {
		if attempt == attemptsWithAll {
			r.keepReaders(1)
		}
		snapshots, err := c.takeSnapshots(ctx, r, stepper.Position().ByGTID)
		if err == nil {
			err = c.stepPast(ctx, stepper, snapshots)
		}
		if err != nil {
			return nil, err
		}
		r.tasks = slices.DeleteFunc(r.tasks, c.wasAltered)
		if len(r.tasks) == 0 || c.cascades != r.cascades || time.Since(r.taken) > roundTime {
			return nil, errNotNow
		}
		if recent, ok := c.trail.Recent(snapshots, r.taken); ok {
			if usable := r.patchTasks(recent); usable != nil {
				return usable, nil
			}
		}
		if c.trail.IsFull() {
			c.trail = copyplan.NewTrail(stepper.Position(), c.lastXA)
		}
		if err := fault.Sleep(ctx, time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (c *Copier) takeSnapshots(ctx context.Context, r *round, byGTID bool) ([]snapshot.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	r.taken = time.Now()
	snapshots := make([]snapshot.Snapshot, len(r.readers))
	var group errgroup.Group
	for i, from := range r.readers {
		group.Go(func() (err error) {
			snapshots[i], err = snapshot.Open(ctx, from.conn, c.from.info, byGTID)
			return err
		})
	}
	return snapshots, c.from.named(group.Wait())
}

// stepPast applies every transaction that any of the snapshots may have.
func (c *Copier) stepPast(ctx context.Context, stepper *apply.Stepper, snapshots []snapshot.Snapshot) error {
	serverID := snapshots[0].ServerID
	var end position.File
	for _, s := range snapshots {
		if s.ServerID != serverID {
			return errNotNow
		}
		if end.IsZero() || s.Last.Compare(end) > 0 {
			end = s.Last
		}
	}
	wanted := func(t *binlog.Transaction) bool {
		return t.Outcome == binlog.Idle || t.LoggedBy == serverID && t.Start.Compare(end) < 0
	}
	for {
		at := stepper.Position()
		if c.isInBinlogOf(at, serverID) && at.File.Compare(end) >= 0 {
			return nil
		}
		waiting, cancel := context.WithTimeout(ctx, arrivalTime)
		moved, err := stepper.Step(waiting, wanted)
		cancel()
		switch {
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			return err
		case !moved:
			return errNotNow
		}
	}
}

// isInBinlogOf reports whether a position's offset is in one server's binlog. Just after a failover, it is still in the old source's.
func (c *Copier) isInBinlogOf(at checkpoint.ResumePosition, serverID uint32) bool {
	s := c.Source.Status()
	isReading := s.Thread.State == reading.ThreadRunning && s.Identity.ServerID == serverID
	return isReading && !at.File.IsZero() && (at.Last.LoggedBy == serverID || s.Received.File == at.File)
}

// wasAltered reports whether the stream has passed DDL on one of a task's tables, since the round chose it.
func (c *Copier) wasAltered(t *task) bool {
	return slices.ContainsFunc(c.passedDDL, t.isChangedBy)
}

func (t *task) isChangedBy(s *ddl.Statement) bool {
	return slices.ContainsFunc(t.jobs, func(j *job) bool { return s.Changes(j.name) })
}

// patchTasks returns the tasks whose rows in a snapshot can be brought up to the checkpoint, and gives their jobs the patches for that.
func (r *round) patchTasks(recent copyplan.Recent) (usable []*task) {
	origins := recent.CascadeOrigins(*r.cascades)
	lacksPatch := func(j *job) bool {
		changes, ok := recent.ChangesOf(j.name)
		if ok && j.problem == nil {
			j.patch, ok = copyplan.NewPatch(j.definition, j.rows.Log, changes)
		}
		return !ok
	}
	for _, t := range r.tasks {
		mayHaveCascaded := slices.ContainsFunc(t.ancestors, func(name ddl.Name) bool { return origins[name] })
		if !mayHaveCascaded && !slices.ContainsFunc(t.jobs, lacksPatch) {
			usable = append(usable, t)
		}
	}
	return usable
}

// trySnapshotsUnderLock stops the writes to the first task's tables for a moment, so that none can fall around the snapshot.
// A table that has no snapshots stays locked, and is read by the session that holds the lock.
func (c *Copier) trySnapshotsUnderLock(ctx context.Context, stepper *apply.Stepper, r *round) ([]*task, error) {
	first := r.tasks[0]
	r.tasks = r.tasks[:1]
	locker, err := c.openReader(ctx, r.sourcePatience())
	if err != nil {
		return nil, err
	}
	err = locker.lock(ctx, c.tablesToLock(first))
	if err != nil {
		locker.close()
		return nil, c.explainLockError(err, first)
	}
	usable, err := c.trySnapshots(ctx, stepper, r)
	if first.needsLock() {
		r.closeReaders()
		r.readers = []*reader{locker}
	} else {
		locker.close()
	}
	return usable, err
}

// tablesToLock returns the source's tables whose changes can reach a task's tables.
func (c *Copier) tablesToLock(t *task) (tables []ddl.Name) {
	for _, j := range t.jobs {
		tables = append(tables, j.name)
	}
	for _, o := range c.DDL.Inventory().OnTarget() {
		if o.Type == ddl.TableObject && slices.Contains(t.ancestors, o.Folded()) {
			tables = append(tables, c.DDL.Inventory().Tables(o.Name)...)
		}
	}
	slices.SortFunc(tables, func(a, b ddl.Name) int { return strings.Compare(a.Quoted(), b.Quoted()) })
	return slices.Compact(tables)
}

// explainLockError returns errNotNow if a later attempt may do without the lock, or may get it.
func (c *Copier) explainLockError(err error, t *task) error {
	name := t.jobs[0].name
	fix := strings.Replace(c.fixGrant(name), "SELECT", "LOCK TABLES", 1)
	switch {
	case fault.IsDenial(err) && t.needsLock():
		return fault.Stopf(fix, "its engine has no snapshots, so it can be copied only under a lock: %w", err).On(name)
	case fault.IsDenial(err):
		c.Log.Warn().Stringer("table", name).Msg("the copy waits for a pause in a table's writes; with the grant LOCK TABLES on the source, it would not have to")
	case !fault.IsConflict(err) && !fault.IsRefusal(err):
		return c.from.named(err)
	}
	return errNotNow
}

// bind makes the target's tables ready for the round's rows.
func (c *Copier) bind(ctx context.Context, stepper *apply.Stepper, r *round) error {
	var jobs []*job
	var logs []*binlog.Table
	var large []*table
	for _, t := range r.tasks {
		for _, j := range t.jobs {
			isBegun := !j.began.Ranges.IsEmpty()
			switch {
			case j.problem != nil:
				continue
			case isBegun && !t.inRanges():
				return c.startAgain(ctx, "it can no longer be copied in ranges", j.name)
			case !isBegun && !j.hasFewRows:
				large = append(large, j.table)
			}
			jobs = append(jobs, j)
			logs = append(logs, j.rows.Log)
		}
	}
	if err := c.deferIndexes(ctx, large); err != nil {
		return err
	}
	bindings, err := stepper.Bind(ctx, logs)
	for i, binding := range bindings {
		jobs[i].binding = binding
		jobs[i].problem = binding.Stop
	}
	return err
}
