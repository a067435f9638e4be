package verify

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// Kind is a sort of schema object, as SHOW CREATE names it.
type Kind string

// The kinds. A routine has the kind that its server gives it, such as procedure, function or package body.
const (
	Database Kind = "database"
	Table    Kind = "table"
	Sequence Kind = "sequence"
	View     Kind = "view"
	Trigger  Kind = "trigger"
	Event    Kind = "event"
)

// routine stands for all the kinds of routine.
const routine Kind = "routine"

// family gives Table for all that grants and rules treat as a table, and routine for each kind of routine.
func (k Kind) family() Kind {
	switch k {
	case Sequence, View:
		return Table
	case Database, Table, Trigger, Event:
		return k
	}
	return routine
}

// Object is a database, or something in one.
type Object struct {
	Kind Kind
	Name ddl.Name
}

func (o Object) String() string {
	if o.Kind == Table {
		return o.Name.String()
	}
	return string(o.Kind) + " " + o.Name.String()
}

// entry is all that a server says of one object.
type entry struct {
	Object
	// These come from information_schema. Only a trigger has a table and a firingOrder, and only an event has a status.
	table       string
	firingOrder string
	status      string
	// collation is the default of the database.
	collation string
	// These come from SHOW CREATE. If that was refused, unreadable says why.
	text, sqlMode, timeZone            string
	clientCharset, connectionCollation string
	unreadable                         string
}

// catalog reads the objects of one server.
type catalog struct {
	conn *sql.Conn
	info server.Info
	// defaultCollations holds the default collation of each character set.
	defaultCollations map[string]string
	runsEvents        bool
	accounts          accounts
	// convertsNothing says that views and stored programs are read in the character set of the client that created them.
	convertsNothing bool
}

// openCatalog returns a catalog whose connection the caller must disconnect.
func openCatalog(ctx context.Context, db *sql.DB, info server.Info) (*catalog, error) {
	setup := "SET sql_mode = '', sql_quote_show_create = 1"
	if info.IsMySQL(8, 0, 30) {
		setup += ", show_gipk_in_create_table_and_information_schema = 1"
	}
	charsets, err := server.Query(ctx, db, "SELECT character_set_name, default_collate_name FROM information_schema.character_sets")
	if err != nil {
		return nil, err
	}
	vars, err := server.Variables(ctx, db, "event_scheduler")
	if err != nil {
		return nil, err
	}
	c := &catalog{info: info, defaultCollations: map[string]string{}, runsEvents: vars["event_scheduler"] == "ON"}
	for _, row := range charsets {
		charset := spelling.Collation(row.Text("character_set_name"))
		c.defaultCollations[charset] = spelling.Collation(row.Text("default_collate_name"))
	}
	if c.accounts, err = readAccounts(ctx, db); err != nil {
		return nil, err
	}
	c.conn, err = openSession(ctx, db, setup)
	return c, err
}

// list returns the objects that the account can see, without their definitions.
func (c *catalog) list(ctx context.Context) ([]*entry, error) {
	objects, err := inventory.ListAll(ctx, c.conn)
	var entries []*entry
	for _, o := range objects {
		kind := Kind(strings.ToLower(string(o.Type)))
		if o.IsSequence {
			kind = Sequence
		}
		entries = append(entries, &entry{
			Object:      Object{kind, o.Name},
			table:       o.Host,
			firingOrder: o.FiringOrder,
			status:      o.Status,
			collation:   spelling.Collation(o.Collation),
		})
	}
	return entries, err
}

// showCreate fills in the entries' definitions.
func (c *catalog) showCreate(ctx context.Context, entries []*entry) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.Kind == Database })
	queries := make([]string, len(entries))
	for i, e := range entries {
		// A conversion would put question marks in place of an emoji or a binary byte in a table's definition.
		charset := "utf8mb4"
		if e.Kind == Table || c.convertsNothing {
			charset = "binary"
		}
		queries[i] = fmt.Sprintf("SET character_set_results = %s; SHOW CREATE %s %s", charset, e.Kind, e.Name.Quoted())
	}
	answers, err := server.QueryEach(ctx, c.conn, queries)
	for i, answer := range answers {
		e := entries[i]
		switch {
		case fault.IsDenial(answer.Refusal) && e.Kind == View:
			e.unreadable = fmt.Sprintf("run GRANT SELECT, SHOW VIEW ON %s TO %s", e.Name.Quoted(), c.info.Account)
		case answer.Refusal != nil:
			e.unreadable = server.Mask(answer.Refusal)
		case len(answer.Rows) > 0:
			e.read(answer.Rows[0])
		}
		if e.text == "" && e.unreadable == "" { // A routine's body is NULL for an account that may only call it.
			e.unreadable = "run " + routineGrant(c.info)
		}
	}
	return err
}

func (e *entry) read(row server.Row) {
	column := "create " + string(e.Kind)
	switch e.Kind {
	case Trigger:
		column = "sql original statement"
	case Sequence:
		column = "create table"
	}
	e.text = row.Text(column)
	e.sqlMode = row.Text("sql_mode")
	e.timeZone = row.Text("time_zone")
	e.clientCharset = spelling.Collation(row.Text("character_set_client"))
	e.connectionCollation = spelling.Collation(row.Text("collation_connection"))
	e.collation = cmp.Or(e.collation, spelling.Collation(row.Text("database collation")))
}

// definition returns the parts of an entry whose definition has been read.
func (e *entry) definition(r spelling.Reader) spelling.Definition {
	var d spelling.Definition
	switch e.Kind {
	case Database:
		d = spelling.Definition{{Traits: spelling.Traits{spelling.DefaultCollation: e.collation}}}
	case Table:
		d = r.Table(e.text)
	case Sequence:
		d = r.Sequence(e.text)
	case View:
		d = r.View(e.text)
	case Trigger:
		d = r.Trigger(e.text, e.sqlMode)
		d[0].Traits[spelling.FiringOrder] = e.firingOrder
	case Event:
		d = r.Event(e.text, e.sqlMode)
		d[0].Traits[spelling.TimeZone] = e.timeZone
	default:
		keyword, _, _ := strings.Cut(string(e.Kind), " ")
		d = r.Routine(keyword, e.text, e.sqlMode)
		d[0].Traits[spelling.DefaultCollation] = e.collation // Its parameters and variables take it.
	}
	return d
}
