package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// Sink takes what one connection reads.
type Sink struct {
	Use func(*binlog.Transaction) error
	// Event, if set, takes the raw events. The transactions then come without their rows.
	Event func(raw []byte, end position.File) error
	// Wait, if set, is called when nothing more has arrived yet.
	Wait func() error
	// Disconnected is called when a connection has ended, and says whether that was inside a transaction
	// of which Use has had a part. Unless it returns an error, reading goes on after the last whole one.
	Disconnected func(inside bool) error
}

// ErrLostInTransaction says that the connection broke inside a transaction too large to hold back.
var ErrLostInTransaction = errors.New("the connection was lost inside a large transaction")

// Follow implements Feed.
func (s *Source) Follow(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error {
	return s.Fetch(ctx, from, Sink{Use: use, Disconnected: func(inside bool) error {
		if inside {
			return &Error{Server: s.Status().Name, Cause: ErrLostInTransaction}
		}
		return nil
	}})
}

// Fetch reads from a position onwards. It reconnects by itself, to a new source too, until ctx ends, the sink fails or a Stop.
func (s *Source) Fetch(ctx context.Context, from checkpoint.ResumePosition, sink Sink) (err error) {
	s.mu.Lock()
	s.received = checkpoint.NewTracker(from)
	s.status.Received.File = from.File
	s.status.Thread = reading.Thread{State: reading.ThreadConnecting}
	s.mu.Unlock()
	defer func() { s.update(func(st *Status) { st.Thread = threadAfter(err) }) }()

	f := fetcher{Source: s, sink: sink, pause: fault.NewBackOff()}
	for {
		err := f.readConnection(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if f.sinkErr != nil {
			return f.sinkErr
		}
		if err := errors.Join(f.permanentError(err), sink.Disconnected(f.inside)); err != nil {
			return err
		}
		f.inside = false
		if err := f.backOff(ctx, err); err != nil {
			return err
		}
	}
}

// threadAfter returns the receiver's state once Fetch has ended with err.
func threadAfter(err error) reading.Thread {
	if fault.AsStop(err) == nil {
		return reading.Thread{State: reading.ThreadConnecting}
	}
	return reading.Thread{State: reading.ThreadStopped, Errno: server.Errno(err), Error: server.Mask(err)}
}

// fetcher is the state of one call of Fetch, which can span many connections.
type fetcher struct {
	*Source
	sink  Sink
	pause *backoff.ExponentialBackOff
	// inside says that the sink has had only a part of a transaction.
	inside  bool
	sinkErr error
	// behindSince is when the source was first found to lack what the pipeline has.
	behindSince time.Time
	// streamed is how far the present connection has read. Source.mu guards it.
	streamed position.File
}

// behindGrace is how long a source may lack transactions that the pipeline has, before the pipeline stops.
const behindGrace = 5 * time.Second

// permanentError returns a Stop if trying again after err is of no use, and otherwise nil.
func (f *fetcher) permanentError(err error) error {
	lack, isLacking := errors.AsType[*LackError](err)
	switch {
	case !isLacking:
		f.behindSince = time.Time{}
	case f.behindSince.IsZero():
		f.behindSince = time.Now()
	case time.Since(f.behindSince) > behindGrace:
		return fault.NewStop(err, lack.Fix)
	}
	if fault.AsStop(err) != nil {
		return err
	}
	return nil
}

// backOff shows why a connection has ended, and waits before the next.
func (f *fetcher) backOff(ctx context.Context, err error) error {
	thread := reading.Thread{State: reading.ThreadConnecting, Errno: server.Errno(err), Error: server.Mask(err)}
	if f.Status().Thread != thread {
		f.Log.Warn().Str("error", thread.Error).Msg("cannot read the binlog; trying again")
	}
	f.update(func(st *Status) { st.Thread = thread })
	f.Meter.Retried(meter.SourceError)
	return fault.Sleep(ctx, f.pause.NextBackOff())
}

// ErrMoved says that the source is not the server that it was.
var ErrMoved = errors.New("another server has become the source")

var errShrunk = errors.New("its binlog ends before what has been read from it")

// readConnection reads over one connection, and returns why that ended.
func (f *fetcher) readConnection(ctx context.Context) (err error) {
	db, options, err := f.DB()
	if err != nil {
		return err
	}
	dropIdle(db)
	ctx, cancel := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	defer func() {
		cause := context.Cause(ctx)
		if errors.Is(cause, ErrMoved) || errors.Is(cause, errShrunk) {
			err = cause
		}
		cancel(nil)
		watchers.Wait()
		err = Named(options, err)
	}()
	watchers.Go(func() { f.watchTopology(ctx, options, cancel) })

	from := f.position()
	p, err := f.validate(ctx, db, options, from)
	if err != nil {
		return err
	}
	f.update(func(*Status) { f.streamed = position.File{} })
	watchers.Go(func() { f.poll(ctx, p, cancel) })
	watchers.Go(func() { f.watchReplicas(ctx, p) })
	stream, err := remote.Dial(ctx, options, remote.Request{From: from.Position, ByGTID: from.ByGTID, ServerID: f.ServerID(), Follow: true})
	if err == nil {
		defer stream.Close()
		err = f.read(ctx, p, stream)
	}
	return explain(ctx, err, db, p.Info, f.position())
}

// position returns the position after the last whole transaction that has arrived.
func (f *fetcher) position() checkpoint.ResumePosition {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.received.Position()
}

// watchTopology ends the connection when the topology names another source.
func (f *fetcher) watchTopology(ctx context.Context, current server.Options, cancel context.CancelCauseFunc) {
	for fault.Sleep(ctx, 200*time.Millisecond) == nil {
		options, ok := f.Topology.Source()
		if ok && options != current {
			cancel(ErrMoved)
		}
	}
}

// poll keeps the clock difference and the end of the binlog up to date.
// It ends a connection that is past that end: after a reset, MariaDB leaves a reader waiting on the deleted file.
func (f *fetcher) poll(ctx context.Context, p sourceServer, cancel context.CancelCauseFunc) {
	defer f.update(func(st *Status) {
		st.ClockDiff = reading.Maybe[reading.Seconds]{}
		st.LastFile = position.File{}
	})
	for {
		var streamed position.File
		f.update(func(*Status) { streamed = f.streamed })
		last, _ := LastFile(ctx, p.db, p.Info) // Without the grant, it stays unknown.
		if !last.IsZero() && binlog.CheckOffsets(last) == nil && last.Compare(streamed) < 0 {
			cancel(errShrunk)
		}
		diff, err := clockDiff(ctx, p.db)
		f.update(func(st *Status) {
			st.LastFile = last
			st.ClockDiff = reading.Maybe[reading.Seconds]{Value: reading.InSeconds(diff), Known: err == nil}
		})
		if fault.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

func (f *fetcher) read(ctx context.Context, p sourceServer, stream *remote.Stream) error {
	reader := stream.Reader(stream)
	defer reader.Close()
	if f.sink.Event != nil {
		reader.SkipRows = true
		reader.OnEvent = func(raw []byte, end position.File) error { return f.noteSink(f.sink.Event(raw, end)) }
	}
	// waitingSince is when the reader first had to wait for the rest of the present transaction.
	var waitingSince time.Time
	stream.OnWait = func() error {
		if reader.InTransaction() && waitingSince.IsZero() {
			waitingSince = time.Now()
		}
		f.noteReceived(reader.Position(), nil)
		if f.sink.Wait == nil {
			return nil
		}
		return f.noteSink(f.sink.Wait())
	}
	connected := time.Now()
	file := ""
	for {
		t, err := reader.Next()
		if err == nil && t.End.Name != file {
			// A server opens the next file by its name, which a reset gives to another history.
			if file != "" {
				err = p.proveHistory(ctx, f.position())
			}
			file = t.End.Name
		}
		if err != nil {
			if time.Since(connected) > time.Second {
				f.pause.Reset()
			}
			return err
		}
		f.count(t, waitingSince)
		waitingSince = time.Time{}
		f.noteReceived(t.End, t) // This comes first, so that the received position never trails the applied one.
		f.inside = t.Outcome == binlog.Continues
		if err := f.noteSink(f.sink.Use(t)); err != nil {
			return err
		}
	}
}

// count records a transaction in the meter. One that arrived in one piece counts as taking no time,
// because reading the clock would add a tenth to its cost.
func (f *fetcher) count(t *binlog.Transaction, waitingSince time.Time) {
	f.Meter.Events.Add(uint64(t.Events))
	if !waitingSince.IsZero() {
		f.Meter.Read.Since(waitingSince)
	} else if t.Outcome != binlog.Idle {
		f.Meter.Read.Observe(0)
	}
}

// noteReceived records how far the events reach, and any transaction that ends there.
func (f *fetcher) noteReceived(end position.File, t *binlog.Transaction) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t != nil {
		f.received.Pass(t)
	}
	if end.Name != "" {
		f.status.Received.File = end
		f.streamed = end
		if f.status.Thread.State != reading.ThreadRunning {
			f.status.Thread = reading.Thread{State: reading.ThreadRunning}
		}
	}
}

// noteSink records an error from the sink, so that it is not retried as an error of the source.
func (f *fetcher) noteSink(err error) error {
	f.sinkErr = err
	return err
}
