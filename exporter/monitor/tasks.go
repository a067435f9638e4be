package monitor

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// group is a set of goroutines that are stopped together.
type group struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   sync.WaitGroup
}

func newGroup() *group {
	g := &group{}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

func (g *group) stop() {
	g.cancel()
	g.done.Wait()
}

func (g *group) start(run func(context.Context)) { g.done.Go(func() { run(g.ctx) }) }

// epoch puts all loops of one period in step, so that a source and its replicas are read at the same moment.
var epoch = time.Now()

// every runs step at once, and then at each multiple of period that does not fall within an earlier step.
func (g *group) every(period time.Duration, step func(context.Context)) {
	g.loop(step, func() time.Duration { return untilNext(period) }, nil)
}

// untilNext is the time until the next multiple of period.
func untilNext(period time.Duration) time.Duration { return period - time.Since(epoch)%period }

// loop runs step at once, and again after each wait. A signal on shortened makes it ask for the wait again.
func (g *group) loop(step func(context.Context), wait func() time.Duration, shortened <-chan struct{}) {
	g.start(func(ctx context.Context) {
		timer := time.NewTimer(0)
		defer timer.Stop()
		var planned time.Time
		plan := func(wait time.Duration) {
			planned = time.Now().Add(wait)
			timer.Reset(wait)
		}
		for {
			select {
			case <-ctx.Done():
				return
			case <-shortened:
				// A step that is due at this moment must not be put off.
				plan(min(wait(), time.Until(planned)))
			case <-timer.C:
				step(ctx)
				plan(wait())
			}
		}
	})
}

// job is something that runs for as long as its options stay the same.
type job[O any] interface {
	options() O
	stop()
}

// retain stops the jobs that are not wanted as they are. It returns the others in the order of wanted, with gaps.
func retain[O any, J job[O]](running []J, wanted []O, name func(O) string) []J {
	kept, place := make([]J, len(wanted)), make(map[string]int, len(wanted))
	for i, o := range wanted {
		place[name(o)] = i
	}
	var stopping sync.WaitGroup
	defer stopping.Wait()
	for _, j := range running {
		if i, ok := place[name(j.options())]; ok && reflect.DeepEqual(wanted[i], j.options()) {
			kept[i] = j
		} else {
			stopping.Go(j.stop)
		}
	}
	return kept
}

// fill starts a job in each gap that retain left.
func fill[J any](jobs []*J, start func(i int) *J) []*J {
	for i := range jobs {
		if jobs[i] == nil {
			jobs[i] = start(i)
		}
	}
	return jobs
}
