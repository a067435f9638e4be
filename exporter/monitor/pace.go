package monitor

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

const (
	// A replica that is behind is read this many times an interval, and its origin originReadings times.
	closeReadings  = 5
	originReadings = 2
	shortestPeriod = 20 * time.Millisecond
	// maxWatchedClosely limits the extra readings when a whole topology falls behind at once.
	maxWatchedClosely = 8
	// closeWatchSpacing is the least time between two starts of a close watch. It limits what a replica with jitter costs.
	closeWatchSpacing = time.Second
)

// pace is how often a server's position is read.
type pace struct {
	isClose     atomic.Bool  // it is behind, and is watched closely
	neededUntil atomic.Int64 // until this time after epoch, it is the origin of such a replica

	closeSince, movedAt time.Time // the topology's mutex guards them
}

// positionPeriod is the time between two readings of the server's position now.
func (s *sampler) positionPeriod() time.Duration {
	readings := time.Duration(1)
	switch {
	case !s.answers.Load():
	case s.pace.isClose.Load():
		readings = closeReadings
	case int64(time.Since(epoch)) < s.pace.neededUntil.Load():
		readings = originReadings
	}
	// The period divides the interval, so that one reading of each round is still in step with the other servers'.
	for readings > 1 && s.interval/readings < shortestPeriod {
		readings--
	}
	return s.interval / readings
}

// adjustPaces acts on a reading of the server at once, because the next tick would come too late. It needs the topology's mutex.
func (s *sampler) adjustPaces() {
	t := s.topology
	for wanted := range t.tracker.Paces(s.Name) {
		switch {
		case wanted.IsBehind:
			t.watchClosely(wanted)
		case wanted.Server == s.Name:
			s.pace.isClose.Store(false)
		}
	}
}

func (t *topology) watchClosely(wanted lag.Pace) {
	s := t.samplerNamed(wanted.Server)
	if s == nil {
		return
	}
	if !s.pace.isClose.Load() {
		if time.Since(s.pace.closeSince) < closeWatchSpacing || t.countWatchedClosely() >= maxWatchedClosely {
			return
		}
		s.pace.isClose.Store(true)
		s.pace.closeSince = time.Now()
		signal(s.status.wake)
	}
	// A short slip is over before the origin's next reading could help.
	if time.Since(s.pace.closeSince) < s.interval/2 {
		return
	}
	for _, name := range wanted.Sources {
		if origin := t.samplerNamed(name); origin != nil {
			origin.pace.neededUntil.Store(int64(time.Since(epoch) + s.interval))
		}
	}
}

func (t *topology) countWatchedClosely() (count int) {
	for _, s := range t.samplers {
		if s.pace.isClose.Load() {
			count++
		}
	}
	return count
}

func (t *topology) samplerNamed(name string) *sampler {
	for _, s := range t.samplers {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// recordPeak is called before a reading is observed. If that reading ends a stall between two ticks, the lag may fall at once,
// and no tick would have seen its peak. It needs the topology's mutex.
func (s *sampler) recordPeak(next []reading.Channel) {
	if !s.pace.isClose.Load() {
		return
	}
	isSamePlace := func(a, b reading.Channel) bool {
		return a.Applied.File == b.Applied.File && a.Applied.GTIDs.Equal(b.Applied.GTIDs)
	}
	if slices.EqualFunc(s.channels, next, isSamePlace) {
		return
	}
	now := time.Now()
	if now.Sub(s.pace.movedAt) > s.interval && now.Sub(s.pace.closeSince) > s.interval {
		s.topology.tracker.RecordPeak(s.Name, now)
	}
	s.pace.movedAt = now
}

// signal wakes the goroutine that waits on a channel of size 1, and never blocks.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
