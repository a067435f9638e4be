package discovery

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// fullTimeout limits one look-up or one visit. A first login takes about 13 round trips, which may cross an ocean.
	fullTimeout = 5 * time.Second
	// fullTimeoutPeriod is how often a host that has used up its time gets the full time again.
	fullTimeoutPeriod = time.Minute
	minShortTimeout   = 250 * time.Millisecond
)

// slowHosts keeps a host that drops packets from holding up every refresh, and with it the servers that are new.
type slowHosts struct {
	mu         sync.Mutex
	timedOutAt map[string]time.Time // This is when each last used up the full time.
}

// forgetOld gives the hosts that timed out long enough ago the full time again.
func (s *slowHosts) forgetOld(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.timedOutAt, func(_ string, at time.Time) bool { return now.Sub(at) >= fullTimeoutPeriod })
}

func (s *slowHosts) has(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.timedOutAt[host].IsZero()
}

func (s *slowHosts) add(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timedOutAt == nil {
		s.timedOutAt = map[string]time.Time{}
	}
	s.timedOutAt[host] = time.Now()
}

// withTimeout runs a look-up or a visit. A host that has lately used up the full time gets only a quarter of a refresh.
func (r *refresh) withTimeout(ctx context.Context, host string, step func(context.Context)) {
	timeout := fullTimeout
	isSlow := r.slow.has(host)
	if isSlow {
		timeout = min(max(r.Period()/4, minShortTimeout), fullTimeout)
	}
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	step(ctx)
	if !isSlow && time.Since(started) >= timeout {
		r.slow.add(host)
	}
}
