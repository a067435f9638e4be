// Package doubt remembers the tables whose rows must be compared with the source's.
//
// After a few kinds of DDL, the binlog cannot prove that the target's rows are right, although they nearly always are.
// A stop would then hit everyday work. So the pipeline goes on, and compares that one table as soon as it has caught up.
// Until the table is found equal, `wait` does not return.
package doubt

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Kind is the reason for a Doubt. The target stores it, so its values must not change.
type Kind string

const (
	// Columns says that rows may have been written to a column that was not as the source had it.
	Columns Kind = "columns"
	// Cascades says that a change of a parent may have reached the table on only one of the servers.
	Cascades Kind = "cascades"
	// Quotients says that the target may have computed a generated column with other settings than the source did.
	Quotients Kind = "quotients"
	// VanishedRows says that rows may have left a shard, with no delete in the binlog.
	VanishedRows Kind = "vanished rows"
	// Temporary says that a statement may have been meant for a temporary table of the same name.
	Temporary Kind = "temporary table"
)

var causes = map[Kind]string{
	Columns:      "its rows were written before DDL in the backlog, which hid how the source had its columns",
	Cascades:     "DDL in the backlog hid whether both servers had the same cascading foreign keys when its parent's rows were written",
	Quotients:    "an ALTER computed its generated columns, and the binlog does not hold that session's div_precision_increment or default_week_format",
	VanishedRows: "pt-online-schema-change replaced one of its shards, and with --where it leaves out rows without a delete in the binlog",
	Temporary:    "the binlog does not say whether a statement changed this table, or a temporary table of the same name",
}

// Cause says why a table is in doubt.
func (k Kind) Cause() string { return causes[k] }

// Doubt is one reason to compare a table.
type Doubt struct {
	// ID is new each time that the doubt is raised. So a comparison cannot settle one that was raised again after it began.
	ID    uint64
	Table ddl.Name // This is the target's name for it.
	Kind  Kind
}

// Store keeps a pipeline's doubts on its target. Its table is made for the first doubt.
type Store struct {
	Target   *target.Server
	Pipeline string
	// Only Add needs the rest. Lineage is the checkpoint's.
	Lineage string
	// OnAdd, if set, is called when a doubt has been stored.
	OnAdd func()
}

const createTable = `CREATE TABLE IF NOT EXISTS truelag.doubts (
	id       BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
	pipeline VARBINARY(255) NOT NULL,
	lineage  VARCHAR(32) NOT NULL COMMENT 'that of the checkpoint',
	db       VARBINARY(256) NOT NULL,
	name     VARBINARY(256) NOT NULL,
	kind     VARCHAR(32) NOT NULL,
	UNIQUE KEY (pipeline, db, name, kind)
) ENGINE=InnoDB CHARSET=ascii COMMENT 'the tables that are yet to be compared with the source'`

// Add raises a doubt. Call it before the statement that causes it runs, so that no crash can lose it.
func (s Store) Add(ctx context.Context, table ddl.Name, kind Kind) error {
	table = s.Target.Stored(table)
	insert := fmt.Sprintf("REPLACE INTO truelag.doubts (pipeline, lineage, db, name, kind) VALUES (%s, %s, %s, %s, %s)", target.Literal(s.Pipeline),
		target.Literal(s.Lineage), target.Literal(table.Schema), target.Literal(table.Table), target.Literal(string(kind)))
	_, err := s.Target.DB.ExecContext(ctx, insert)
	if server.Errno(err) == errno.NoTable {
		_, err = s.Target.DB.ExecContext(ctx, createTable+";"+insert)
	}
	if err != nil {
		return fmt.Errorf("writing truelag.doubts: %w", err)
	}
	if s.OnAdd != nil {
		s.OnAdd()
	}
	return nil
}

// List returns the doubts that are open, oldest first. Those from before a reset do not count.
func (s Store) List(ctx context.Context) ([]Doubt, error) {
	rows, err := server.Query(ctx, s.Target.DB, "SELECT id, db, name, kind FROM truelag.doubts JOIN truelag.checkpoint USING (pipeline, lineage)"+
		" WHERE pipeline = "+target.Literal(s.Pipeline)+" ORDER BY id")
	if server.Errno(err) == errno.NoTable {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading truelag.doubts: %w", err)
	}
	var doubts []Doubt
	for _, row := range rows {
		table := ddl.Name{Schema: row.Text("db"), Table: row.Text("name")}
		doubts = append(doubts, Doubt{ID: row.Uint("id"), Table: table, Kind: Kind(row.Text("kind"))})
	}
	return doubts, nil
}

// Settle removes a doubt, unless it has been raised again since List returned it.
func (s Store) Settle(ctx context.Context, d Doubt) error {
	_, err := s.Target.DB.ExecContext(ctx, fmt.Sprintf("DELETE FROM truelag.doubts WHERE id = %d", d.ID))
	return err
}
