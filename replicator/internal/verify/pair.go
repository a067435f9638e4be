// Package verify compares a pipeline's source and target while both go on changing.
package verify

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Pair is the two ends of a pipeline.
type Pair struct {
	Source     *sql.DB // takes several statements at once
	SourceInfo server.Info
	Target     *target.Server
	Rules      rules.Rules
	Pipeline   Pipeline
}

// Pipeline is what a comparison needs of the pipeline between them.
type Pipeline interface {
	// Halted returns the checkpoint of a pipeline that has failed or is paused, and says which.
	Halted() (at checkpoint.ResumePosition, failed, halted bool)
	// RunStepwise catches up with the source, then holds the pipeline still while drive moves it.
	RunStepwise(ctx context.Context, drive func(Stepper) error) error
	// HasDDL reports whether the source has run DDL on any of the tables since a place.
	HasDDL(ctx context.Context, since checkpoint.ResumePosition, tables ...ddl.Name) (bool, error)
}

// Stepper moves a pipeline that is being held.
type Stepper interface {
	Place() checkpoint.ResumePosition
	// Step waits for a transaction, and applies it and as many after it as wanted accepts. It is false if that is none.
	Step(ctx context.Context, wanted func(*binlog.Transaction) bool) (bool, error)
}

// session opens a connection that is closed for good afterwards, so that its settings go with it.
func session(ctx context.Context, db *sql.DB, setup string) (*sql.Conn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, setup); err != nil {
		target.Disconnect(conn)
		return nil, err
	}
	return conn, nil
}

// RaiseCounters makes each AUTO_INCREMENT on the target at least the source's.
func (p Pair) RaiseCounters(ctx context.Context) error {
	source, err := counters(ctx, p.Source, p.SourceInfo)
	if err != nil {
		return fmt.Errorf("reading the source's AUTO_INCREMENT counters: %w", err)
	}
	reached, err := counters(ctx, p.Target.DB, p.Target.Info)
	if err != nil {
		return fmt.Errorf("reading the target's AUTO_INCREMENT counters: %w", err)
	}
	for name, next := range source {
		m := p.Rules.Map(name)
		m.To = p.Target.Stored(m.To)
		if now, exists := reached[m.To]; m.LeftOut != "" || !exists || now >= next {
			continue
		}
		err := raiseCounter(ctx, p.Target, m.To, next)
		if err != nil && server.Errno(err) != errno.NoTable {
			return fmt.Errorf("raising the AUTO_INCREMENT of %s: %w", m.To, err)
		}
		reached[m.To] = next
	}
	return nil
}

// relaxations turn off the rules of a newer MySQL that refuse any ALTER of a table which an older one made.
// They are by the error's number, and are used only when needed, since they may take a privilege.
var relaxations = map[uint16]string{
	1553: "SET restrict_fk_on_non_standard_key = OFF", 6125: "SET restrict_fk_on_non_standard_key = OFF",
	3750: "SET sql_require_primary_key = OFF",
}

func raiseCounter(ctx context.Context, to *target.Server, table ddl.Name, next uint64) error {
	alter := fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", table.Quoted(), next)
	_, err := to.DB.ExecContext(ctx, alter)
	setup := ""
	for {
		relaxation := relaxations[server.Errno(err)]
		if strings.Contains(setup, relaxation) { // There is none, or it has not helped.
			return err
		}
		setup += relaxation + ";"
		var conn *sql.Conn
		if conn, err = session(ctx, to.DB, setup+alter); err == nil {
			target.Disconnect(conn)
		}
	}
}

func counters(ctx context.Context, db *sql.DB, info server.Info) (map[ddl.Name]uint64, error) {
	setup := "DO 0"
	if info.IsMySQL(8, 0, 3) {
		setup = "SET information_schema_stats_expiry = 0" // else the counters can be a day old
	}
	conn, err := session(ctx, db, setup)
	if err != nil {
		return nil, err
	}
	defer target.Disconnect(conn)
	rows, err := server.Query(ctx, conn, `SELECT table_schema, table_name, auto_increment FROM information_schema.tables
		WHERE table_type <> 'VIEW' AND table_schema`+rules.NotSystem)
	next := map[ddl.Name]uint64{}
	for _, row := range rows {
		next[schema.NameIn(row)] = max(row.Uint("auto_increment"), 1)
	}
	return next, err
}
