package server

import (
	"context"
	"database/sql"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// These actions are needed only to find a topology, not to monitor it.
var (
	listReaders  = Action{"see who reads its binlog", func(Info) []string { return []string{"PROCESS ON *.*"} }}
	listReplicas = Action{"list its replicas", func(i Info) []string {
		if i.Flavor == MariaDB && i.Version.AtLeast(10, 5, 2) {
			return []string{"REPLICATION MASTER ADMIN ON *.*"}
		}
		return []string{"REPLICATION SLAVE ON *.*"}
	}}
)

// BinlogReader is a connection that reads a server's binlog. It may be a replica's, or that of a tool.
type BinlogReader struct{ Host, User string }

// RegisteredReplica is what a connected replica has told its source. The replica can say anything.
type RegisteredReplica struct {
	reading.Identity
	Host string // On MySQL, this is empty unless the replica sets report_host.
	Port string
}

// BinlogReaders lists the connections that read the server's binlog.
func (c *Conn) BinlogReaders(ctx context.Context) ([]BinlogReader, error) {
	// Without PROCESS the process list is merely short. The tiny table innodb_cmp is read because that fails instead.
	rows, err := c.lastResult(ctx, listReaders, "SELECT COUNT(*) FROM information_schema.innodb_cmp; "+
		"SELECT host, user FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
	var readers []BinlogReader
	for _, row := range rows {
		hostAndPort := row.Text("host")
		host := hostAndPort[:max(0, strings.LastIndexByte(hostAndPort, ':'))]
		readers = append(readers, BinlogReader{Host: strings.Trim(host, "[]"), User: row.Text("user")})
	}
	return readers, err
}

// ReplicasSQL returns this server's statement for the replicas that are connected to it.
func (i Info) ReplicasSQL() string {
	if i.IsMySQL(8, 0, 22) {
		return "SHOW REPLICAS"
	}
	return "SHOW SLAVE HOSTS"
}

// RegisteredReplicas lists the server's connected replicas. A source knows nothing of a replica that is stopped.
func (c *Conn) RegisteredReplicas(ctx context.Context) ([]RegisteredReplica, error) {
	if err := c.Connect(ctx); err != nil {
		return nil, err
	}
	rows, err := c.lastResult(ctx, listReplicas, c.ReplicasSQL())
	var replicas []RegisteredReplica
	for _, row := range rows {
		identity := reading.Identity{ServerID: uint32(row.Uint("server_id")), UUID: row.Text("replica_uuid")}
		replicas = append(replicas, RegisteredReplica{Identity: identity, Host: row.Text("host"), Port: row.Text("port")})
	}
	return replicas, err
}

// lastResult returns the rows of the last statement.
func (c *Conn) lastResult(ctx context.Context, action Action, statements string) (rows []Row, err error) {
	err = c.Do(ctx, action, func(conn *sql.Conn) error {
		results, err := QueryAll(ctx, conn, statements)
		if err == nil {
			rows = results[len(results)-1]
		}
		return err
	})
	return rows, err
}
