package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

const (
	window     = time.Minute
	retryAfter = 5 * time.Second
	// keyRetry is how soon a new grant shows the keys that were unknown.
	keyRetry = 10 * time.Second

	// A transaction is big from any one of these.
	bigRows     = 10_000
	bigBytes    = 8 << 20
	bigDuration = leastLong

	keptBig     = 100
	keptKeyless = 20
)

// Watch inspects a server's binlog from now until ctx ends, and publishes what it finds every second.
func Watch(ctx context.Context, source server.Options, publish func(status.Inspection)) {
	conn := server.NewConn(source)
	defer conn.Close()
	var w watch
	for {
		w.restart(ServerCatalog(ctx, conn), time.Now())
		tail := Tail{Source: source, Follow: true, Each: w.inspector.Add, Period: time.Second, Tick: func() {
			found := w.describe(source.Name, time.Now())
			if len(found.UnknownKeys) > 0 {
				found.KeyGrant = KeyGrant(conn)
			}
			publish(found)
		}}
		err := tail.Run(ctx)
		if err == nil {
			return
		}
		publish(status.Inspection{Server: source.Name, Error: server.AsFault(err).Detail(), Big: w.big, Keyless: w.keyless.sorted()})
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
	previous  status.Workload
	keysAsked time.Time

	mostRows, mostBytes [2]uint64 // in the present window and the previous one

	big         []status.Transaction // published, so only ever replaced
	keyless     searchedTables
	unknownKeys searchedTables
}

func (w *watch) restart(catalog Catalog, now time.Time) {
	*w = watch{inspector: New(catalog), opened: now, big: w.big, keyless: w.keyless, unknownKeys: w.unknownKeys}
	w.keyless.newWindow()
	w.unknownKeys.newWindow()
	w.inspector.ended = w.ended
}

func (w *watch) ended(size status.Transaction, describe func() status.Transaction) {
	w.mostRows[0], w.mostBytes[0] = max(w.mostRows[0], size.Rows), max(w.mostBytes[0], size.Bytes)
	if size.Rows >= bigRows || size.Bytes >= bigBytes || size.Duration >= bigDuration {
		t := describe()
		t.At = time.Now() // episodes are on this clock, which the server's may not agree with
		w.big = append(slices.Clone(w.big[max(0, len(w.big)-keptBig+1):]), t)
	}
}

func (w *watch) describe(name string, now time.Time) status.Inspection {
	if now.Sub(w.keysAsked) >= keyRetry {
		w.keysAsked = now
		w.inspector.tables.askAgain()
	}
	report := w.inspector.Report()
	w.noteKeyless(report.Tables, now)
	shown := report.Workload
	// A window that has only just opened says less than the last one.
	if now.Sub(w.opened) < window/3 && w.previous.Transactions > shown.Transactions {
		shown = w.previous
	}
	i := status.Inspection{
		Server: name, Workload: reading.Some(shown), Big: w.big, Keyless: w.keyless.sorted(), UnknownKeys: w.unknownKeys.sorted(),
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
		w.keyless.newWindow()
		w.unknownKeys.newWindow()
	}
}

func (w *watch) noteKeyless(tables []TableLoad, now time.Time) {
	for _, t := range tables {
		if t.HasKey.Known {
			w.keyless.note(t.Name, t.Searched(), now)
			delete(w.unknownKeys.latest, t.Name)
		} else if t.Name != otherTables {
			w.unknownKeys.note(t.Name, t.Updates+t.Deletes, now)
		}
	}
	w.keyless.trim()
	w.unknownKeys.trim()
}

// searchedTables remembers the latest tables in which a replica must, or may have to, search for rows.
type searchedTables struct {
	latest  map[string]status.Keyless
	counted map[string]uint64 // the rows of each table that this window has already accounted for
}

func (s *searchedTables) newWindow() {
	s.counted = map[string]uint64{}
	if s.latest == nil {
		s.latest = map[string]status.Keyless{}
	}
}

// note takes a table's rows so far in this window.
func (s *searchedTables) note(table string, rows uint64, now time.Time) {
	if rows > s.counted[table] {
		s.latest[table] = status.Keyless{Table: table, Rows: s.latest[table].Rows + rows - s.counted[table], Last: now}
		s.counted[table] = rows
	}
}

func (s *searchedTables) trim() {
	for _, old := range s.sorted()[min(len(s.latest), keptKeyless):] {
		delete(s.latest, old.Table)
	}
}

// sorted lists the most recently changed first.
func (s *searchedTables) sorted() []status.Keyless {
	return slices.SortedFunc(maps.Values(s.latest), func(a, b status.Keyless) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Table, b.Table))
	})
}
