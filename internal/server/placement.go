package server

import (
	"context"
	"database/sql"
	"net"
	"strings"
)

// placement is what a server's settings say about its addresses and its cluster. It is valid for as long as the connection lasts.
type placement struct {
	loaded          bool
	addresses       []string // Its replicas may know the server by any of these.
	isGalera        bool
	auroraInstance  string // This is aurora_server_id, which only Aurora has.
	storageReadOnly bool   // This is innodb_read_only. An Aurora reader has it on, and read_only off.
}

// readPlacement runs once for each connection. SHOW VARIABLES is slow, but it accepts names that a server does not have.
func (c *Conn) readPlacement(ctx context.Context, conn *sql.Conn) error {
	if c.placement.loaded {
		return nil
	}
	values, err := Variables(ctx, conn, "hostname", "report_host", "port", "innodb_read_only",
		"wsrep_on", "wsrep_provider", "aurora_server_id")
	if err != nil {
		return err
	}

	p := placement{loaded: true, storageReadOnly: values["innodb_read_only"] == "ON"}
	p.auroraInstance = values["aurora_server_id"]
	p.isGalera = runsGalera(values)
	if p.isGalera {
		if _, err := conn.ExecContext(ctx, noSyncWaitSQL); err != nil {
			return err
		}
	}
	shortHost, _, _ := strings.Cut(values["hostname"], ".")
	for _, host := range []string{shortHost, values["report_host"]} {
		if host != "" {
			p.addresses = append(p.addresses, host+":"+values["port"])
		}
	}
	if remote, ok := (*c.socket.Load()).RemoteAddr().(*net.TCPAddr); ok {
		p.addresses = append(p.addresses, remote.String())
	}
	c.placement = p
	return nil
}
