package commitorder_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/replicator/internal/commitorder"
)

// worker is a model of the worker that has one job. The job writes one row early if it may, and needs two rows to commit.
type worker struct {
	earlyRow, lateRow int
	triedEarly        bool
	// rollingBack says that the worker has seen that it is preempted, and its ROLLBACK is on its way.
	rollingBack bool
}

// simulation is some workers, and a target that has only row locks. Jobs are numbered from 0 in the order of their adding.
type simulation struct {
	machine   commitorder.Machine[int]
	workers   []*worker
	added     int
	lockOwner map[int]int // by row
	committed []int
	// preemptedBy is the last job that has called PreemptLater, or -1.
	preemptedBy int
}

func (s *simulation) isFree(row, job int) bool {
	owner, locked := s.lockOwner[row]
	return !locked || owner == job
}

func (s *simulation) unlock(job int) {
	for row, owner := range s.lockOwner {
		if owner == job {
			delete(s.lockOwner, row)
		}
	}
}

// steps returns all that could happen next.
func (s *simulation) steps() (steps []func()) {
	if s.added < len(s.workers) {
		steps = append(steps, func() {
			s.machine.Add(s.added)
			s.added++
		})
	}
	for _, job := range s.machine.Open() {
		if step := s.nextStep(job); step != nil {
			steps = append(steps, step)
		}
	}
	return steps
}

// nextStep returns nil for a job that has to wait.
func (s *simulation) nextStep(job int) func() {
	w := s.workers[job]
	state := s.machine.State(job)
	switch {
	case w.rollingBack:
		return func() {
			w.rollingBack = false
			s.unlock(job)
			s.machine.RolledBack(job)
		}
	case state == commitorder.Preempted:
		return func() { w.rollingBack = true }
	case state == commitorder.First && s.isFree(w.earlyRow, job) && s.isFree(w.lateRow, job):
		return func() {
			s.committed = append(s.committed, job)
			s.unlock(job)
			s.machine.Finish()
		}
	case state == commitorder.First && s.preemptedBy != job:
		return func() {
			s.preemptedBy = job
			s.machine.PreemptLater(job)
		}
	case state == commitorder.Queued && !w.triedEarly:
		return func() { s.writeEarly(job) }
	}
	return nil
}

func (s *simulation) writeEarly(job int) {
	w := s.workers[job]
	w.triedEarly = true
	if !s.machine.StartEarly(job) {
		return
	}
	if s.isFree(w.earlyRow, job) {
		s.lockOwner[w.earlyRow] = job
	} else {
		w.rollingBack = true // Its lock wait has timed out.
	}
}

func (s *simulation) checkInvariants(t *rapid.T) {
	oldest := len(s.committed)
	for job := range s.added {
		state := s.machine.State(job)
		require.Equal(t, job < oldest, state == commitorder.Done, "job %d is %s", job, state)
		require.Equal(t, job == oldest, state == commitorder.First, "job %d is %s", job, state)
		if s.preemptedBy == oldest {
			require.NotEqual(t, commitorder.WritingEarly, state, "job %d writes beside an exclusive job", job)
		}
	}
	for _, owner := range s.lockOwner {
		require.NotEqual(t, commitorder.Queued, s.machine.State(owner), "job %d holds a lock", owner)
		require.True(t, owner == oldest || s.machine.LaterHoldLocks(), "job %d holds a lock", owner)
	}
}

func TestEveryInterleavingCommitsAllJobsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{lockOwner: map[int]int{}, preemptedBy: -1}
		row := rapid.IntRange(0, 3)
		var all []int
		for job := range rapid.IntRange(1, 12).Draw(t, "jobs") {
			s.workers = append(s.workers, &worker{earlyRow: row.Draw(t, "early row"), lateRow: row.Draw(t, "late row")})
			all = append(all, job)
		}
		for steps := s.steps(); len(steps) > 0; steps = s.steps() {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
			s.checkInvariants(t)
		}
		require.Equal(t, all, s.committed, "the jobs are deadlocked")
	})
}

func TestOnlyTheFirstJobPreempts(t *testing.T) {
	var m commitorder.Machine[string]
	for _, job := range []string{"a", "b", "c"} {
		m.Add(job)
	}
	require.True(t, m.StartEarly("c"))
	assert.False(t, m.PreemptLater("b"))
	m.Finish()
	assert.False(t, m.PreemptLater("a"), "a job that has just committed")
	assert.True(t, m.PreemptLater("b"))
	assert.False(t, m.PreemptLater("b"), "a conflict is counted once")
	m.Finish()
	assert.Equal(t, commitorder.First, m.State("c"))
}

// In a synctest bubble, a wake-up that is lost fails the test as a deadlock.
func TestOrderWakesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs = 200
		order := commitorder.New[int]()
		for job := range jobs {
			order.Add(job)
		}
		var committed []int
		var group errgroup.Group
		for job := range jobs {
			group.Go(func() error {
				err := takeTurn(t.Context(), order, job)
				committed = append(committed, job)
				order.Finish()
				return err
			})
		}
		require.NoError(t, order.AwaitEmpty(t.Context()))
		require.NoError(t, group.Wait())
		assert.Len(t, committed, jobs)
		assert.True(t, slices.IsSorted(committed))
	})
}

// takeTurn returns when a job may commit. Every third job first asks for the target to itself.
func takeTurn(ctx context.Context, order *commitorder.Order[int], job int) error {
	order.StartEarly(job)
	err := order.AwaitTurn(ctx, job)
	if errors.Is(err, commitorder.ErrPreempted) {
		order.RolledBack(job)
		err = order.AwaitTurn(ctx, job)
	}
	if err == nil && job%3 == 0 {
		return order.AwaitExclusive(ctx, job)
	}
	return err
}
