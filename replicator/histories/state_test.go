package histories_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
)

// This file reads what a server holds, with no help from the pipeline's code.

type name struct{ database, table string }

func (n name) String() string { return n.database + "." + n.table }
func (n name) quoted() string { return quote.Name(n.database, n.table) }

type column struct {
	name, dataType, collation                             string
	nullable, generated, virtual, autoIncrement, isHidden bool
}

// baseType is the type without its length or members.
func (c column) baseType() string {
	return c.dataType[:strings.IndexAny(c.dataType+" ", "( ")]
}

// table is a table's definition and rows. Each row has a cell for each column.
type table struct {
	created string // as SHOW CREATE TABLE has it, without the name and the counter
	columns []column
	indexes map[string]string // by name
	rows    [][]string
}

// object is a view, a trigger, a routine or an event.
type object struct {
	kind string
	name name
	host string // the table that a trigger is on, or that a view reads
	body string // empty for a view, whose text each version rewrites
}

// state is all that a server holds of a history. It is never changed once it has been read.
type state struct {
	databases []string
	tables    map[name]table
	objects   []object
}

func (s state) names() []name {
	return slices.SortedFunc(maps.Keys(s.tables), func(a, b name) int { return strings.Compare(a.String(), b.String()) })
}

// reader reads states through one connection, whose settings are the same on every server.
type reader struct {
	t      lab.T
	server *lab.Server
	db     *sql.DB
	conn   *sql.Conn
	cache  map[string]table // This holds definitions by their SHOW CREATE TABLE.
}

func newReader(t lab.T, s *lab.Server) *reader {
	r := &reader{t: t, server: s, db: lab.Connect(t, s.Options()), cache: map[string]table{}}
	var err error
	r.conn, err = r.db.Conn(context.Background())
	lab.Must(t, err)
	t.Cleanup(func() { _ = r.conn.Close() })
	r.exec("SET NAMES utf8mb4; SET character_set_results = NULL, time_zone = '+00:00', sql_mode = '', sql_log_bin = 0")
	return r
}

func (r *reader) exec(statement string) {
	_, err := r.conn.ExecContext(context.Background(), statement)
	r.must(statement, err)
}

func (r *reader) query(statement string) []server.Row {
	rows, err := server.Query(context.Background(), r.conn, statement)
	r.must(statement, err)
	return rows
}

func (r *reader) must(statement string, err error) {
	if err != nil {
		r.t.Fatalf("%s: %.500s: %v", r.server.Name(), statement, err)
	}
}

// read returns the whole state. Looking for objects is slow, and can be left out where there are none.
func (r *reader) read(withObjects bool) state {
	s := state{tables: map[name]table{}}
	for _, row := range r.query("SHOW DATABASES") {
		database := row.Text("database")
		if !slices.Contains(databases, database) {
			continue
		}
		s.databases = append(s.databases, database)
		for _, listed := range r.query("SHOW FULL TABLES IN " + database) {
			n := name{database, listed.Text("tables_in_" + database)}
			if listed.Text("table_type") == "VIEW" {
				s.objects = append(s.objects, r.view(n))
			} else {
				s.tables[n] = r.definition(n)
			}
		}
		if withObjects {
			s.objects = append(s.objects, r.programs(database)...)
		}
	}
	return r.withFreshRows(s)
}

var viewTable = regexp.MustCompile("`([^`]+)`$")

func (r *reader) view(n name) object {
	created := r.query("SHOW CREATE VIEW " + n.quoted())[0].Text("create view")
	return object{kind: "VIEW", name: n, host: viewTable.FindStringSubmatch(created)[1]}
}

func (r *reader) programs(database string) (found []object) {
	for _, query := range []string{
		"SELECT 'TRIGGER' kind, trigger_name name, event_object_table host, action_statement body FROM information_schema.triggers WHERE event_object_schema",
		"SELECT routine_type kind, routine_name name, routine_definition body FROM information_schema.routines WHERE routine_schema",
		"SELECT 'EVENT' kind, event_name name, event_definition body FROM information_schema.events WHERE event_schema",
	} {
		for _, row := range r.query(fmt.Sprintf("%s = '%s'", query, database)) {
			found = append(found, object{row.Text("kind"), name{database, row.Text("name")}, row.Text("host"), row.Text("body")})
		}
	}
	return found
}

var (
	// createdNoise is the table's name and counter, and a column's character set where its collation says the same.
	// MySQL 8 shows that or not by how the table was made.
	createdNoise = regexp.MustCompile(`^.*\n| AUTO_INCREMENT=\d+| CHARACTER SET \w+( COLLATE)`)
	// A foreign key can lose its index. MariaDB then shows it or not by when it last opened the table.
	parentIndex    = regexp.MustCompile("(?m)^  (PRIMARY |UNIQUE )?KEY .*\\(`parent`")
	foreignKeyLine = regexp.MustCompile(",\n  CONSTRAINT .* FOREIGN KEY [^,\n]*")
	counter        = regexp.MustCompile(` AUTO_INCREMENT=(\d+)`)
)

