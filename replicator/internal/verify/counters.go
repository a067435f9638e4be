package verify

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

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
		now, exists := reached[m.To]
		if m.LeftOut != "" || !exists || now >= next {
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
// The key is the number of the refusal. Each is used only when it is needed, since it may take a privilege.
var relaxations = map[uint16]string{
	errIndexNeededByForeignKey: "SET restrict_fk_on_non_standard_key = OFF",
	errNoUniqueParentKey:       "SET restrict_fk_on_non_standard_key = OFF",
	errno.PrimaryKeyRequired:   "SET sql_require_primary_key = OFF",
}

const (
	errIndexNeededByForeignKey = 1553
	errNoUniqueParentKey       = 6125
)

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
		conn, err = openSession(ctx, to.DB, setup+alter)
		if err == nil {
			target.Disconnect(conn)
		}
	}
}

func counters(ctx context.Context, db *sql.DB, info server.Info) (map[ddl.Name]uint64, error) {
	setup := "DO 0"
	if info.IsMySQL(8, 0, 3) {
		setup = "SET information_schema_stats_expiry = 0" // Otherwise the counters can be a day old.
	}
	conn, err := openSession(ctx, db, setup)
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
