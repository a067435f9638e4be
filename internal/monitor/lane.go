package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/truelag/truelag/internal/server"
)

// lane is one kind of question, on a connection of its own, so that one that can block delays no other.
type lane struct {
	name string
	conn *server.Conn
	// due says how often to ask now; 0 is not at all.
	due func() time.Duration
	ask func(context.Context, *server.Conn) error
	// failed, if set, is told of each failure to connect or to ask.
	failed func(*server.Fault)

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

// open runs a lane, looking at least once a tick whether it is due.
func (s *sampler) open(tick time.Duration, l *lane) {
	if l.conn == nil {
		l.conn = server.NewConn(s.Options)
	}
	s.conns = append(s.conns, l.conn)
	context.AfterFunc(s.crew.ctx, l.conn.Interrupt)
	s.crew.loop(func(ctx context.Context) time.Duration {
		now, period := time.Now(), l.due()
		switch {
		case period == 0 && now.Sub(l.asked) > idleLife:
			l.conn.Close()
		case period == 0, now.Before(l.retryAt), period > tick && now.Sub(l.asked) < period-tick/2:
		default:
			l.asked = now
			if err := l.run(ctx); ctx.Err() == nil {
				s.report(l, err)
			}
		}
		return min(cmp.Or(period, tick), tick)
	})
}

func (l *lane) run(ctx context.Context) error {
	if err := l.conn.Connect(ctx); err != nil {
		return err
	}
	// Given a context that can end, database/sql and the driver each wake a goroutine for every query, which costs more
	// than the query. Interrupt ends it instead.
	return l.ask(context.WithoutCancel(ctx), l.conn)
}

// report logs each distinct failure once, and spaces the retries.
func (s *sampler) report(l *lane, err error) {
	if err == nil {
		if l.failure != "" {
			s.log.Info().Str("lane", l.name).Msg("answers again")
		}
		l.failures, l.failure = 0, ""
		return
	}
	fault := server.AsFault(err)
	if l.asked = (time.Time{}); l.failed != nil {
		l.failed(fault)
	}
	switch l.failures++; {
	case fault.Denied:
		l.retryAt = time.Now().Add(deniedDelay)
	case l.failures > 1:
		l.retryAt = time.Now().Add(retryDelay)
	}
	if l.failure != fault.Detail() {
		l.failure = fault.Detail()
		s.log.Warn().Str("lane", l.name).Msg(fault.Error())
	}
}
