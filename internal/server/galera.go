package server

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const galeraSQL = `SHOW GLOBAL STATUS WHERE Variable_name IN ('wsrep_local_state_uuid', 'wsrep_last_committed', 'wsrep_gcomm_uuid',
 'wsrep_cluster_conf_id', 'wsrep_cluster_size', 'wsrep_cluster_status', 'wsrep_ready', 'wsrep_local_state', 'wsrep_local_recv_queue',
 'wsrep_flow_control_requested', 'wsrep_flow_control_sent', 'wsrep_flow_control_paused_ns')`

// noSyncWaitSQL overrides a global wsrep_sync_wait, under which a node that is behind would not answer.
const noSyncWaitSQL = "SET SESSION wsrep_sync_wait = 0"

var readClusterEnd = Action{Name: "wait for it to reach the end of its cluster"}

// runsGalera takes the server's variables. Percona XtraDB Cluster has no global wsrep_on.
func runsGalera(v variables) bool {
	return v["wsrep_provider"] != "" && v["wsrep_provider"] != "none" && v["wsrep_on"] != "OFF"
}

func parseGalera(rows []Row) *reading.Galera {
	const noCluster = "00000000-0000-0000-0000-000000000000"
	v := statusVariables(rows)
	g := &reading.Galera{
		NodeID:        v["wsrep_gcomm_uuid"],
		ViewID:        v.count("wsrep_cluster_conf_id").Value,
		Size:          v.count("wsrep_cluster_size").Value,
		Primary:       v["wsrep_cluster_status"] == "Primary",
		Ready:         v["wsrep_ready"] == "ON",
		ReceiveQueue:  v.count("wsrep_local_recv_queue").Value,
		PausesCluster: v["wsrep_flow_control_requested"] == "true",
		PausesSent:    v.count("wsrep_flow_control_sent").Value,
		Paused:        reading.Seconds(v.number("wsrep_flow_control_paused_ns") / 1e9),
	}
	if state := v.count("wsrep_local_state").Value; state <= uint64(reading.GaleraSynced) {
		g.State = reading.GaleraState(state)
	}
	// A node without a position shows -1, which some versions print as an unsigned number.
	committed, err := strconv.ParseInt(v["wsrep_last_committed"], 10, 64)
	if err == nil && committed >= 0 && v["wsrep_local_state_uuid"] != noCluster {
		g.ClusterUUID = v["wsrep_local_state_uuid"]
		g.LastCommitted = uint64(committed)
	}
	return g
}

// GaleraEnd waits until the node has applied all that its cluster committed before the call, and then reads its position.
// That tells where the cluster is, even if the other nodes cannot be read. It needs a connection of its own.
func (c *Conn) GaleraEnd(ctx context.Context) (g *reading.Galera, read reading.Bracket, err error) {
	err = c.Do(ctx, readClusterEnd, func(conn *sql.Conn) error {
		read.Asked = time.Now()
		results, err := QueryAll(ctx, conn, "SET SESSION wsrep_sync_wait = 15; "+galeraSQL+"; "+noSyncWaitSQL)
		read.Answered = time.Now()
		if err != nil {
			return err
		}
		g = parseGalera(slices.Concat(results...))
		if !g.IsServing() {
			return errors.New("it is not in the primary component")
		}
		return nil
	})
	return g, read, err
}

// statusVariables takes the rows of SHOW STATUS, and gives each name in lower case and in MySQL 8.4's words.
func statusVariables(rows []Row) variables {
	v := make(variables, len(rows))
	for _, row := range rows {
		v[toModernNames.Replace(strings.ToLower(row.Text("variable_name")))] = row.Text("value")
	}
	return v
}
