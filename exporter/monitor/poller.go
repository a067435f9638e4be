package monitor

import (
	"context"
	"time"

	"github.com/truelag/truelag/internal/lag"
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

	tick           time.Duration // it asks at multiples of this, unless it is due more often
	wake           chan struct{} // says that due may have become shorter; nil until its goroutine runs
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
	// maxRest is how long a poller sleeps while it is not due, unless it is woken.
	maxRest = 5 * time.Second
)

// open adds a poller. It needs the topology's mutex.
func (s *sampler) open(tick time.Duration, l *poller) {
	l.tick, l.own = tick, s.connections.claim(l.group)
	s.pollers = append(s.pollers, l)
	context.AfterFunc(s.goroutines.ctx, l.own.Interrupt)
	s.wakePoller(l)
}

// wakePollers must follow whatever can make a poller due sooner. It needs the topology's mutex.
func (s *sampler) wakePollers() {
	for _, l := range s.pollers {
		s.wakePoller(l)
	}
}

// wakePoller starts a poller's goroutine when it is first due. On a healthy replica, most never are.
func (s *sampler) wakePoller(l *poller) {
	switch {
	case l.wake != nil:
		signal(l.wake)
	case l.due() > 0:
		l.wake = make(chan struct{}, 1)
		s.goroutines.loop(func(ctx context.Context) { s.step(ctx, l) }, l.rest, l.wake)
	}
}

// rest is the time until the poller's next step. Most pollers of a healthy server have nothing to ask,
// and in a large fleet it would cost much to wake each of them at every tick.
func (l *poller) rest() time.Duration {
	period, tick := l.due(), l.tick
	if period > 0 && period <= tick {
		return untilNext(period)
	}
	idle := maxRest
	if period > 0 {
		idle = min(idle, period-time.Since(l.asked))
	}
	next := untilNext(tick)
	return next + max(0, idle-next).Round(tick)
}

// step asks the poller's question if it is due.
func (s *sampler) step(ctx context.Context, l *poller) {
	conn := s.connections.pick(l)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	// Whether it is due is decided after any wait for the connection: a heartbeat must not be written on old evidence.
	now, period := time.Now(), l.due()
	if now.Sub(conn.used) > idleLife && period == 0 {
		conn.Close()
	}
	early := period > l.tick && now.Sub(l.asked) < period-l.tick/2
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
	if server.IsConnectionLimit(err) && !s.connections.refused.Swap(true) {
		s.topology.track(func(*lag.Tracker) { s.wakePollers() }) // so that they give up their own connections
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
