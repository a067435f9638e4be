package ddlexec

import (
	"context"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

var (
	// reservedIn80 were plain names in MySQL 5.7.
	reservedIn80 = strings.Fields(`CUME_DIST DENSE_RANK EMPTY EXCEPT FIRST_VALUE GROUPING GROUPS INTERSECT JSON_TABLE LAG LAST_VALUE
		LATERAL LEAD NTH_VALUE NTILE OF OVER PERCENT_RANK RANK RECURSIVE ROW_NUMBER SYSTEM WINDOW`)
	// reservedInTables were keywords in 5.7 too, but only as names can they be part of a table's definition.
	reservedInTables = []string{"CUBE", "FUNCTION", "ROW", "ROWS"}
	// reservedIn84 were plain names in MySQL 8.0.
	reservedIn84 = []string{"MANUAL", "PARALLEL", "QUALIFY", "TABLESAMPLE"}
)

// mariaDBCollations gives MariaDB's nearest to each of MySQL 8's usual collations. Like those, they count trailing spaces
// and tell emoji apart. MariaDB's default does neither, so a unique key would refuse rows that the source holds.
var mariaDBCollations = map[string]string{
	"utf8mb4_0900_ai_ci": "utf8mb4_uca1400_nopad_ai_ci", "utf8mb4_0900_as_ci": "utf8mb4_uca1400_nopad_as_ci",
	"utf8mb4_0900_as_cs": "utf8mb4_uca1400_nopad_as_cs", "utf8mb4_0900_bin": "utf8mb4_nopad_bin",
}

func hasUCA1400(to *target.Server) bool {
	return to.Flavor == server.MariaDB && to.Version.AtLeast(10, 10, 1)
}

// adaptToVersion edits what the target could refuse, where that cannot change the result.
func (d *Executor) adaptToVersion(ctx context.Context, job Job) error {
	s := job.Statement
	session := &job.Logged.Session
	const oracle, emptyStringIsNull = 1 << 9, 1 << 32
	definesColumns := s.Kind == ddl.Table && (s.Verb == ddl.Create || s.Verb == ddl.Alter)
	if definesColumns && session.MariaDB && d.Target.Flavor != server.MariaDB && session.SQLMode&(oracle|emptyStringIsNull) != 0 {
		return fault.Stopf(fixByHand, "the statement ran with sql_mode ORACLE or EMPTY_STRING_IS_NULL, and would mean something else to the target")
	}
	if s.Kind == ddl.Table && s.Replaces && d.Target.Flavor != server.MariaDB {
		if err := d.withoutOrReplace(ctx, s); err != nil {
			return err
		}
	}
	// Whether a change can be made in place depends on the version, and on how the table was changed before.
	s.FreeHints()
	if definesColumns && !session.MariaDB && !isMySQL8(session) && loggedSimilarity(session, d.Target) < sameFormats {
		s.DropChecks() // MySQL 5.7 ignores CHECK constraints, so its rows can break them.
	}
	if isMySQL8(session) && hasUCA1400(d.Target) {
		s.ReplaceWords(mariaDBCollations)
		nameDefaultCollation(s, session)
	}
	if session.MariaDB {
		return nil
	}
	source, err := d.loggingVersion(ctx, job)
	if err == nil {
		QuoteReserved(s, source, d.Target.Info)
	}
	return err
}

// loggingVersion returns the version of the MySQL server that logged a statement, as far as it decides which words were reserved.
func (d *Executor) loggingVersion(ctx context.Context, job Job) (server.Info, error) {
	switch {
	case !isMySQL8(&job.Logged.Session):
		return server.Info{Flavor: server.MySQL, Version: server.Version{5, 7, 0}}, nil
	case !d.Target.IsMySQL(8, 4, 0) || !job.Statement.Mentions(reservedIn84...):
		return server.Info{Flavor: server.MySQL, Version: server.Version{8, 0, 0}}, nil
	}
	_, source, err := d.Source.Connect(ctx)
	return source, err
}

// QuoteReserved quotes the names that an older MySQL allowed, and that a later one reserves.
func QuoteReserved(s *ddl.Statement, source, to server.Info) {
	if source.Flavor != server.MySQL {
		return
	}
	if to.IsMySQL(8, 0, 0) && !source.IsMySQL(8, 0, 0) {
		s.QuoteWords(reservedIn80)
		if s.Kind == ddl.Table {
			s.QuoteWords(reservedInTables)
		}
	}
	if to.IsMySQL(8, 4, 0) && !source.IsMySQL(8, 4, 0) {
		s.QuoteWords(reservedIn84)
	}
}

// NearestCollations gives the target's nearest to each of MySQL 8's usual collations, if it has any. The caller must not change the map.
func NearestCollations(to *target.Server) map[string]string {
	if hasUCA1400(to) {
		return mariaDBCollations
	}
	return nil
}

// DisableEvent keeps an event from running on the target. It has already done its work on the source, and that arrives as rows.
func DisableEvent(s *ddl.Statement, to server.Info) {
	if to.IsMySQL(8, 2, 0) {
		s.DisableEvent("DISABLE ON REPLICA")
	} else {
		s.DisableEvent("DISABLE ON SLAVE")
	}
}

// nameDefaultCollation gives a bare CHARSET utf8mb4 MariaDB's nearest to the collation that it meant on MySQL 8.
// It leaves alone a statement that may choose a collation itself, or name the character set in an expression.
func nameDefaultCollation(s *ddl.Statement, session *binlog.Session) {
	const usualDefault = 255 // utf8mb4_0900_ai_ci
	defines := s.Kind == ddl.Table || s.Kind == ddl.Database
	if defines && session.UTF8MB4Collation == usualDefault && !s.Mentions("COLLATE", "BINARY", "CAST", "AS", "USING") {
		s.ReplaceWords(map[string]string{"utf8mb4": "utf8mb4 COLLATE " + mariaDBCollations["utf8mb4_0900_ai_ci"]})
	}
}

// withoutOrReplace takes MariaDB's OR REPLACE out of a CREATE TABLE that has nothing to replace.
// An old table is not dropped first, because it would be lost if the target then refused the new one.
func (d *Executor) withoutOrReplace(ctx context.Context, s *ddl.Statement) error {
	old, err := d.describe(ctx, s)
	if err != nil {
		return err
	}
	if old != nil {
		return fault.Stopf("drop the table on the target and resume; or "+fixByHand,
			"the source replaced the table, and the target has no CREATE OR REPLACE TABLE").On(old.Name)
	}
	s.KeepExisting()
	return nil
}
