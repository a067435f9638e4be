package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// createTable runs when the first entry is saved.
const createTable = `CREATE TABLE IF NOT EXISTS truelag.objects (
	pipeline   VARBINARY(255) NOT NULL,
	type       VARBINARY(64) NOT NULL,
	db         VARBINARY(256) NOT NULL,
	name       VARBINARY(256) NOT NULL,
	generation BIGINT UNSIGNED NOT NULL COMMENT 'of the checkpoint and the rules',
	facts      MEDIUMBLOB NOT NULL COMMENT 'JSON',
	PRIMARY KEY (pipeline, type, db, name)
) ENGINE=InnoDB COMMENT 'the objects that the source has, as of the checkpoint'`

// Load reads a pipeline's inventory from the target. One that was kept for another lineage of the checkpoint, or for other rules, is deleted.
func Load(ctx context.Context, to *target.Server, pipeline, lineage string, r rules.Rules) (*Inventory, error) {
	inv := &Inventory{
		target: to, pipeline: pipeline, rules: r,
		generation: xxhash.Sum64String(fmt.Sprint(lineage, r.Include, r.Exclude, r.Routes, r.Filters)),
		entries:    map[ddl.Object]entry{}, tables: map[ddl.Name][]ddl.Name{}, unsaved: map[ddl.Object]bool{},
	}
	rows, err := server.Query(ctx, to.DB, "SELECT type, db, name, generation, facts FROM truelag.objects WHERE "+inv.ownRowsCondition())
	if server.Errno(err) == errno.NoTable {
		return inv, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading truelag.objects: %w", err)
	}
	inv.installed = true
	if slices.ContainsFunc(rows, func(row server.Row) bool { return row.Uint("generation") != inv.generation }) {
		_, err = to.DB.ExecContext(ctx, "DELETE FROM truelag.objects WHERE "+inv.ownRowsCondition())
		return inv, err
	}
	for _, row := range rows {
		o := ddl.Object{Type: ddl.ObjectType(row.Text("type")), Name: ddl.Name{Schema: row.Text("db"), Table: row.Text("name")}}
		var e entry
		if err := json.Unmarshal([]byte(row.Text("facts")), &e); err != nil {
			return nil, fault.Stopf("delete this pipeline's rows from truelag.objects, then resume", "a row of truelag.objects cannot be read: %w", err)
		}
		inv.entries[o] = e
		inv.index(o, e)
	}
	return inv, nil
}

func (inv *Inventory) ownRowsCondition() string { return "pipeline = " + target.Literal(inv.pipeline) }

// rowsPerStatement keeps a statement well under the smallest usual max_allowed_packet.
const rowsPerStatement = 500

// Save returns the statements that store the changes since its last call. If they are not committed, the Inventory is of no more use.
func (inv *Inventory) Save(ctx context.Context) (statements []string, err error) {
	if len(inv.unsaved) > 0 && !inv.installed {
		if _, err := inv.target.DB.ExecContext(ctx, createTable); err != nil {
			return nil, fmt.Errorf("creating truelag.objects: %w", err)
		}
		inv.installed = true
	}
	var kept []string
	for o := range inv.unsaved {
		kind := target.Literal(string(o.Type))
		db := target.Literal(o.Schema)
		name := target.Literal(o.Table)
		e, found := inv.entries[o]
		if !found {
			statements = append(statements, fmt.Sprintf("DELETE FROM truelag.objects WHERE %s AND type = %s AND db = %s AND name = %s", inv.ownRowsCondition(), kind, db, name))
			continue
		}
		facts, err := json.Marshal(e)
		if err != nil {
			return nil, err
		}
		kept = append(kept, fmt.Sprintf("(%s, %s, %s, %s, %d, %s)", target.Literal(inv.pipeline), kind, db, name, inv.generation, target.Literal(string(facts))))
	}
	for rows := range slices.Chunk(kept, rowsPerStatement) {
		statements = append(statements, "REPLACE INTO truelag.objects (pipeline, type, db, name, generation, facts) VALUES "+strings.Join(rows, ", "))
	}
	clear(inv.unsaved)
	return statements, nil
}

// saveNow stores the changes in a transaction of their own.
func (inv *Inventory) saveNow(ctx context.Context) error {
	statements, err := inv.Save(ctx)
	if err != nil || len(statements) == 0 {
		return err
	}
	tx, err := inv.target.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after the commit.
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("writing truelag.objects: %w", err)
		}
	}
	return tx.Commit()
}
