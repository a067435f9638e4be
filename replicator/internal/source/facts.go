package source

import (
	"context"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/loop"
)

// Facts is what a source says of itself.
type Facts struct {
	server.Info
	HasGTIDs bool
	// Mark tells the server from every other. See loop.Mark.
	Mark string
	vars map[string]string
	// hasChannel says that the server has a source of its own, and replicating says that an applier runs.
	// Both are false if the account may not read replica status. Then channelsErr holds the server's refusal.
	hasChannel  bool
	replicating bool
	channelsErr error
}

func (f Facts) isWritable() bool { return f.vars["read_only"] == "OFF" }

// factVariables lists the global variables that Facts holds, by the names that a server has for them.
func factVariables(info server.Info) []string {
	names := []string{"log_bin", "binlog_format", "read_only"}
	switch {
	case info.Flavor == server.MariaDB:
		return append(names, "log_slave_updates", "gtid_slave_pos")
	case info.IsMySQL(8, 0, 26):
		return append(names, "log_replica_updates", "gtid_mode")
	}
	return append(names, "log_slave_updates", "gtid_mode")
}

// Inspect asks a source for its Facts.
func Inspect(ctx context.Context, q server.Querier) (f Facts, err error) {
	f.Info, err = server.Identify(ctx, q)
	if err != nil {
		return f, err
	}
	f.vars, err = server.KnownVariables(ctx, q, factVariables(f.Info)...)
	if err != nil {
		return f, err
	}
	f.Mark, err = loop.Mark(ctx, q)
	if err != nil {
		return f, err
	}
	f.HasGTIDs = f.Flavor == server.MariaDB || f.vars["gtid_mode"] == "ON"
	channels, err := server.Query(ctx, q, f.ReplicaStatusSQL())
	f.hasChannel = len(channels) > 0
	for _, channel := range channels {
		f.replicating = f.replicating || channel.Text("replica_sql_running") == "Yes"
	}
	if fault.IsDenial(err) {
		f.channelsErr = err
		return f, nil
	}
	return f, err
}

// CheckSuitable returns a Stop unless the source's binlog holds all its changes, as rows.
func (f Facts) CheckSuitable() error {
	switch {
	case f.vars["log_bin"] != "ON":
		return fault.Stopf("start it with log_bin, then resume", "the source keeps no binlog")
	case f.vars["binlog_format"] != "ROW":
		return fault.Stopf("run SET GLOBAL binlog_format=ROW there and put it in its option file, reconnect its clients, then resume",
			"the source does not log rows: its binlog_format is %s", f.vars["binlog_format"])
	case f.replicating && f.vars["log_slave_updates"] != "ON" && f.vars["log_replica_updates"] != "ON":
		return fault.Stopf("start it with log_slave_updates, or read from its own source", "the source is a replica that does not log what it applies")
	}
	return nil
}

// checkCanResume returns a Stop if the server's flavor, GTID mode or identity rules out going on from a position.
func (f Facts) checkCanResume(p checkpoint.ResumePosition) error {
	name := checkpoint.ServerName(f.Identity)
	switch {
	case f.Flavor != p.Flavor:
		return fault.Stopf(checkpoint.StartOver, "the checkpoint is from a %s source, and this one is %s", p.Flavor, f.Flavor)
	case p.ByGTID && !f.HasGTIDs:
		return fault.Stopf("set gtid_mode=ON there, then resume", "the checkpoint is a GTID set, and the source has GTIDs off")
	case !p.ByGTID && name != p.Server:
		return fault.Stopf("go back to that server; or "+checkpoint.StartOver, "the checkpoint is an offset in the binlog of %s, and the source is %s: only GTIDs can follow a failover", p.Server, name)
	}
	return nil
}

// End returns the position of all that the source has logged. Its two notations are read one after the other.
func End(ctx context.Context, q server.Querier, info server.Info) (end position.Position, err error) {
	end.GTIDs, err = info.LoggedGTIDs(ctx, q)
	if err == nil {
		end.File, err = LastFile(ctx, q, info)
	}
	return end, err
}

// LastFile returns the end of the source's binlog, or an error with the grant for that.
func LastFile(ctx context.Context, q server.Querier, info server.Info) (position.File, error) {
	end, err := info.BinlogEnd(ctx, q)
	if fault.IsDenial(err) {
		err = fmt.Errorf("%w; run: GRANT REPLICATION CLIENT ON *.* TO %s", err, info.Account)
	}
	return end, err
}

// clockDiff returns this host's clock minus the source's.
func clockDiff(ctx context.Context, q server.Querier) (time.Duration, error) {
	var micros int64
	asked := time.Now()
	err := q.QueryRowContext(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))").Scan(&micros)
	return asked.Add(time.Since(asked) / 2).Sub(time.UnixMicro(micros)), err
}
