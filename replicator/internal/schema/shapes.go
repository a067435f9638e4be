package schema

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ShapeStore keeps the shapes of a pipeline's shards on its target. Its table is made by the first DDL on a shard.
type ShapeStore struct {
	Target   *target.Server
	Pipeline string
	// Lineage is the checkpoint's. Shapes that were saved under another are from before a reset.
	Lineage string
	// Shards lists the source's tables that lead to one of the target's.
	Shards func(merged ddl.Name) []ddl.Name
}

// ShapeChange is a shard's shape around the last transaction that changed it.
//
// It is saved before that transaction's DDL runs, so it cannot commit with the checkpoint. It need not: until the checkpoint
// has passed the transaction no row is written, and a second try of the DDL starts from Before.
type ShapeChange struct {
	Transaction string `json:"transaction"`
	Before      Shape  `json:"before"`
	After       Shape  `json:"after"`
}

const createShapes = `CREATE TABLE IF NOT EXISTS truelag.shapes (
	pipeline   VARBINARY(255) NOT NULL,
	shard_db   VARBINARY(255) NOT NULL,
	shard_name VARBINARY(255) NOT NULL,
	lineage    VARCHAR(32) NOT NULL COMMENT 'that of the checkpoint',
	shape      MEDIUMBLOB NOT NULL COMMENT 'the columns of a shard that is merged with others, as JSON',
	PRIMARY KEY (pipeline, shard_db, shard_name)) ENGINE=InnoDB CHARSET=ascii`

// Load returns what is saved for some shards.
func (s ShapeStore) Load(ctx context.Context, shards []ddl.Name) (map[ddl.Name]*ShapeChange, error) {
	var wanted []string
	for _, shard := range shards {
		wanted = append(wanted, "("+shardKey(shard)+")")
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	rows, err := server.Query(ctx, s.Target.DB, fmt.Sprintf(
		"SELECT shard_db, shard_name, shape FROM truelag.shapes WHERE pipeline = %s AND lineage = %s AND (shard_db, shard_name) IN (%s)",
		target.Literal(s.Pipeline), target.Literal(s.Lineage), strings.Join(wanted, ",")))
	if server.Errno(err) == errno.NoTable {
		return nil, nil
	}
	saved := map[ddl.Name]*ShapeChange{}
	for _, row := range rows {
		shard := ddl.Name{Schema: row.Text("shard_db"), Table: row.Text("shard_name")}
		change := &ShapeChange{}
		if err := json.Unmarshal([]byte(row.Text("shape")), change); err != nil {
			return nil, fault.Stopf("restore its row in truelag.shapes", "the shape of shard %s cannot be read: %w", shard, err)
		}
		saved[shard] = change
	}
	return saved, err
}

func shardKey(shard ddl.Name) string {
	return target.Literal(shard.Schema) + ", " + target.Literal(shard.Table)
}

// Forget removes what is saved for some shards.
func (s ShapeStore) Forget(ctx context.Context, shards []ddl.Name) error {
	saved, err := s.Load(ctx, shards)
	for shard := range saved {
		if err == nil {
			_, err = s.Target.DB.ExecContext(ctx, fmt.Sprintf("DELETE FROM truelag.shapes WHERE (pipeline, shard_db, shard_name) = (%s, %s)",
				target.Literal(s.Pipeline), shardKey(shard)))
		}
	}
	return err
}

// Save stores all the changes, or none.
func (s ShapeStore) Save(ctx context.Context, changes map[ddl.Name]ShapeChange) error {
	_, err := s.Target.DB.ExecContext(ctx, "SELECT 1 FROM truelag.shapes LIMIT 0")
	if server.Errno(err) == errno.NoTable {
		_, err = s.Target.DB.ExecContext(ctx, createShapes)
	}
	if err != nil {
		return err
	}
	tx, err := s.Target.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for shard, change := range changes {
		encoded, err := json.Marshal(change)
		if err != nil {
			return err
		}
		statement := fmt.Sprintf("REPLACE INTO truelag.shapes VALUES (%s, %s, %s, %s)",
			target.Literal(s.Pipeline), shardKey(shard), target.Literal(s.Lineage), target.Literal(string(encoded)))
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}
