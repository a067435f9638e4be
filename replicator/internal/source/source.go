// Package source is a pipeline's first stage. It reads transactions from whichever server is the source at the time,
// and reconnects by itself, also after a failover.
//
// Before it reads from a server, it proves that the server's history is the one that the checkpoint is in.
// It also answers the questions that `wait`, `check` and the DDL stage have about the source's binlog.
package source

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// Topology says which server to read from.
type Topology interface {
	// Source returns that server, or false while it is unknown. The answer changes at a failover.
	Source() (server.Options, bool)
	// ServerIDs returns the server_id of each listed server.
	ServerIDs() []uint32
}

// Feed is where a pipeline's transactions come from: a Source, or a relay log in front of one.
type Feed interface {
	// Follow passes on all that comes after a position, until ctx ends or an error that it cannot get past.
	// It may end inside a transaction.
	Follow(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error
	// Scan is like Follow, but leaves out the rows, and returns nil at the present end. It may run beside Follow.
	Scan(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error
}

// Source is a pipeline's link to its source. Set the exported fields before any use.
type Source struct {
	Topology Topology
	// ServerID returns the server_id to read the binlog under.
	ServerID func() uint32
	// TargetMark is a user lock that is held on the pipeline's target and nowhere else.
	TargetMark string
	// Check, if set, may refuse a server at each connection.
	Check func(context.Context, server.Querier, server.Info) error
	Meter *meter.Meter
	Log   zerolog.Logger

	replicas seenReplicas

	poolMu  sync.Mutex
	pool    *sql.DB
	options server.Options // what the pool was opened with

	// mu guards the fields below it.
	mu       sync.Mutex
	status   Status
	received *checkpoint.Tracker
	mark     string
}

// Mark returns the loop.Mark of the server that was last read from, or "".
func (s *Source) Mark() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mark
}

// Status describes the receiving half of a pipeline, as replica status describes a receiver thread.
type Status struct {
	Thread   reading.Thread
	Identity reading.Identity
	Name     string
	// Received has every whole transaction's GTID, and the end of the last event.
	Received                      position.Position
	ClockDiff, ClockDiffAtConnect reading.Maybe[reading.Seconds]
	LastFile                      position.File // the end of the source's binlog, a second ago at most; zero if unknown
}

// Status returns the present Status.
func (s *Source) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if s.received != nil {
		status.Received.GTIDs = s.received.Position().GTIDs
	}
	return status
}

func (s *Source) update(change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
}

var errUnknownSource = &Error{Server: "unknown", Cause: errors.New("no listed server is proved to be the origin yet; " +
	"if this lasts, name the server with the pipeline's key `source`, or take a former source out of the config")}

// DB returns a pool for the present source. Its connections take several statements at once.
func (s *Source) DB() (*sql.DB, server.Options, error) {
	s.poolMu.Lock()
	defer s.poolMu.Unlock()
	options, known := s.Topology.Source()
	if !known {
		options = s.options
	}
	switch {
	case s.pool != nil && options == s.options:
		return s.pool, s.options, nil
	case options.Address == "":
		return nil, options, errUnknownSource
	}
	pool, err := openPool(options)
	if err != nil {
		return nil, options, err
	}
	if s.pool != nil {
		s.pool.Close()
	}
	s.pool = pool
	s.options = options
	return pool, options, nil
}

func openPool(options server.Options) (*sql.DB, error) {
	config, err := options.Driver()
	if err != nil {
		return nil, err
	}
	config.Params = server.Session(nil)
	config.InterpolateParams = true
	config.MultiStatements = true
	config.ReadTimeout = time.Hour
	return server.Open(config)
}

// dropIdle closes a pool's idle connections, which may lead to a server that the address has since left.
func dropIdle(db *sql.DB) {
	const usualIdle = 2 // the default of database/sql
	db.SetMaxIdleConns(0)
	db.SetMaxIdleConns(usualIdle)
}

// Connect returns a pool for the present source, and what that server says of itself.
func (s *Source) Connect(ctx context.Context) (server.Querier, server.Info, error) {
	db, options, err := s.DB()
	if err != nil {
		return nil, server.Info{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	info, err := server.Identify(ctx, db)
	return db, info, Named(options, err)
}

// answerTime is how long a source has for a short query.
const answerTime = 10 * time.Second

// Close ends the idle connections.
func (s *Source) Close() {
	s.poolMu.Lock()
	defer s.poolMu.Unlock()
	if s.pool != nil {
		s.pool.Close()
	}
	s.pool = nil
}

// Error is a failure of the source, or of the way to it.
type Error struct {
	Server string
	Cause  error
}

func (e *Error) Error() string { return "source " + e.Server + ": " + e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Named marks err, unless it is nil, as the source's.
func Named(options server.Options, err error) error {
	_, named := errors.AsType[*Error](err)
	if err == nil || named {
		return err
	}
	return &Error{Server: options.Name, Cause: err}
}
