package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/truelag/truelag/internal/server"
)

// poller is one kind of question. It has a connection of its own, so that one that can block delays no other,
// unless the account may not have that many.
type poller struct {
	name string
	// group says with which pollers it shares a connection, when it has to.
	group pollerGroup
	// due says how often to ask now; 0 is not at all.
	due func() time.Duration
	ask func(context.Context, *server.Conn) error
	// failed, if set, is told of each failure to connect or to ask.
	failed func(*server.Fault)
	// quickened, if set, says that due has become shorter.
	quickened <-chan struct{}

	own            *connection
	asked, retryAt time.Time
	failures       int
	failure        string // as last logged
}

const (
	retryDelay = time.Second
	// deniedDelay keeps a missing grant from filling the server's logs.
	deniedDelay = 30 * time.Second
	// idleLife frees a connection that is not needed, well before any wait_timeout would break it.
	idleLife = 20 * time.Second
)

// open runs a poller, looking at least once a tick whether it is due.
func (s *sampler) open(tick time.Duration, l *poller) {
	l.own = s.connections.claim(l.group)
	context.AfterFunc(s.goroutines.ctx, l.own.Interrupt)
	step := func(ctx context.Context) { s.step(ctx, l, tick) }
	period := func() time.Duration { return min(cmp.Or(l.due(), tick), tick) }
	s.goroutines.loop(step, period, l.quickened)
}

// step asks the poller's question if it is due.
func (s *sampler) step(ctx context.Context, l *poller, tick time.Duration) {
	conn := s.connections.pick(l)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	// Whether it is due is decided after any wait for the connection: a heartbeat must not be written on old evidence.
	now, period := time.Now(), l.due()
	if now.Sub(conn.used) > idleLife && period == 0 {
		conn.Close()
	}
	early := period > tick && now.Sub(l.asked) < period-tick/2
	switch {
	case period == 0:
		s.pollerFaults.Delete(l.name)
	case early, now.Before(l.retryAt), ctx.Err() != nil:
	default:
		l.asked, conn.used = now, now
		err := l.run(ctx, conn.Conn)
		if ctx.Err() == nil {
			s.report(l, err)
		}
	}
}

func (l *poller) run(ctx context.Context, conn *server.Conn) error {
	if err := conn.Connect(ctx); err != nil {
		return err
	}
	// Given a context that can end, database/sql and the driver each wake a goroutine for every query, which costs more
	// than the query. Interrupt ends it instead.
	return l.ask(context.WithoutCancel(ctx), conn)
}

// report logs each distinct failure once, and spaces the retries.
func (s *sampler) report(l *poller, err error) {
	if err == nil {
		if l.failure != "" {
			s.log.Info().Str("poller", l.name).Msg("answers again")
			s.pollerFaults.Delete(l.name)
		}
		l.failures, l.failure = 0, ""
		return
	}
	fault := server.AsFault(err)
	l.asked = time.Time{}
	l.failures++
	if l.failed != nil {
		l.failed(fault)
	}
	if server.IsConnectionLimit(err) {
		s.connections.refused.Store(true)
	}
	switch {
	case fault.Denied:
		l.retryAt = time.Now().Add(deniedDelay)
	case l.failures > 1:
		l.retryAt = time.Now().Add(retryDelay)
	}
	// A single failure may be no more than a connection that the server has closed.
	if l.failed == nil && (fault.Denied || l.failures > 1) {
		s.pollerFaults.Store(l.name, fault)
	}
	if l.failure != fault.Detail() {
		l.failure = fault.Detail()
		s.log.Warn().Str("poller", l.name).Msg(fault.Error())
	}
}
