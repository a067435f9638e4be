package server

import (
	"context"
	"database/sql"
	"net"
	"strings"
)

// placement is what a server's settings say of its place among other servers. It holds for as long as a connection does.
type placement struct {
	known           bool
	addresses       []string // as its replicas may spell it
	cluster         string
	storageReadOnly bool // innodb_read_only, as on an Aurora reader, where read_only is off
}

// readPlacement asks once for each connection. SHOW VARIABLES is slow, but takes names that a server does not have.
func (c *Conn) readPlacement(ctx context.Context, conn *sql.Conn) error {
	if c.placement.known {
		return nil
	}
	rows, err := Query(ctx, conn, "SHOW GLOBAL VARIABLES WHERE variable_name IN "+
		"('hostname', 'report_host', 'port', 'innodb_read_only', 'wsrep_on', 'aurora_version')")
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row.Text("variable_name")] = row.Text("value")
	}

	p := placement{known: true, storageReadOnly: values["innodb_read_only"] == "ON"}
	switch {
	case values["wsrep_on"] == "ON":
		p.cluster = "a Galera cluster"
	case values["aurora_version"] != "":
		p.cluster = "an Aurora cluster"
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
