package lab

import (
	"encoding/csv"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// HAProxy is a real HAProxy in front of a read pool.
type HAProxy struct {
	Address string // Clients connect here.

	t     T
	stats string
}

var exampleReplicas = regexp.MustCompile(`(?m)(^ +server db\d .*\n)+`)

// StartHAProxy runs a config like deploy/haproxy/haproxy.cfg, with the lab's addresses in place of its own.
// The checks go to checker, and ask about the topology "lab". They name each replica by its address, which also finds a discovered one.
func StartHAProxy(t T, config, checker string, origin *Server, replicas ...*Server) *HAProxy {
	t.Helper()
	h := &HAProxy{Address: FreeAddress(t), t: t, stats: filepath.Join(TempDir(t), "stats")}
	var servers strings.Builder
	for _, s := range replicas {
		fmt.Fprintf(&servers, "    server %s %[1]s\n", s.Address)
	}
	config = strings.NewReplacer(
		"127.0.0.1:3307", h.Address, "10306", port(checker), "/shop/", "/lab/", "10.0.0.1:3306", origin.Address,
	).Replace(exampleReplicas.ReplaceAllLiteralString(config, servers.String()))
	config = "global\n    nbthread 1\n    maxconn 500\n    stats socket " + h.stats + "\n" + config

	var log LogBuffer
	cmd := Command(t, "haproxy", "-db", "-f", WriteFile(t, "haproxy.cfg", config))
	cmd.Stderr = &log
	process := Background(t, cmd)
	Wait(t, "HAProxy to start", func() bool {
		if process.Exited() {
			t.Fatalf("HAProxy exited:\n%s", log.String())
		}
		_, err := h.showStat()
		return err == nil
	})
	return h
}

// Options returns options that log in as root through the proxy.
func (h *HAProxy) Options() server.Options {
	return server.Options{Address: h.Address, User: "root", TLS: server.TLS{Mode: server.TLSDisabled}}
}

// Has reports whether a replica is in the pool, and has passed a check.
func (h *HAProxy) Has(s *Server) bool {
	h.t.Helper()
	return strings.HasSuffix(h.stat(s, "check_status"), "L7OK") && strings.HasPrefix(h.stat(s, "status"), "UP")
}

// Exits returns how often a replica has left the pool.
func (h *HAProxy) Exits(s *Server) int {
	h.t.Helper()
	n, err := strconv.Atoi(h.stat(s, "chkdown"))
	Must(h.t, err)
	return n
}

func (h *HAProxy) stat(s *Server, column string) string {
	h.t.Helper()
	rows, err := h.showStat()
	Must(h.t, err)
	i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == "replicas" && row[1] == s.Address })
	return rows[i][slices.Index(rows[0], column)]
}

func (h *HAProxy) showStat() ([][]string, error) {
	conn, err := net.Dial("unix", h.stats)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "show stat\n"); err != nil {
		return nil, err
	}
	return csv.NewReader(conn).ReadAll()
}
