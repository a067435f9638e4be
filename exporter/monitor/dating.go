package monitor

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

const (
	// excerptTimeout allows for a server that reads a whole binlog file from disk to find a GTID.
	excerptTimeout = 30 * time.Second
	// excerptRetryDelay is the wait after a failure that is no missing grant.
	excerptRetryDelay = 5 * time.Second
)

// dating is a sampler's part in dating the transactions that truelag did not see commit.
type dating struct {
	wake             chan struct{} // tells readExcerpts that a replica waits; nil until one first does
	needsCommitTimes atomic.Bool

	// The topology's mutex guards these.
	needs   lag.DatingNeeds
	fault   *server.Fault // why the last excerpt could not be read
	retryAt time.Time
}

// planDating is called after each reading, with the topology's mutex.
func (s *sampler) planDating() {
	d := &s.dating
	d.needs = s.topology.tracker.DatingNeeds(s.Name)
	if d.needsCommitTimes.Swap(d.needs.CommitTimes) != d.needs.CommitTimes {
		s.wakePollers()
	}
	if d.needs.Excerpt && time.Now().After(d.retryAt) {
		if d.wake == nil {
			d.wake = make(chan struct{}, 1)
			s.goroutines.start(s.readExcerpts)
		}
		signal(d.wake)
	}
}

// readExcerpts serves the server's replicas one at a time. Each read has a connection of its own, so it delays no reading.
func (s *sampler) readExcerpts(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.dating.wake:
		}
		for s.readNextExcerpt(ctx) {
		}
	}
}

// readNextExcerpt reports whether it has read one.
func (s *sampler) readNextExcerpt(ctx context.Context) bool {
	var request lag.ExcerptRequest
	var isDue bool
	s.topology.track(func(t *lag.Tracker) {
		if time.Now().After(s.dating.retryAt) {
			request, isDue = t.NextExcerpt(s.Name, time.Now())
		}
	})
	if !isDue {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, excerptTimeout)
	defer cancel()
	excerpt, err := remote.ReadExcerpt(limited, s.Options, request.ExcerptQuery)
	if err != nil {
		s.reportExcerptFailure(ctx, err)
		return false
	}
	s.topology.track(func(t *lag.Tracker) {
		s.dating.fault = nil
		t.ObserveExcerpt(request, excerpt, time.Now())
	})
	return true
}

// reportExcerptFailure logs each distinct failure once, and spaces the retries.
func (s *sampler) reportExcerptFailure(ctx context.Context, err error) {
	conn := server.NewConn(s.Options)
	defer conn.Close()
	// Do words the failure, with the GRANT for this server and account.
	fault := server.AsFault(conn.Do(ctx, inspect.ReadBinlog, func(*sql.Conn) error { return err }))
	if ctx.Err() != nil {
		return
	}
	delay := excerptRetryDelay
	if fault.Denied {
		delay = deniedDelay
	}
	var before *server.Fault
	s.topology.track(func(*lag.Tracker) {
		before = s.dating.fault
		s.dating.fault, s.dating.retryAt = fault, time.Now().Add(delay)
	})
	if before == nil || before.Detail() != fault.Detail() {
		// The grant is optional, so this is no warning.
		s.log.Info().Str("reason", fault.Detail()).Msg("cannot date what a replica lacks by this server's binlog")
	}
}

// problem says why a replica's lag is unknown, if the server's binlog would tell. It needs the topology's mutex.
func (d *dating) problem() (status.Problem, bool) {
	if d.fault == nil || !d.needs.Undated {
		return status.Problem{}, false
	}
	return status.Problem{
		Kind: status.BinlogUnreadable,
		What: "its binlog would tell how far a replica is behind, but truelag " + d.fault.What(),
		Fix:  d.fault.Fix,
	}, true
}

func (s *sampler) readCommitTimes(ctx context.Context, c *server.Conn) error {
	times, err := c.CommitTimes(ctx)
	return s.keep(err, func(t *lag.Tracker) { t.ObserveCommitTimes(s.Name, times, time.Now()) })
}
