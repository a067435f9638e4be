// Package commitorder decides when each job of a pipeline may write and commit. It runs no SQL, and knows nothing of rows.
//
// Jobs commit in the order in which they were added. Each job is in one of five states:
//
//	          StartEarly                 PreemptLater
//	Queued --------------> WritingEarly --------------> Preempted
//	   ^                        |                           |
//	   +------------------------+---------------------------+
//	                        RolledBack
//
//	any of those three --(the job before it finishes)--> First --(Finish)--> Done
//
// A job that writes early holds row locks while it waits for its turn. If the first job needs one of those locks, neither
// can go on, and InnoDB cannot see that deadlock, because half of it is in this process. PreemptLater breaks it.
//
// Machine holds the rules. Order adds a lock, and lets goroutines wait for a state.
package commitorder

import "slices"

// State is where a job stands in the commit order.
type State uint8

const (
	// Queued is a job that waits for its turn, and holds no locks on the target.
	Queued State = iota
	// WritingEarly is a job that may hold locks, though an earlier job has yet to commit.
	WritingEarly
	// Preempted is a job that must roll back its early writes, because the first job needs the target to itself.
	Preempted
	// First is the oldest open job. Only it may commit.
	First
	// Done is a job that has left the order.
	Done
)

func (s State) String() string {
	return [...]string{"queued", "writing early", "preempted", "first", "done"}[s]
}

// Machine is the state of all open jobs. It never blocks, and is not safe for concurrent use. The zero value has no jobs.
type Machine[Job comparable] struct {
	// open is in commit order. Its first entry, and no other, has the state First.
	open []entry[Job]
	// exclusive says that the first job has preempted the others. While it is set, no job is WritingEarly.
	exclusive bool
}

type entry[Job comparable] struct {
	job   Job
	state State
}

// Add puts a job at the end of the order.
func (m *Machine[Job]) Add(job Job) {
	state := Queued
	if len(m.open) == 0 {
		state = First
	}
	m.open = append(m.open, entry[Job]{job, state})
}

// State returns the state of a job that has been added.
func (m *Machine[Job]) State(job Job) State {
	for _, e := range m.open {
		if e.job == job {
			return e.state
		}
	}
	return Done
}

func (m *Machine[Job]) set(job Job, state State) {
	for i := range m.open {
		if m.open[i].job == job {
			m.open[i].state = state
		}
	}
}

// StartEarly reports whether a job may write ahead of its turn, and if so makes it WritingEarly.
func (m *Machine[Job]) StartEarly(job Job) bool {
	if m.State(job) == Queued && !m.exclusive {
		m.set(job, WritingEarly)
	}
	return m.State(job) == WritingEarly
}

// RolledBack records that a job has undone its early writes. A job that has meanwhile become First stays so.
func (m *Machine[Job]) RolledBack(job Job) {
	state := m.State(job)
	if state == WritingEarly || state == Preempted {
		m.set(job, Queued)
	}
}

// PreemptLater tells all later jobs to undo their early writes, and allows no new ones until the first job has finished.
// It reports whether it preempted any job. It does nothing unless the given job is First.
func (m *Machine[Job]) PreemptLater(first Job) (preempted bool) {
	if m.State(first) != First {
		return false
	}
	m.exclusive = true
	for i := range m.open {
		if m.open[i].state == WritingEarly {
			m.open[i].state = Preempted
			preempted = true
		}
	}
	return preempted
}

// LaterHoldLocks reports whether any job but the first may hold locks on the target.
func (m *Machine[Job]) LaterHoldLocks() bool {
	return slices.ContainsFunc(m.open, func(e entry[Job]) bool { return e.state == WritingEarly || e.state == Preempted })
}

// Finish takes the first job out of the order, and gives the next one its turn.
// If that one was preempted and has not begun to roll back, it keeps its writes: they block no earlier job any more.
func (m *Machine[Job]) Finish() {
	m.open = slices.Delete(m.open, 0, 1)
	m.exclusive = false
	if len(m.open) > 0 {
		m.open[0].state = First
	}
}

// Open returns the jobs that are not Done, oldest first.
func (m *Machine[Job]) Open() []Job {
	jobs := make([]Job, len(m.open))
	for i, e := range m.open {
		jobs[i] = e.job
	}
	return jobs
}
