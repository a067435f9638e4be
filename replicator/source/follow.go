package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/meter"
)

// Sink takes what one connection reads.
type Sink struct {
	Use func(*binlog.Transaction) error
	// Event, if set, takes the raw events. The transactions then come without their rows.
	Event func(raw []byte, end position.File) error
	// Wait, if set, is called when nothing more has arrived yet.
	Wait func() error
	// Torn is called when a connection has ended, and says whether that was inside a transaction
	// of which Use has had a part. Unless it returns an error, reading goes on after the last whole one.
	Torn func(inside bool) error
}

// ErrTorn says that the connection broke inside a transaction too large to hold back.
var ErrTorn = errors.New("the connection was lost inside a large transaction")

// Follow implements Feed.
func (s *Source) Follow(ctx context.Context, from checkpoint.Place, use func(*binlog.Transaction) error) error {
	return s.Fetch(ctx, from, Sink{Use: use, Torn: func(inside bool) error {
		if inside {
			return &Error{Server: s.Status().Name, Cause: ErrTorn}
		}
		return nil
	}})
}

// Fetch reads from a place onwards. It reconnects by itself, to a new source too, until ctx ends, the sink fails or a Stop.
func (s *Source) Fetch(ctx context.Context, from checkpoint.Place, sink Sink) (err error) {
	s.mu.Lock()
	s.received, s.status.Received.File, s.status.Thread = checkpoint.NewTracker(from), from.File, lag.Thread{State: lag.ThreadConnecting}
	s.mu.Unlock()
	defer func() { s.update(func(st *Status) { st.Thread = threadAfter(err) }) }()

	f := fetcher{Source: s, sink: sink, pause: fault.NewBackOff()}
	for {
		err := f.connection(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if f.sinkErr != nil {
			return f.sinkErr
		}
		if err := errors.Join(f.verdict(err), sink.Torn(f.inside)); err != nil {
			return err
		}
		f.inside = false
		if err := f.wait(ctx, err); err != nil {
			return err
		}
	}
}

func threadAfter(err error) lag.Thread {
	if fault.AsStop(err) == nil {
		return lag.Thread{State: lag.ThreadConnecting}
	}
	return lag.Thread{State: lag.ThreadStopped, Errno: server.Errno(err), Error: server.Mask(err)}
}

type fetcher struct {
	*Source
	sink    Sink
	pause   *backoff.ExponentialBackOff
	inside  bool
	sinkErr error
	// behindSince is when the source was first found to lack what the pipeline has.
	behindSince time.Time
}

// errBehind may pass: a source sends a transaction before it counts it, and a promoted replica may still be applying.
var errBehind = errors.New("the source lacks transactions that the pipeline already has")

const behindGrace = 5 * time.Second

// verdict returns err if trying again is of no use.
func (f *fetcher) verdict(err error) error {
	switch {
	case !errors.Is(err, errBehind):
		f.behindSince = time.Time{}
	case f.behindSince.IsZero():
		f.behindSince = time.Now()
	case time.Since(f.behindSince) > behindGrace:
		return &fault.Stop{Cause: err, Fix: "resume when it has them; if they were lost in a failover or a reset, " + Reload}
	}
	if fault.AsStop(err) != nil {
		return err
	}
	return nil
}

func (f *fetcher) wait(ctx context.Context, err error) error {
	thread := lag.Thread{State: lag.ThreadConnecting, Errno: server.Errno(err), Error: server.Mask(err)}
	if f.Status().Thread != thread {
		f.Log.Warn().Str("error", thread.Error).Msg("cannot read the binlog; trying again")
	}
	f.update(func(st *Status) { st.Thread = thread })
	f.Meter.Retried(meter.SourceError)
	return fault.Sleep(ctx, f.pause.NextBackOff())
}

var errMoved = errors.New("another server has become the source")

// connection reads over one connection, and returns why that ended.
func (f *fetcher) connection(ctx context.Context) (err error) {
	db, options, err := f.DB()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer func() {
		if errors.Is(context.Cause(ctx), errMoved) {
			err = errMoved
		}
		cancel(nil)
		helpers.Wait()
		err = Named(options, err)
	}()
	helpers.Go(func() { f.watchTopology(ctx, options, cancel) })

	f.mu.Lock()
	from := f.received.Place()
	f.mu.Unlock()
	facts, err := f.admit(ctx, db, options, from)
	if err != nil {
		return err
	}
	helpers.Go(func() { f.poll(ctx, db, facts.Info) })
	stream, err := binlog.Dial(ctx, options, binlog.Request{From: from.Position, ByGTID: from.ByGTID, ServerID: f.ServerID(), Follow: true})
	if err == nil {
		defer stream.Close()
		err = f.read(stream)
	}
	return explain(ctx, err, db, facts.Info, from)
}

func (f *fetcher) watchTopology(ctx context.Context, reading server.Options, cancel context.CancelCauseFunc) {
	for fault.Sleep(ctx, 200*time.Millisecond) == nil {
		if options, known := f.Topology.Source(); known && options != reading {
			cancel(errMoved)
		}
	}
}

// admit checks that the server can be the source from a place on, and notes who it is.
func (s *Source) admit(ctx context.Context, db *sql.DB, options server.Options, from checkpoint.Place) (Facts, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	facts, err := s.Examine(ctx, db)
	if err == nil {
		err = facts.continues(from)
	}
	// MySQL would send what it has and say nothing of the rest. MariaDB refuses.
	if err == nil && from.ByGTID && facts.Flavor == server.MySQL {
		err = checkBehind(ctx, db, facts.Info, from)
	}
	if err != nil {
		return facts, err
	}
	diff, err := clockDiff(ctx, db)
	if err == nil {
		seconds := lag.Some(lag.InSeconds(diff))
		s.update(func(st *Status) {
			st.Identity, st.Name, st.ClockDiff, st.ClockDiffAtConnect = facts.Identity, options.Name, seconds, seconds
		})
	}
	return facts, err
}

// Examine returns a server's Facts, or a Stop if it cannot be this pipeline's source.
func (s *Source) Examine(ctx context.Context, db *sql.DB) (Facts, error) {
	facts, err := Inspect(ctx, db)
	if server.Errno(err) == fault.LoginDenied {
		return facts, fmt.Errorf("%w; check the user and the password", err)
	}
	if err != nil {
		return facts, err
	}
	var isTarget bool
	if err := db.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", s.TargetMark).Scan(&isTarget); err != nil {
		return facts, err
	}
	if isTarget {
		return facts, fault.Stopf("give the pipeline another target or source", "the target is its own source")
	}
	return facts, facts.Suitable()
}

