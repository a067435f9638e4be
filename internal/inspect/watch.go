package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/snapshot"
)

const (
	window     = time.Minute
	retryAfter = 5 * time.Second

	// A transaction is big from any one of these.
	bigRows     = 10_000
	bigBytes    = 8 << 20
	bigDuration = leastLong

	keptBig     = 100
	keptKeyless = 20
)

// Watch inspects a server's binlog from now until ctx ends, and publishes what it finds every second.
func Watch(ctx context.Context, source server.Options, publish func(snapshot.Inspection)) {
	conn := server.NewConn(source)
	defer conn.Close()
	w := watch{keyless: map[string]snapshot.Keyless{}}
	for {
		w.restart(ServerCatalog(ctx, conn), time.Now())
		tail := Tail{Source: source, Follow: true, Each: w.inspector.Add, Period: time.Second, Tick: func() {
			publish(w.describe(source.Name, time.Now()))
		}}
		err := tail.Run(ctx)
		if err == nil {
			return
		}
		publish(snapshot.Inspection{Server: source.Name, Error: server.AsFault(err).Detail(), Big: w.big, Keyless: w.sortedKeyless()})
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryAfter):
		}
	}
}

// watch cuts a live log into windows, and remembers what must outlast them.
type watch struct {
	inspector *Inspector
	opened    time.Time // when the present window did
	previous  snapshot.Workload

	mostRows, mostBytes [2]uint64         // in the present window and the previous one
	searched            map[string]uint64 // rows of each keyless table that this window has already accounted for

	big     []snapshot.Transaction // published, so only ever replaced
	keyless map[string]snapshot.Keyless
}

func (w *watch) restart(catalog Catalog, now time.Time) {
	*w = watch{inspector: New(catalog), opened: now, searched: map[string]uint64{}, big: w.big, keyless: w.keyless}
	w.inspector.ended = w.ended
}

func (w *watch) ended(size snapshot.Transaction, describe func() snapshot.Transaction) {
	w.mostRows[0], w.mostBytes[0] = max(w.mostRows[0], size.Rows), max(w.mostBytes[0], size.Bytes)
	if size.Rows >= bigRows || size.Bytes >= bigBytes || size.Duration >= bigDuration {
		t := describe()
		t.At = time.Now() // episodes are on this clock, which the server's may not agree with
		w.big = append(slices.Clone(w.big[max(0, len(w.big)-keptBig+1):]), t)
	}
}

func (w *watch) describe(name string, now time.Time) snapshot.Inspection {
	report := w.inspector.Report()
	w.noteKeyless(report.Tables, now)
	shown := report.Workload
	// A window that has only just opened says less than the last one.
	if now.Sub(w.opened) < window/3 && w.previous.Transactions > shown.Transactions {
		shown = w.previous
	}
	i := snapshot.Inspection{
		Server: name, Workload: lag.Some(shown), Big: w.big, Keyless: w.sortedKeyless(),
		MostRows: slices.Max(w.mostRows[:]), MostBytes: slices.Max(w.mostBytes[:]),
	}
	if now.Sub(w.opened) >= window {
		w.turn(now)
	}
	return i
}

func (w *watch) turn(now time.Time) {
	if report, ok := w.inspector.Cut(); ok {
		w.opened, w.previous = now, report.Workload
		w.mostRows, w.mostBytes = [2]uint64{0, w.mostRows[0]}, [2]uint64{0, w.mostBytes[0]}
		clear(w.searched)
	}
}

func (w *watch) noteKeyless(tables []TableLoad, now time.Time) {
	for _, t := range tables {
		if more := t.Searched() - w.searched[t.Name]; more > 0 {
			w.keyless[t.Name] = snapshot.Keyless{Table: t.Name, Rows: w.keyless[t.Name].Rows + more, Last: now}
			w.searched[t.Name] += more
		}
	}
	for _, old := range w.sortedKeyless()[min(len(w.keyless), keptKeyless):] {
		delete(w.keyless, old.Table)
	}
}

// sortedKeyless lists the most recently changed first.
func (w *watch) sortedKeyless() []snapshot.Keyless {
	return slices.SortedFunc(maps.Values(w.keyless), func(a, b snapshot.Keyless) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Table, b.Table))
	})
}
