package checkpoint

import (
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// The formats of a checkpoint.
const (
	// wholeFormat is one row of truelag.checkpoint.
	wholeFormat = 1
	// splitFormat leaves out of that row the GTIDs that are in truelag.settled.
	splitFormat = 2
	// historyFormat adds the fingerprint, and a row of truelag.history.
	historyFormat = 3
	// copyingFormat is historyFormat for as long as a copy is not whole. An older truelag refuses it, and so cannot follow half a table.
	copyingFormat = 4
)

// The columns that historyFormat added to truelag.checkpoint.
const (
	fingerprintColumn = "fingerprint VARBINARY(2048) COMMENT 'recognises the last transaction applied'"
	viaColumn         = "via VARBINARY(4096) COMMENT 'the servers that the changes have passed through'"
)

var tables = []struct{ name, columns string }{
	{"checkpoint", `
		pipeline    VARBINARY(255) NOT NULL PRIMARY KEY,
		format      INT NOT NULL,
		lineage     VARCHAR(32) NOT NULL COMMENT 'tells this row from an earlier one of the same name',
		owner       BIGINT UNSIGNED NOT NULL COMMENT 'rises at each takeover',
		commits     BIGINT UNSIGNED NOT NULL COMMENT 'rises at each move',
		flavor      VARCHAR(16) NOT NULL,
		gtids       MEDIUMTEXT COMMENT 'NULL for a source without GTIDs; add those in truelag.settled',
		server      VARCHAR(64) NOT NULL COMMENT 'the source at the start; without GTIDs, whose binlog it is',
		file        VARBINARY(512) NOT NULL,
		file_offset BIGINT UNSIGNED NOT NULL,
		intent      MEDIUMBLOB COMMENT 'DDL that may have run',
		` + fingerprintColumn + "," + viaColumn},
	{"settled", `
		pipeline VARBINARY(255) NOT NULL PRIMARY KEY,
		gtids    MEDIUMTEXT NOT NULL COMMENT 'the older part of a checkpoint'`},
	{"history", `
		pipeline   VARBINARY(255) NOT NULL PRIMARY KEY,
		paused     BOOL NOT NULL DEFAULT FALSE,
		began_from MEDIUMBLOB COMMENT 'the start, as JSON; NULL until the pipeline has begun',
		rules      MEDIUMBLOB COMMENT 'the rules in force, as JSON'`},
	{"prepared", `
		pipeline VARBINARY(255) NOT NULL,
		xid      VARBINARY(300) NOT NULL,
		chunk    INT NOT NULL,
		events   MEDIUMBLOB NOT NULL COMMENT 'a binlog file with the rows of a prepared XA transaction',
		PRIMARY KEY (pipeline, xid, chunk)`},
	{"probe", "id INT PRIMARY KEY"},
}

// Install creates the tables and the columns that are missing.
func Install(ctx context.Context, to *target.Server) error {
	var all []string
	create := "CREATE DATABASE IF NOT EXISTS truelag"
	for _, table := range tables {
		all = append(all, "truelag."+table.name)
		create += "; CREATE TABLE IF NOT EXISTS truelag." + table.name + " (" + table.columns + ") ENGINE=InnoDB CHARSET=ascii"
	}
	probe := "SELECT fingerprint FROM " + strings.Join(all, ",") + " LIMIT 0"
	_, err := to.DB.ExecContext(ctx, probe)
	if isAbsent(err) {
		_, err = to.DB.ExecContext(ctx, create+";"+probe)
	}
	if server.Errno(err) == errno.NoColumn {
		err = addColumns(ctx, to)
	}
	return explain(to, err)
}

// addColumns upgrades the table. Where the server allows, the new columns are invisible,
// so that a row which was saved before the upgrade can still be put back.
func addColumns(ctx context.Context, to *target.Server) error {
	const invisible = " /*!80023 INVISIBLE */ /*M!100303 INVISIBLE */"
	_, err := to.DB.ExecContext(ctx, "ALTER TABLE truelag.checkpoint ADD "+fingerprintColumn+invisible+", ADD "+viaColumn+invisible)
	if server.Errno(err) == errno.DuplicateColumn {
		return nil // Another pipeline has added them.
	}
	return err
}

// isAbsent reports whether err says that truelag's tables are not all there.
func isAbsent(err error) bool {
	return errno.IsMissingTable(server.Errno(err))
}

// explain adds the missing grant to a denial.
func explain(to *target.Server, err error) error {
	if fault.IsDenial(err) {
		return fmt.Errorf("cannot keep the checkpoint: %w; run: GRANT ALL ON truelag.* TO %s", err, to.Account)
	}
	return err
}

// transact runs statements as one transaction, in one round trip.
func transact(ctx context.Context, to *target.Server, statements ...string) error {
	conn, err := to.DB.Conn(ctx)
	if err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "BEGIN; "+strings.Join(statements, "; ")+"; COMMIT"); err != nil {
		target.Disconnect(conn) // The transaction is still open.
		return explain(to, err)
	}
	return conn.Close()
}

// wherePipeline returns the clause that selects a pipeline's rows in any of the tables.
func wherePipeline(pipeline string) string { return " WHERE pipeline = " + target.Literal(pipeline) }