func checkBehind(ctx context.Context, db *sql.DB, info server.Info, from checkpoint.Place) error {
	logged, err := GTIDs(ctx, db, info)
	if missing := from.GTIDs.Minus(logged); err == nil && !missing.IsEmpty() {
		return fmt.Errorf("%w: %.300s", errBehind, missing)
	}
	return err
}

// poll keeps the clock difference and the end of the binlog up to date.
func (f *fetcher) poll(ctx context.Context, db *sql.DB, info server.Info) {
	defer f.update(func(st *Status) { st.ClockDiff, st.LastFile = lag.Maybe[lag.Seconds]{}, position.File{} })
	for err := error(nil); err == nil; err = fault.Sleep(ctx, time.Second) {
		last, _ := LastFile(ctx, db, info) // unknown without the grant
		diff, err := clockDiff(ctx, db)
		f.update(func(st *Status) {
			st.LastFile, st.ClockDiff = last, lag.Maybe[lag.Seconds]{Value: lag.InSeconds(diff), Known: err == nil}
		})
	}
}

func (f *fetcher) read(stream *binlog.Stream) error {
	reader := stream.Reader(stream)
	defer reader.Close()
	if f.sink.Event != nil {
		reader.Skim = true
		reader.OnEvent = func(raw []byte, end position.File) error { return f.noteSink(f.sink.Event(raw, end)) }
	}
	var awaited time.Time // since when the rest of the transaction in hand has been waited for
	stream.OnWait = func() error {
		if reader.Inside() && awaited.IsZero() {
			awaited = time.Now()
		}
		f.arrived(reader.Position(), nil)
		if f.sink.Wait == nil {
			return nil
		}
		return f.noteSink(f.sink.Wait())
	}
	for connected := time.Now(); ; {
		t, err := reader.Next()
		if err != nil {
			if time.Since(connected) > time.Second {
				f.pause.Reset()
			}
			return err
		}
		f.count(t, awaited)
		awaited = time.Time{}
		f.arrived(t.End, t) // first, as received must never trail applied
		f.inside = t.Outcome == binlog.Continues
		if err := f.noteSink(f.sink.Use(t)); err != nil {
			return err
		}
	}
}

