package writer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ProbeTable is where the rows writer is tested. It has one column, id INT PRIMARY KEY, and stays empty.
var ProbeTable = ddl.Name{Schema: rules.OwnSchema, Table: "probe"}

// Why is the reason for a choice of writer, and what would allow the faster one.
type Why struct{ Reason, Fix string }

func (w Why) String() string {
	if w.Fix == "" {
		return w.Reason
	}
	return w.Reason + "; for the faster rows writer, " + w.Fix
}

// Choose returns the writer for a target. The rows writer must first pass a test on ProbeTable.
func Choose(ctx context.Context, wanted Kind, source server.Flavor, to *target.Server) (Writer, Why, error) {
	kind, why, err := choose(ctx, wanted, source, to, probe)
	if err != nil {
		return nil, why, err
	}
	if kind == Rows {
		return rowsWriter{}, Why{Reason: "the target applies row events, and reports a missing and a duplicate row"}, nil
	}
	w, err := newSQL(ctx, to)
	return w, why, err
}

// Foresee is like Choose, as far as can be told without writing.
func Foresee(ctx context.Context, wanted Kind, source server.Flavor, to *target.Server) (Kind, Why, error) {
	return choose(ctx, wanted, source, to, func(ctx context.Context, conn *target.Conn) error {
		_, err := rowsWriter{}.Attach(ctx, conn)
		return err
	})
}

func choose(ctx context.Context, wanted Kind, source server.Flavor, to *target.Server, test func(context.Context, *target.Conn) error) (Kind, Why, error) {
	switch {
	case wanted == SQL:
		return SQL, Why{Reason: "the config asks for it"}, nil
	case source != to.Flavor && wanted == Rows:
		return "", Why{}, fault.Stopf("set `writer: auto`", "the rows writer cannot write from %s to %s", source, to.Flavor)
	case source != to.Flavor:
		return SQL, Why{Reason: fmt.Sprintf("the source is %s and the target %s", source, to.Flavor)}, nil
	}
	conn, err := to.Connect(ctx)
	if err != nil {
		return "", Why{}, err
	}
	defer conn.Close()
	err = test(ctx, conn)
	if !fault.IsRefusal(err) {
		return Rows, Why{Reason: "the target accepts the BINLOG statement"}, err
	}
	stop := fault.AsStop(err)
	if stop == nil {
		stop = fault.Stopf(fmt.Sprintf("run GRANT %s ON *.* TO %s", Privilege(to.Info), to.Account), "the target refuses the BINLOG statement: %w", err)
	}
	if wanted == Rows {
		return "", Why{}, fault.Stopf(stop.Fix+", or set `writer: auto`", "the rows writer cannot be used: %w", stop.Cause)
	}
	return SQL, Why{server.Mask(stop.Cause), stop.Fix}, nil
}

// Privilege names the privilege that the BINLOG statement needs.
func Privilege(to server.Info) string {
	switch {
	case to.Flavor == server.MariaDB:
		return "BINLOG REPLAY"
	case to.IsMySQL(8, 0, 18):
		return "REPLICATION_APPLIER"
	}
	return "SUPER"
}

// probe tests that the target applies row events, and reports a duplicate and a missing row.
func probe(ctx context.Context, conn *target.Conn) error {
	session, err := rowsWriter{}.Attach(ctx, conn)
	if err != nil {
		return err
	}
	table := &schema.Table{Definition: &schema.Definition{Name: ProbeTable}}
	table.Log = binlog.IntegerTable(ProbeTable.Schema, ProbeTable.Table, 1)
	id := rand.Uint32N(1 << 30) // With random keys, pipelines that share the target do not wait for each other.
	write := func(op binlog.Op, row binlog.Row) error {
		if err := session.Write(ctx, []Run{{Shape: binlog.Shape{Op: op}, Table: table, Rows: []binlog.Row{row}}}); err != nil {
			return err
		}
		return conn.Flush(ctx)
	}
	image := func(id uint32) []byte { return binary.LittleEndian.AppendUint32([]byte{0}, id) }

	conn.Queue("BEGIN")
	if err := write(binlog.Insert, binlog.Row{After: image(id)}); err != nil {
		return err
	}
	rows, err := server.Query(ctx, conn, fmt.Sprintf("SELECT 1 FROM %s WHERE id = %d", ProbeTable.Quoted(), id))
	if err != nil {
		return err
	}
	if len(rows) != 1 {
		return fault.Stopf("use a target that applies it", "the target accepts the BINLOG statement and ignores it")
	}
	return errors.Join(
		mustFail(write(binlog.Insert, binlog.Row{After: image(id)}), errno.DuplicateKey),
		mustFail(write(binlog.Delete, binlog.Row{Before: image(id + 1)}), errno.MissingRow),
		conn.Rollback(ctx))
}

func mustFail(err error, errno uint16) error {
	switch {
	case err == nil:
		return fault.Stopf("unset slave_skip_errors and slave_exec_mode there", "the target hides error %d from row events", errno)
	case server.Errno(err) == errno:
		return nil
	}
	return err
}
