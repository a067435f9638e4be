package server

import (
	"context"
	"database/sql"
	"net"
	"slices"
	"strings"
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

// Neighbours is what a server reports about its sources and replicas.
type Neighbours struct {
	Addresses []string // They probably listen at these addresses.
	Readers   []string // This has the host of each connection that reads the server's binlog.
	Hidden    []error  // This has an error for each query that the account may not run.
}

// Neighbours asks for the server's sources and its connected replicas. A source knows nothing of a replica that is stopped.
//
// A replica tells its source its port, but its host only if report_host is set. The process list has every
// replica's host, and no port. So each such host is paired with each such port.
func (c *Conn) Neighbours(ctx context.Context) (Neighbours, error) {
	var n Neighbours
	// Without PROCESS the process list is merely short, but innodb_trx fails.
	dumps, err := c.queryIfAllowed(ctx, &n, listReaders, "SELECT COUNT(*) FROM information_schema.innodb_trx; "+
		"SELECT host FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
	if err != nil {
		return n, err
	}
	for _, dump := range dumps {
		hostAndPort := dump.Text("host")
		host := hostAndPort[:max(0, strings.LastIndexByte(hostAndPort, ':'))]
		n.Readers = append(n.Readers, strings.Trim(host, "[]"))
	}
	channels, err := c.queryIfAllowed(ctx, &n, ReadStatus, c.ReplicaStatusSQL())
	if err != nil {
		return n, err
	}
	for _, channel := range channels {
		n.Addresses = append(n.Addresses, net.JoinHostPort(channel.Text("source_host"), channel.Text("source_port")))
	}
	err = c.addReplicas(ctx, &n)
	slices.Sort(n.Addresses)
	n.Addresses = slices.Compact(n.Addresses)
	return n, err
}

// ReplicasSQL returns this server's statement for the replicas that are connected to it.
func (i Info) ReplicasSQL() string {
	if i.IsMySQL(8, 0, 22) {
		return "SHOW REPLICAS"
	}
	return "SHOW SLAVE HOSTS"
}

// addReplicas adds the addresses of the connected replicas to n. It must run after n.Readers has been filled.
func (c *Conn) addReplicas(ctx context.Context, n *Neighbours) error {
	deniedBefore := len(n.Hidden)
	registered, err := c.queryIfAllowed(ctx, n, listReplicas, c.ReplicasSQL())
	if err == nil && len(n.Hidden) > deniedBefore {
		// The account may not list the replicas, which mostly use the same port as their source.
		registered, err = c.queryIfAllowed(ctx, n, ReadSettings, "SELECT @@port AS port")
	}
	ports := map[string]bool{}
	for _, replica := range registered {
		if replica.Text("host") == "" {
			ports[replica.Text("port")] = true
		} else {
			n.Addresses = append(n.Addresses, net.JoinHostPort(replica.Text("host"), replica.Text("port")))
		}
	}
	for _, host := range n.Readers {
		for port := range ports {
			n.Addresses = append(n.Addresses, net.JoinHostPort(host, port))
		}
	}
	return err
}

// queryIfAllowed returns the rows of the last statement. If a grant is missing, it notes that in n and returns none.
func (c *Conn) queryIfAllowed(ctx context.Context, n *Neighbours, action Action, statements string) (rows []Row, err error) {
	err = c.Do(ctx, action, func(conn *sql.Conn) error {
		results, err := queryAll(ctx, conn, statements)
		if err == nil {
			rows = results[len(results)-1]
		}
		return err
	})
	if err != nil && AsFault(err).Denied {
		n.Hidden = append(n.Hidden, err)
		return nil, nil
	}
	return rows, err
}
