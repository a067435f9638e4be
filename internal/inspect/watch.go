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

	// A transaction is big if it reaches any one of these.
	bigRows     = 10_000
	bigBytes    = 8 << 20
	bigDuration = minLongDuration

	maxBig     = 100
	maxKeyless = 20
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
	opened    time.Time // The present window opened at this time.
	previous  status.Workload
	keysAsked time.Time

	// These are the peaks of the present window and of the previous one.
	peak, previousPeak peak

	big         []status.Transaction // This slice is published, so it is replaced and never changed.
	keyless     searchedTables
	unknownKeys searchedTables
}

// peak holds the largest number of rows, and of bytes, that any one transaction had.
type peak struct{ rows, bytes uint64 }

// restart begins a new window on a new connection, and keeps the big transactions and the tables without a key.
func (w *watch) restart(catalog Catalog, now time.Time) {
	*w = watch{inspector: New(catalog), opened: now, big: w.big, keyless: w.keyless, unknownKeys: w.unknownKeys}
	w.keyless.newWindow()
	w.unknownKeys.newWindow()
	w.inspector.onTransaction = w.noteTransaction
}

func (w *watch) noteTransaction(size status.Transaction, describe func() status.Transaction) {
	w.peak.rows = max(w.peak.rows, size.Rows)
	w.peak.bytes = max(w.peak.bytes, size.Bytes)
	if size.Rows >= bigRows || size.Bytes >= bigBytes || size.Duration >= bigDuration {
		t := describe()
		t.At = time.Now() // Episodes are timed by this clock, and the server's may differ.
		newest := w.big[max(0, len(w.big)-maxBig+1):]
		w.big = append(slices.Clone(newest), t)
	}
}

func (w *watch) describe(name string, now time.Time) status.Inspection {
	if now.Sub(w.keysAsked) >= keyRetry {
		w.keysAsked = now
		w.inspector.tables.retryUnknownKeys()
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
		MaxRows: max(w.peak.rows, w.previousPeak.rows), MaxBytes: max(w.peak.bytes, w.previousPeak.bytes),
	}
	if now.Sub(w.opened) >= window {
		w.nextWindow(now)
	}
	return i
}

// nextWindow opens a new window, unless a transaction is only partly read.
func (w *watch) nextWindow(now time.Time) {
	report, ok := w.inspector.Cut()
	if !ok {
		return
	}
	w.opened = now
	w.previous = report.Workload
	w.previousPeak = w.peak
	w.peak = peak{}
	w.keyless.newWindow()
	w.unknownKeys.newWindow()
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
	counted map[string]uint64 // This window has already counted so many rows of each table.
}

func (s *searchedTables) newWindow() {
	s.counted = map[string]uint64{}
	if s.latest == nil {
		s.latest = map[string]status.Keyless{}
	}
}

// note records a table's rows so far in this window.
func (s *searchedTables) note(table string, rows uint64, now time.Time) {
	if rows > s.counted[table] {
		added := rows - s.counted[table]
		s.latest[table] = status.Keyless{Table: table, Rows: s.latest[table].Rows + added, Last: now}
		s.counted[table] = rows
	}
}

func (s *searchedTables) trim() {
	for _, old := range s.sorted()[min(len(s.latest), maxKeyless):] {
		delete(s.latest, old.Table)
	}
}

// sorted lists the most recently changed first.
func (s *searchedTables) sorted() []status.Keyless {
	return slices.SortedFunc(maps.Values(s.latest), func(a, b status.Keyless) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Table, b.Table))
	})
}
