package copier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// format is the version of all that truelag.copy holds.
const format = 1

const createTable = `CREATE TABLE IF NOT EXISTS truelag.copy (
	pipeline VARBINARY(255) NOT NULL,
	kind     VARCHAR(8) NOT NULL COMMENT 'order, create or table',
	db       VARBINARY(256) NOT NULL,
	name     VARBINARY(256) NOT NULL,
	state    LONGBLOB NOT NULL COMMENT 'JSON',
	PRIMARY KEY (pipeline, kind, db, name)
) ENGINE=InnoDB CHARSET=ascii COMMENT 'the progress of a copy that is not whole'`

// The kinds of row. There is one of the first kind. The name of a createRow is its number.
const (
	orderRow  = "order"
	createRow = "create"
	tableRow  = "table"
)

// Install creates the table for the progress, unless the target has it.
func Install(ctx context.Context, to *target.Server) error {
	found, err := schema.Exists(ctx, to.DB, ddl.Name{Schema: rules.OwnSchema, Table: "copy"})
	if err == nil && !found {
		_, err = to.DB.ExecContext(ctx, createTable)
	}
	return err
}

// ErrDamaged is the cause of the Stop that Load returns for progress that is lost or cannot be read.
var ErrDamaged = errors.New("a copy is not whole, and its progress in truelag.copy is lost or damaged")

// Load reads the progress of a copy that the checkpoint says is not whole. Wanted are the rules of the config.
func Load(ctx context.Context, to *target.Server, pipeline string, wanted rules.Rules) (*Progress, error) {
	p := New(pipeline, wanted)
	query := fmt.Sprintf("SELECT kind, db, name, state FROM truelag.copy%s ORDER BY kind <> '%s', kind, db, name", p.whereOwn(), orderRow)
	rows, err := server.Query(ctx, to.DB, query)
	if err != nil && !schema.IsMissing(err) {
		return nil, err
	}
	p.order = order{}
	if len(rows) == 0 || rows[0].Text("kind") != orderRow || json.Unmarshal([]byte(rows[0].Text("state")), &p.order) != nil {
		return nil, fault.NewStop(ErrDamaged, checkpoint.CopyAgain)
	}
	if p.order.Format != format {
		return nil, fault.Stopf("run the version of truelag that wrote it", "the progress of the copy has format %d, and this truelag knows only %d", p.order.Format, format)
	}
	inForce := p.Rules()
	for _, row := range rows[1:] {
		if p.addStored(row, inForce) != nil {
			return nil, fault.NewStop(ErrDamaged, checkpoint.CopyAgain)
		}
	}
	return p, nil
}

func (p *Progress) addStored(row server.Row, inForce rules.Rules) error {
	text := []byte(row.Text("state"))
	if row.Text("kind") == createRow {
		p.creates = append(p.creates, objects.Object{})
		return json.Unmarshal(text, &p.creates[len(p.creates)-1])
	}
	name := ddl.Name{Schema: row.Text("db"), Table: row.Text("name")}
	if inForce.Map(name).LeftOut != "" {
		p.leftOut = append(p.leftOut, name)
		return nil
	}
	return json.Unmarshal(text, &p.put(name, tableState{}).state)
}

// Statements returns the statements that store all of the progress, in place of any other of its pipeline.
func (p *Progress) Statements() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	statements := []string{p.deleteAll(), p.saveOrder(p.order)}
	for i, o := range p.creates {
		statements = append(statements, p.saveRow(createRow, ddl.Name{Table: fmt.Sprintf("%09d", i)}, o))
	}
	for name, t := range p.tables {
		statements = append(statements, p.saveTable(name, t.state))
	}
	return statements
}

func (p *Progress) whereOwn() string { return " WHERE pipeline = " + target.Literal(p.pipeline) }

func (p *Progress) saveRow(kind string, name ddl.Name, state any) string {
	text, _ := json.Marshal(state) // None of the stored types can fail.
	return fmt.Sprintf("REPLACE INTO truelag.copy VALUES (%s, '%s', %s, %s, %s)",
		target.Literal(p.pipeline), kind, target.Literal(name.Schema), target.Literal(name.Table), target.Literal(string(text)))
}

func (p *Progress) saveOrder(o order) string { return p.saveRow(orderRow, ddl.Name{}, o) }

func (p *Progress) saveTable(name ddl.Name, state tableState) string {
	return p.saveRow(tableRow, name, state)
}

func (p *Progress) deleteAll() string { return "DELETE FROM truelag.copy" + p.whereOwn() }

func (p *Progress) deleteKind(kind string) string {
	return p.deleteAll() + " AND kind = '" + kind + "'"
}

func (p *Progress) deleteTable(name ddl.Name) string {
	return fmt.Sprintf("%s AND db = %s AND name = %s", p.deleteKind(tableRow), target.Literal(name.Schema), target.Literal(name.Table))
}

// update changes the states of some tables: first on the target, through commit, and then in memory.
// Change is called twice for each table, because a loader may take a range in between.
func (p *Progress) update(tables []*table, change func(*table, *tableState), commit func(statements ...string) error) error {
	var statements []string
	for _, t := range tables {
		t.saving.Lock()
		defer t.saving.Unlock()
		var next tableState
		p.locked(func() {
			next = t.state
			change(t, &next)
		})
		statements = append(statements, p.saveTable(t.name, next))
	}
	if err := commit(statements...); err != nil {
		return err
	}
	p.locked(func() {
		for _, t := range tables {
			change(t, &t.state)
		}
	})
	return nil
}
