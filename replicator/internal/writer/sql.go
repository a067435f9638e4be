package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// sqlWriter sends multi-row SQL, and checks each statement's affected rows and warnings.
type sqlWriter struct {
	to     *target.Server
	grants grants.Set
}

func newSQL(ctx context.Context, to *target.Server) (Writer, error) {
	granted, err := grants.Read(ctx, to.DB)
	return sqlWriter{to, granted}, err
}

func (sqlWriter) Kind() Kind          { return SQL }
func (sqlWriter) NamesColumns() bool  { return true }
func (sqlWriter) FiresTriggers() bool { return true }

const useRows = "let the pipeline use the rows writer, which needs servers of one flavour; or change what the source holds, or exclude the table"

func (w sqlWriter) Accept(t *schema.Table) error {
	switch {
	case t.Triggers > 0:
		return fault.Stopf(FixTriggers, "it has triggers on the target, which the sql writer would fire a second time")
	case t.Type != "BASE TABLE" && t.Type != "SEQUENCE":
		return fault.Stopf(useRows, "SQL cannot write the rows of a %s table", t.Type)
	case !w.to.IsTiDB() && !w.grants.OnTable("TRIGGER", t.Name): // TiDB has no triggers
		return fault.Stopf(fmt.Sprintf("run GRANT TRIGGER ON %s.* TO %s there, then resume", quote.Name(t.Schema), w.to.Account),
			"the target hides the table's triggers from this account, and the sql writer would fire any that it has")
	}
	return nil
}

func (sqlWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	if !conn.Server.IsTiDB() {
		conn.Queue("SET sql_notes = 0, sql_safe_updates = 0")
	}
	return &sqlSession{conn: conn}, conn.Flush(ctx)
}

type sqlSession struct {
	conn *target.Conn
	statements
	text []byte
	// settingsChanged says that a setting has been changed, and an error may have kept it from being put back.
	settingsChanged bool
}

const (
	// rowsPerList keeps an IN list within what every optimizer turns into index lookups.
	rowsPerList = 500
)

func (s *sqlSession) Write(ctx context.Context, runs []Run) error {
	if s.settingsChanged {
		s.conn.Queue("SET foreign_key_checks = 1" + s.checkConstraints(1))
	}
	if s.settingsChanged && !s.conn.Imitates() {
		s.conn.Queue("SET sql_mode = " + target.StrictMode)
	}
	for i := range runs {
		if err := s.writeRun(ctx, &runs[i], "INSERT"); err != nil {
			return s.explain(err)
		}
	}
	return s.explain(s.conn.Flush(ctx))
}

var errWarned = errors.New("the target raised a warning, so it may not have stored the source's values")

func (s *sqlSession) explain(err error) error {
	if server.Errno(err) == errno.BadSetting {
		return fault.NewStop(errWarned, useRows)
	}
	return err
}

func (s *sqlSession) checkConstraints(on int) string {
	if s.conn.Server.Flavor != server.MariaDB {
		return ""
	}
	return fmt.Sprint(", check_constraint_checks = ", on)
}

// writeRun writes a run, using verb for inserts.
func (s *sqlSession) writeRun(ctx context.Context, run *Run, verb string) (err error) {
	s.use(run)
	defer s.release()
	s.imitating = s.conn.Imitates()
	s.conn.UseCharset("utf8mb4")
	// Where the source has logged a cascade's rows, the target must not repeat it.
	if run.Table.Linked && run.Flags&(binlog.NoForeignKeyChecks|binlog.CascadesLogged) != 0 {
		s.settingsChanged = true
		s.conn.Queue("SET foreign_key_checks = 0")
		defer s.conn.Queue("SET foreign_key_checks = 1")
	}
	if run.Flags&binlog.NoCheckConstraints != 0 && s.conn.Server.Flavor == server.MariaDB {
		s.settingsChanged = true
		s.conn.Queue("SET check_constraint_checks = 0")
		defer s.conn.Queue("SET check_constraint_checks = 1")
	}
	for rows := run.Rows; len(rows) > 0 && err == nil; {
		var n int
		switch {
		case run.Op == binlog.Insert && run.ZeroesNulls:
			n = s.renderList(s.insertHead(s.text[:0], "INSERT IGNORE"), rows, s.values, "")
		case run.Op == binlog.Insert && run.Table.Type == "SEQUENCE":
			// An INSERT overwrites a sequence's only row, and MariaDB takes just one row in it.
			n = s.renderList(s.insertHead(s.text[:0], verb), rows[:1], s.values, "")
		case run.Op == binlog.Insert:
			s.pieces.isAllowed = true
			n = s.renderList(s.insertHead(s.text[:0], verb), rows, s.values, "")
		case run.Op == binlog.Delete && run.Table.HasKey(run.Before) && !run.Table.Linked && s.listsKeys():
			n = s.renderList(s.deleteHead(s.text[:0]), rows[:min(len(rows), rowsPerList)], s.key, ")")
		case run.Op == binlog.Update && run.Compacted && s.upsertable(rows) > 1:
			n = s.renderList(s.insertHead(s.text[:0], "INSERT"), rows[:s.upsertable(rows)], s.values, s.upsertTail(s.conn.Server.IsMySQL(8, 0, 19)))
			err = s.send(ctx, 2*n)
			rows = rows[n:]
			continue
		default:
			s.text = s.single(s.text[:0], rows[0])
			n = 1
		}
		rows = rows[n:]
		if verb != "INSERT" {
			n = anyCount
		}
		err = s.send(ctx, n)
	}
	return err
}

