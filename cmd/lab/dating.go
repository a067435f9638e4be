package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

var _ = register("dating", "Measure `truelag status` on replicas that were stopped long before it runs.",
	func(cmd *kingpin.CmdClause) func(*run) {
		withGTIDs := cmd.Flag("server", "A server to measure on with GTIDs. The default is all.").Default(versionNames()...).Enums(versionNames()...)
		byOffset := cmd.Flag("by-offset", "A server to measure on without GTIDs.").Default(string(lab.MySQL57), string(lab.MySQL84)).Enums(versionNames()...)
		stopped := cmd.Flag("stopped", "How long the replicas have been stopped.").Default("10m").Duration()
		backlog := cmd.Flag("backlog", "How many MiB of binlog each is behind.").Default("1024").Int()
		return func(r *run) {
			truelag()
			var all []stoppedPair
			for _, v := range *withGTIDs {
				all = append(all, stopPair(r, lab.Version(v), lab.Channel{}, *backlog))
			}
			for _, v := range *byOffset {
				all = append(all, stopPair(r, lab.Version(v), lab.Channel{ByOffset: true}, *backlog))
			}
			fmt.Fprintf(os.Stderr, "All replicas are stopped. Waiting for %v.\n", *stopped)
			time.Sleep(*stopped)
			tableHead(fmt.Sprintf("`truelag status`, %d MiB of binlog behind", *backlog),
				"server", "replicates by", "true lag", "error", "stated uncertainty", "answers in")
			for _, p := range all {
				p.measure(r)
			}
		}
	})

// stoppedPair is a source, and a replica that was stopped while the source was under load.
type stoppedPair struct {
	lab.Pair
	method string
}

func stopPair(r *run, v lab.Version, c lab.Channel, backlogMiB int) stoppedPair {
	method, flags := "GTID", []string{}
	if c.ByOffset {
		method, flags = "offset", []string{lab.WithoutGTIDs}
	}
	p := lab.StartPair(r, v, c, flags...)
	p.Source.MonitorAccount(inspect.ReadBinlog)
	p.Replica.MonitorAccount(inspect.ReadBinlog)
	p.Source.Exec("CREATE TABLE lab.filler (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO lab.filler VALUES (1, 0, REPEAT('f', 1 << 19))")
	p.Replica.CatchUp(p.Source)
	p.Replica.Replica("STOP REPLICA")
	lab.Wait(r, "the load to go on", func() bool { return p.Load.Truth(p.Replica) > 2 })
	p.Load.Pause()
	// Each update logs the row twice, which makes 1 MiB.
	for range backlogMiB {
		p.Source.Exec("UPDATE lab.filler SET n = n + 1")
	}
	var logged uint64
	for _, file := range p.Source.Rows("SHOW BINARY LOGS") {
		logged += file.Uint("file_size")
	}
	if logged < uint64(backlogMiB)<<20 {
		r.Fatalf("%s has logged only %d bytes", v, logged)
	}
	return stoppedPair{p, method}
}

// measure runs the command as a DBA would, with the least grants and REPLICATION SLAVE.
func (p stoppedPair) measure(r *run) {
	cmd := lab.Command(r, truelag(), "status", "--json", "--user=truelag", "--server="+p.Source.Address, "--server="+p.Replica.Address)
	cmd.Env = append(cmd.Env, "TRUELAG_PASSWORD="+lab.MonitorPassword, "HOME="+lab.TempDir(r))
	cmd.Stderr = os.Stderr
	start := time.Now()
	out, _ := cmd.Output() // It exits with 1, because the replica is stopped.
	took := time.Since(start)
	var s status.Status
	lab.Must(r, json.Unmarshal(out, &s))

	replica := s.Topologies[0].Replicas[0]
	truth := p.Load.Age(int(p.Replica.Int("SELECT COALESCE(MAX(id), 0) FROM "+p.Load.Table)), s.At)
	lagError, uncertainty := "unknown", "-"
	if replica.Lag.Known {
		lagError = fmt.Sprintf("%+.3f s", float64(replica.Lag.Value-truth))
		uncertainty = fmt.Sprintf("%.2f s", float64(replica.Uncertainty.Value))
	}
	tableRow(fmt.Sprint(p.Source.Info.Flavor, " ", p.Source.Info.Version), p.method, truth.String(), lagError, uncertainty, fmt.Sprintf("%.2f s", took.Seconds()))
}
