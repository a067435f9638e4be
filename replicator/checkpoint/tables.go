package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/target"
)

// The formats of a checkpoint's row.
const (
	wholeFormat = 1
	// splitFormat leaves out of the row the GTIDs that are in truelag.settled.
	splitFormat = 2
)

var tables = []struct{ name, columns string }{
	{"checkpoint", `
		pipeline    VARBINARY(255) NOT NULL PRIMARY KEY,
		format      INT NOT NULL,
		lineage     VARCHAR(32) NOT NULL COMMENT 'tells this row from an earlier one of the same name',
		owner       BIGINT UNSIGNED NOT NULL COMMENT 'rises at each takeover',
		commits     BIGINT UNSIGNED NOT NULL COMMENT 'rises at each move',
		flavor      VARCHAR(16) NOT NULL,
		gtids       MEDIUMTEXT COMMENT 'NULL for a source without GTIDs; in format 2, add those in truelag.settled',
		server      VARCHAR(64) NOT NULL COMMENT 'whose binlog it is, without GTIDs',
		file        VARBINARY(512) NOT NULL,
		file_offset BIGINT UNSIGNED NOT NULL,
		intent      MEDIUMBLOB COMMENT 'DDL that may have run'`},
	{"settled", `
		pipeline VARBINARY(255) NOT NULL PRIMARY KEY,
		gtids    MEDIUMTEXT NOT NULL COMMENT 'the older part of a checkpoint of format 2'`},
	{"prepared", `
		pipeline VARBINARY(255) NOT NULL,
		xid      VARBINARY(300) NOT NULL,
		chunk    INT NOT NULL,
		events   MEDIUMBLOB NOT NULL COMMENT 'a binlog file with the rows of a prepared XA transaction',
		PRIMARY KEY (pipeline, xid, chunk)`},
	{"probe", "id INT PRIMARY KEY"},
}

// install creates the tables that are missing.
func install(ctx context.Context, to *target.Server) error {
	all, create := []string{}, "CREATE DATABASE IF NOT EXISTS truelag"
	for _, table := range tables {
		all = append(all, "truelag."+table.name)
		create += "; CREATE TABLE IF NOT EXISTS truelag." + table.name + " (" + table.columns + ") ENGINE=InnoDB CHARSET=ascii"
	}
	_, err := to.DB.ExecContext(ctx, "SELECT 1 FROM "+strings.Join(all, ",")+" LIMIT 0")
	if errno := server.Errno(err); errno == fault.NoTable || errno == fault.NoDatabase {
		_, err = to.DB.ExecContext(ctx, create)
	}
	return explain(to, err)
}

func explain(to *target.Server, err error) error {
	if fault.IsDenial(err) {
		return fmt.Errorf("cannot keep the checkpoint: %w; run: GRANT ALL ON truelag.* TO %s", err, to.Account)
	}
	return err
}

type row struct {
	lineage        string
	owner, commits uint64
	place          Place
	intent         []byte
	settled        position.Set // a part of place
}

// Read returns a pipeline's checkpoint, and false if it has none.
func Read(ctx context.Context, to *target.Server, pipeline string) (Place, bool, error) {
	r, err := read(ctx, to, pipeline)
	if errno := server.Errno(err); errors.Is(err, sql.ErrNoRows) || errno == fault.NoTable || errno == fault.NoDatabase {
		return Place{}, false, nil
	}
	return r.place, err == nil, explain(to, err)
}

func read(ctx context.Context, to *target.Server, pipeline string) (r row, err error) {
	where := " FROM truelag.checkpoint WHERE pipeline = " + target.Literal(pipeline)
	var version int
	if err := to.DB.QueryRowContext(ctx, "SELECT format"+where).Scan(&version); err != nil {
		return r, err
	}
	if version != wholeFormat && version != splitFormat {
		return r, fault.Stopf("run the version of truelag that wrote it", "the checkpoint has format %d, and this truelag knows none past %d", version, splitFormat)
	}
	var gtids sql.NullString
	p := &r.place
	err = to.DB.QueryRowContext(ctx, "SELECT lineage, owner, commits, flavor, gtids, server, file, file_offset, intent"+where).
		Scan(&r.lineage, &r.owner, &r.commits, &p.Flavor, &gtids, &p.Server, &p.File.Name, &p.File.Offset, &r.intent)
	if err != nil {
		return r, err
	}
	p.ByGTID = gtids.Valid
	if p.GTIDs, err = position.ParseSet(gtids.String); err != nil {
		return r, fault.Stopf("correct the row in truelag.checkpoint", "the checkpoint's GTIDs cannot be read: %w", err)
	}
	if version == splitFormat {
		r.settled, err = readSettled(ctx, to, pipeline)
		p.GTIDs = p.GTIDs.Union(r.settled)
	}
	return r, err
}

func readSettled(ctx context.Context, to *target.Server, pipeline string) (settled position.Set, err error) {
	var text string
	err = to.DB.QueryRowContext(ctx, "SELECT gtids FROM truelag.settled WHERE pipeline = "+target.Literal(pipeline)).Scan(&text)
	if err == nil {
		settled, err = position.ParseSet(text)
	} else if !errors.Is(err, sql.ErrNoRows) && server.Errno(err) != fault.NoTable {
		return settled, err
	}
	if err != nil { // not wrapped: half a checkpoint must not pass for none
		return settled, fault.Stopf("restore its row in truelag.settled", "the older part of the checkpoint cannot be read: %v", err)
	}
	return settled, nil
}
