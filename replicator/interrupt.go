package replicator

import (
	"context"
	"errors"
	"sync"
)

var errInterrupted = errors.New("the run was interrupted")

// runSwitch lets a command end the present run, and hold back the next.
type runSwitch struct {
	mu sync.Mutex
	// stop ends the last run that began, and waits for it.
	stop func()
}

// run calls attempt, and returns errInterrupted if interrupt ends it.
func (s *runSwitch) run(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ended := make(chan struct{})
	defer close(ended)
	s.mu.Lock()
	s.stop = func() {
		cancel(errInterrupted)
		<-ended
	}
	s.mu.Unlock()
	err := attempt(ctx)
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return errInterrupted
	}
	return err
}

// interrupt ends any run. No other begins until the caller releases the switch.
func (s *runSwitch) interrupt() (release func()) {
	s.mu.Lock()
	if s.stop != nil {
		s.stop()
	}
	return s.mu.Unlock
}
