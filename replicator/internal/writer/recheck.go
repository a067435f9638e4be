package writer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Rechecking returns a writer whose writes fail if a table is no longer as the catalog knows it.
// A server applies a row event by the position of its columns, so it would take one for a table that someone has just altered.
func Rechecking(w Writer, catalog *schema.Catalog) Writer { return recheckingWriter{w, catalog} }

type recheckingWriter struct {
	Writer
	catalog *schema.Catalog
}

func (w recheckingWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	session, err := w.Writer.Attach(ctx, conn)
	return recheckingSession{session, conn, w.catalog}, err
}

type recheckingSession struct {
	Session
	conn    *target.Conn
	catalog *schema.Catalog
}

// Write checks afterwards, since only then does the transaction hold the locks that keep an ALTER out.
func (s recheckingSession) Write(ctx context.Context, runs []batch.Run) error {
	if err := s.Session.Write(ctx, runs); err != nil || len(runs) == 0 {
		return err
	}
	if err := s.conn.Flush(ctx); err != nil {
		return err
	}
	tables := map[*schema.Definition]bool{}
	for i := range runs {
		// A sequence's columns cannot change, and a write to one locks out even SHOW CREATE TABLE.
		if t := runs[i].Table; t.Type != "SEQUENCE" {
			tables[t.Definition] = true
		}
	}
	start := time.Now()
	err := s.catalog.Recheck(ctx, s.conn, slices.Collect(maps.Keys(tables)))
	if s.conn.OnTrip != nil { // the ideal rate goes by all the time spent in the target
		s.conn.OnTrip(time.Since(start))
	}
	return err
}