// upsertable counts the leading rows that an upsert can update: those that change, and can be inserted.
func (s *sqlSession) upsertable(rows []binlog.Row) int {
	const maxRows = 2000
	hasMembers := func(c *schema.Column) bool { return c.DataType == "enum" || c.DataType == "set" }
	if len(s.Table.OtherUniques) > 0 && slices.ContainsFunc(s.Table.Logged, hasMembers) {
		return 0 // IF() would turn a member into its text
	}
	rows = rows[:min(len(rows), maxRows)]
	firstUnchanged := slices.IndexFunc(rows, func(row binlog.Row) bool { return bytes.Equal(row.Before, row.After) })
	if firstUnchanged >= 0 {
		return firstUnchanged
	}
	return len(rows)
}

// renderList renders at least one of rows between a head and a tail, and returns how many.
func (s *sqlSession) renderList(text []byte, rows []binlog.Row, item func([]byte, binlog.Row) []byte, tail string) (n int) {
	// At worst a byte takes two in SQL.
	for ; n < len(rows) && (n == 0 || len(text)+2*len(rows[n].After) < s.conn.TripSize()/2); n++ {
		text = append(item(text, rows[n]), ',')
	}
	s.text = closeList(text, tail)
	return n
}

// anyCount accepts any number of affected rows.
const anyCount = -1

// errMissing is what the rows writer's target says of a row that is not there.
var errMissing = &mysql.MySQLError{Number: errno.MissingRow}

// send queues s.text, which must affect so many rows and raise no warning but for ENUM error values.
func (s *sqlSession) send(ctx context.Context, affected int) error {
	enumErrors := s.enumErrors
	err := s.err
	large := s.pieces
	s.enumErrors = 0
	s.err = nil
	s.pieces = pieces{}
	if err != nil {
		return fault.Stopf(useRows, "the sql writer cannot write a value exactly: %w", err)
	}
	if len(large.parts) > 0 {
		release, err := s.sendPieces(ctx, large)
		if err != nil {
			return err
		}
		defer s.conn.Queue(release)
	}
	// Under the source's settings, warnings are expected, and the caller reads the rows back.
	isStrict := !s.conn.Imitates()
	if enumErrors > 0 && isStrict {
		s.settingsChanged = true
		s.conn.Queue("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'")
		defer s.conn.Queue("SET sql_mode = " + target.StrictMode)
	}
	err = s.conn.Append(ctx, len(s.text), func(script []byte) []byte {
		s.conn.Expect(func(rows int64) error {
			if affected != anyCount && rows != int64(affected) {
				return errMissing
			}
			return nil
		})
		if cap(s.text) <= 4*s.conn.TripSize() {
			return append(script, s.text...)
		}
		// A very large statement becomes the script itself, so that it is not held twice.
		script, s.text = slices.Insert(s.text, 0, script...), nil
		return script
	})
	if isStrict {
		s.checkWarnings(enumErrors)
	}
	return err
}

// checkWarnings queues a statement that fails if the last one raised more than so many, since the driver drops the count.
func (s *sqlSession) checkWarnings(allowed int) {
	s.conn.Queue(fmt.Sprintf("SET sql_safe_updates = IF(@@warning_count > %d, 2, 0)", allowed))
}
