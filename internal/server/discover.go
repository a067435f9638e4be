package server

import (
	"context"
	"database/sql"
	"net"
	"slices"
	"strings"
)

// ListReplicas is needed only to find a topology, not to monitor it.
var ListReplicas = Action{"list its replicas", func(Info) []string { return []string{"PROCESS ON *.*"} }}

// Neighbours returns the addresses at which the server's sources and replicas probably listen.
//
// A replica tells its source its port, but its host only if report_host is set. The process list has every
// replica's host, and no port. So each such host is paired with each such port.
func (c *Conn) Neighbours(ctx context.Context) (addresses []string, err error) {
	err = c.Do(ctx, ListReplicas, func(conn *sql.Conn) error {
		results, err := queryAll(ctx, conn, "SELECT @@port AS port, (SELECT COUNT(*) FROM information_schema.innodb_trx); "+
			"SELECT host FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'; "+c.ReplicaStatusSQL())
		if err != nil {
			return err
		}
		for _, channel := range results[2] {
			addresses = append(addresses, net.JoinHostPort(channel.Text("source_host"), channel.Text("source_port")))
		}
		list := "SHOW SLAVE HOSTS"
		if c.IsMySQL(8, 0, 22) {
			list = "SHOW REPLICAS"
		}
		registered, err := Query(ctx, conn, list)
		var ports []string
		switch {
		case Errno(err) == 1227: // that takes a replication account's grant; replicas mostly use their source's port
			ports = []string{results[0][0].Text("port")}
		case err != nil:
			return err
		}
		for _, replica := range registered {
			if replica.Text("host") == "" {
				ports = append(ports, replica.Text("port"))
			} else {
				addresses = append(addresses, net.JoinHostPort(replica.Text("host"), replica.Text("port")))
			}
		}
		slices.Sort(ports)
		ports = slices.Compact(ports)
		for _, dump := range results[1] {
			host := dump.Text("host")
			host = strings.Trim(host[:max(0, strings.LastIndexByte(host, ':'))], "[]")
			for _, port := range ports {
				addresses = append(addresses, net.JoinHostPort(host, port))
			}
		}
		return nil
	})
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}
