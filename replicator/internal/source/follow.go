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
	// Torn is called when a connection has ended, and says whether that was inside a transaction
	// of which Use has had a part. Unless it returns an error, reading goes on after the last whole one.
	Torn func(inside bool) error
}

// ErrTorn says that the connection broke inside a transaction too large to hold back.
var ErrTorn = errors.New("the connection was lost inside a large transaction")

// Follow implements Feed.
func (s *Source) Follow(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error {
	return s.Fetch(ctx, from, Sink{Use: use, Torn: func(inside bool) error {
		if inside {
			return &Error{Server: s.Status().Name, Cause: ErrTorn}
		}
		return nil
	}})
}

// Fetch reads from a place onwards. It reconnects by itself, to a new source too, until ctx ends, the sink fails or a Stop.
func (s *Source) Fetch(ctx context.Context, from checkpoint.ResumePosition, sink Sink) (err error) {
	s.mu.Lock()
	s.received, s.status.Received.File, s.status.Thread = checkpoint.NewTracker(from), from.File, reading.Thread{State: reading.ThreadConnecting}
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

func threadAfter(err error) reading.Thread {
	if fault.AsStop(err) == nil {
		return reading.Thread{State: reading.ThreadConnecting}
	}
	return reading.Thread{State: reading.ThreadStopped, Errno: server.Errno(err), Error: server.Mask(err)}
}

type fetcher struct {
	*Source
	sink    Sink
	pause   *backoff.ExponentialBackOff
	inside  bool
	sinkErr error
	// behindSince is when the source was first found to lack what the pipeline has.
	behindSince time.Time
	// streamed is how far the present connection has read. Source.mu guards it.
	streamed position.File
}

const behindGrace = 5 * time.Second

// verdict returns err if trying again is of no use.
func (f *fetcher) verdict(err error) error {
	switch {
	case !errors.Is(err, errBehind):
		f.behindSince = time.Time{}
	case f.behindSince.IsZero():
		f.behindSince = time.Now()
	case time.Since(f.behindSince) > behindGrace:
		return fault.NewStop(err, "resume when it has them; if they were lost in a failover or a reset, "+checkpoint.StartOver)
	}
	if fault.AsStop(err) != nil {
		return err
	}
	return nil
}

func (f *fetcher) wait(ctx context.Context, err error) error {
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

// connection reads over one connection, and returns why that ended.
func (f *fetcher) connection(ctx context.Context) (err error) {
	db, options, err := f.DB()
	if err != nil {
		return err
	}
	dropIdle(db)
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer func() {
		if cause := context.Cause(ctx); errors.Is(cause, ErrMoved) || errors.Is(cause, errShrunk) {
			err = cause
		}
		cancel(nil)
		helpers.Wait()
		err = Named(options, err)
	}()
	helpers.Go(func() { f.watchTopology(ctx, options, cancel) })

	from := f.place()
	p, err := f.admit(ctx, db, options, from)
	if err != nil {
		return err
	}
	f.update(func(*Status) { f.streamed = position.File{} })
	helpers.Go(func() { f.poll(ctx, p, cancel) })
	stream, err := remote.Dial(ctx, options, remote.Request{From: from.Position, ByGTID: from.ByGTID, ServerID: f.ServerID(), Follow: true})
	if err == nil {
		defer stream.Close()
		err = f.read(ctx, p, stream)
	}
	return explain(ctx, err, db, p.Info, f.place())
}

// place is after the last whole transaction that has arrived.
func (f *fetcher) place() checkpoint.ResumePosition {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.received.Place()
}

func (f *fetcher) watchTopology(ctx context.Context, reading server.Options, cancel context.CancelCauseFunc) {
	for fault.Sleep(ctx, 200*time.Millisecond) == nil {
		if options, known := f.Topology.Source(); known && options != reading {
			cancel(ErrMoved)
		}
	}
}

// poll keeps the clock difference and the end of the binlog up to date.
// It ends a connection that is past that end: after a reset, MariaDB leaves a reader waiting on the deleted file.
func (f *fetcher) poll(ctx context.Context, p peer, cancel context.CancelCauseFunc) {
	defer f.update(func(st *Status) { st.ClockDiff, st.LastFile = reading.Maybe[reading.Seconds]{}, position.File{} })
	for err := error(nil); err == nil; err = fault.Sleep(ctx, time.Second) {
		var streamed position.File
		f.update(func(*Status) { streamed = f.streamed })
		last, _ := LastFile(ctx, p.db, p.Info) // unknown without the grant
		if !last.IsZero() && binlog.CheckOffsets(last) == nil && last.Compare(streamed) < 0 {
			cancel(errShrunk)
		}
		diff, err := clockDiff(ctx, p.db)
		f.update(func(st *Status) {
			st.LastFile, st.ClockDiff = last, reading.Maybe[reading.Seconds]{Value: reading.InSeconds(diff), Known: err == nil}
		})
	}
}

func (f *fetcher) read(ctx context.Context, p peer, stream *remote.Stream) error {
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
	for connected, file := time.Now(), ""; ; {
		t, err := reader.Next()
		if err == nil && t.End.Name != file {
			// A server opens the next file by its name, which a reset gives to another history.
			if file != "" {
				err = p.proveHistory(ctx, f.place())
			}
			file = t.End.Name
		}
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
		f.status.Received.File, f.streamed = end, end
		if f.status.Thread.State != reading.ThreadRunning {
			f.status.Thread = reading.Thread{State: reading.ThreadRunning}
		}
	}
}

// noteSink keeps an error of the sink's from being taken for the source's.
func (f *fetcher) noteSink(err error) error {
	f.sinkErr = err
	return err
}