// count takes a transaction that arrived in one piece to have taken no time: reading the clock would cost a tenth of it.
func (f *fetcher) count(t *binlog.Transaction, awaited time.Time) {
	f.Meter.Events.Add(uint64(t.Events))
	if !awaited.IsZero() {
		f.Meter.Read.Since(awaited)
	} else if t.Outcome != binlog.Idle {
		f.Meter.Read.Observe(0)
	}
}

// arrived notes how far the events reach, and any transaction that ends there.
func (f *fetcher) arrived(end position.File, t *binlog.Transaction) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t != nil {
		f.received.Pass(t)
	}
	if end.Name != "" {
		f.status.Received.File = end
		if f.status.Thread.State != lag.ThreadRunning {
			f.status.Thread = lag.Thread{State: lag.ThreadRunning}
		}
	}
}

// noteSink keeps an error of the sink's from being taken for the source's.
func (f *fetcher) noteSink(err error) error {
	f.sinkErr = err
	return err
}

// ExplainDenial adds the grant to an error in reading the binlog, if that is what it lacks.
func ExplainDenial(err error, info server.Info) error {
	if errno := server.Errno(err); errno == fault.NeedsPrivilege || errno == fault.LoginDenied {
		return fmt.Errorf("cannot read the binlog: %w; run: GRANT REPLICATION SLAVE ON *.* TO %s", err, info.Account)
	}
	return err
}

// explain adds the way out to an error in reading the binlog.
func explain(ctx context.Context, err error, db *sql.DB, info server.Info, from checkpoint.Place) error {
	switch errno := server.Errno(err); {
	case errors.Is(err, binlog.ErrCorrupt), errors.Is(err, binlog.ErrMidTransaction):
		return &fault.Stop{Cause: err, Fix: "check the file with mysqlbinlog, and resume if it is sound; if not, " + Reload}
	case errno != fault.CannotSend:
		return ExplainDenial(err, info)
	case strings.Contains(err.Error(), "same server"):
		return fmt.Errorf("%w; give this pipeline a server_id of its own", err)
	}
	if from.ByGTID {
		if behind := checkBehind(ctx, db, info, from); behind != nil {
			return behind
		}
	}
	return fault.Stopf("read from a server that still has it; or "+Reload,
		"the binlog after %.300s has been purged, or cannot be read: %w", from, err)
}

// Try returns the error, if any, that Follow would meet at once.
func (s *Source) Try(ctx context.Context, from checkpoint.Place) error {
	db, options, err := s.DB()
	if err != nil {
		return err
	}
	facts, err := s.admit(ctx, db, options, from)
	if err != nil {
		return err
	}
	// A server may send the first few events before it finds that the rest are gone.
	marks := 0
	err = s.Scan(ctx, from, func(t *binlog.Transaction) error {
		if marks++; t.Outcome != binlog.Idle || marks > 10 {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return nil
	}
	return explain(ctx, err, db, facts.Info, from)
}

// Scan implements Feed.
func (s *Source) Scan(ctx context.Context, from checkpoint.Place, use func(*binlog.Transaction) error) error {
	_, options, err := s.DB()
	if err != nil {
		return err
	}
	stream, err := binlog.Dial(ctx, options, binlog.Request{From: from.Position, ByGTID: from.ByGTID})
	if err != nil {
		return Named(options, err)
	}
	defer stream.Close()
	reader := stream.Reader(stream)
	defer reader.Close()
	for reader.Skim = true; ; {
		t, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return Named(options, err)
		}
		if err := use(t); err != nil {
			return err
		}
	}
}
