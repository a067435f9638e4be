package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/truelag/truelag/replicator/internal/target"
)

// The table exists only on a target that has had a cut-over.
const createEnded = `CREATE TABLE IF NOT EXISTS truelag.ended (
	pipeline VARBINARY(255) NOT NULL PRIMARY KEY,
	lineage  VARCHAR(32) NOT NULL COMMENT 'of the checkpoint that has ended; a reset begins another',
	cutover  MEDIUMBLOB NOT NULL COMMENT 'its time and the way back, as JSON'
) ENGINE=InnoDB CHARSET=ascii`

// End records that a cut-over has ended the pipeline. The caller must hold the Lease, and must have stopped applying.
//
// It also pauses the pipeline. That holds back a version of truelag which knows no cut-over,
// and tells the pipeline of the way back that there is no loop.
func End(ctx context.Context, to *target.Server, pipeline string, record []byte) error {
	if _, err := to.DB.ExecContext(ctx, createEnded); err != nil {
		return explain(to, err)
	}
	lineage, err := ReadLineage(ctx, to, pipeline)
	if err != nil {
		return err
	}
	insert := fmt.Sprintf("REPLACE INTO truelag.ended VALUES (%s, %s, %s)", target.Literal(pipeline), target.Literal(lineage), target.Literal(string(record)))
	return transact(ctx, to, insert, upsertHistory(pipeline, "paused = TRUE"))
}

// ReadEnd returns the record that End has stored, or nil if the pipeline has not ended.
func ReadEnd(ctx context.Context, to *target.Server, pipeline string) (record []byte, err error) {
	query := "SELECT cutover FROM truelag.ended JOIN truelag.checkpoint USING (pipeline, lineage)" + wherePipeline(pipeline)
	err = to.DB.QueryRowContext(ctx, query).Scan(&record)
	if errors.Is(err, sql.ErrNoRows) || isAbsent(err) {
		return nil, nil
	}
	return record, explain(to, err)
}

// CountPrepared returns how many of the source's XA transactions are prepared, and have neither committed nor rolled back.
func CountPrepared(ctx context.Context, to *target.Server, pipeline string) (count int, err error) {
	err = to.DB.QueryRowContext(ctx, "SELECT COUNT(DISTINCT xid) FROM truelag.prepared"+wherePipeline(pipeline)).Scan(&count)
	return count, explain(to, err)
}