func (r *reader) showCreate(n name) string {
	return r.query("SHOW CREATE TABLE " + n.quoted())[0].Text("create table")
}

func (r *reader) definition(n name) table {
	created := createdNoise.ReplaceAllString(r.showCreate(n), "$1")
	created = strings.ReplaceAll(created, "REFERENCES `"+n.database+"`.", "REFERENCES ") // MariaDB names the table's own database now and then
	created = strings.ReplaceAll(created, "MyISAM", "InnoDB")                            // a copy converts such a table
	if !parentIndex.MatchString(created) {
		created = foreignKeyLine.ReplaceAllString(created, "")
	}
	if t, ok := r.cache[created]; ok {
		return t
	}
	t := table{created: created, indexes: map[string]string{}}
	for _, row := range r.query("SHOW FULL COLUMNS FROM " + n.quoted()) {
		extra := strings.ReplaceAll(row.Text("extra"), "DEFAULT_GENERATED", "")
		t.columns = append(t.columns, column{
			name: row.Text("field"), dataType: row.Text("type"), collation: row.Text("collation"), nullable: row.Text("null") == "YES",
			generated: strings.Contains(extra, "GENERATED"), autoIncrement: strings.Contains(extra, "auto_increment"),
			virtual: strings.Contains(extra, "VIRTUAL"), isHidden: strings.Contains(extra, "INVISIBLE"),
		})
	}
	for _, row := range r.query("SHOW INDEX FROM " + n.quoted()) {
		index := row.Text("key_name")
		if t.indexes[index] == "" {
			t.indexes[index] = map[bool]string{true: "key", false: "unique"}[row.On("non_unique")]
		}
		t.indexes[index] += fmt.Sprintf(" %s(%s)", row.Text("column_name"), row.Text("sub_part"))
	}
	r.cache[created] = t
	return t
}

// withFreshRows reads the rows of all of a state's tables again, in one round trip.
func (r *reader) withFreshRows(s state) state {
	s.tables = maps.Clone(s.tables)
	names := s.names()
	if len(names) == 0 {
		return s
	}
	var queries []string
	for _, n := range names {
		queries = append(queries, selectAll(n, s.tables[n]))
	}
	statement := strings.Join(queries, "; ")
	result, err := r.conn.QueryContext(context.Background(), statement)
	r.must(statement, err)
	defer result.Close()
	for _, n := range names {
		t := s.tables[n]
		t.rows = r.scan(result, len(t.columns))
		s.tables[n] = t
		result.NextResultSet()
		r.must(statement, result.Err())
	}
	return s
}

func selectAll(n name, t table) string {
	var values []string
	for _, c := range t.columns {
		value := quote.Name(c.name)
		switch c.baseType() {
		case "float", "double":
			value += " * 1e0" // a FLOAT alone is shown rounded
		case "mediumtext":
			value = "CRC32(" + value + ")" // it may hold more than a transaction that is applied in one piece
		case "enum", "set":
			value = fmt.Sprintf("CONCAT(CAST(%s AS UNSIGNED), %[1]s)", value)
		}
		values = append(values, value)
	}
	query := "SELECT " + strings.Join(values, ", ") + " FROM " + n.quoted()
	if strings.Contains(t.created, "WITH SYSTEM VERSIONING") {
		query += " FOR SYSTEM_TIME ALL"
	}
	return query
}

func (r *reader) scan(result *sql.Rows, width int) (rows [][]string) {
	cells, into := make([]sql.Null[string], width), make([]any, width)
	for i := range cells {
		into[i] = &cells[i]
	}
	for result.Next() {
		lab.Must(r.t, result.Scan(into...))
		row := make([]string, width)
		for i, cell := range cells {
			row[i] = cellText(cell)
		}
		rows = append(rows, row)
	}
	return rows
}

func cellText(cell sql.Null[string]) string {
	switch {
	case !cell.Valid:
		return "NULL"
	case len(cell.V) > 200:
		return fmt.Sprintf("%x", sha256.Sum256([]byte(cell.V)))[:16]
	}
	return "=" + cell.V
}

// plainJSON spells a cell that holds a JSON document in one way, since each flavour has its own.
func plainJSON(cell string) string {
	var document any
	if !strings.HasPrefix(cell, "={") && !strings.HasPrefix(cell, "=[") || json.Unmarshal([]byte(cell[1:]), &document) != nil {
		return cell
	}
	return fmt.Sprintf("%#v", document)
}
