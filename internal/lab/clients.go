package lab

import (
	"strings"
)

// ClientArgs returns the arguments that connect mysql, mysqldump or mysqlbinlog to the server. They must come first.
func (s *Server) ClientArgs() []string {
	return []string{"--no-defaults", "--user=root", "--socket=" + s.Socket}
}

// Script runs SQL through the server's own mysql client, as one connection.
func (s *Server) Script(script string) string {
	s.t.Helper()
	cmd := Command(s.t, s.Version.Tool(s.t, "mysql"), append(s.ClientArgs(), "--default-character-set=utf8mb4")...)
	cmd.Stdin = strings.NewReader(script)
	return Output(s.t, cmd)
}

// SysbenchArgs returns the arguments for sysbench to run one of its loads, such as oltp_insert, in database sbtest.
func (s *Server) SysbenchArgs(load string, args ...string) []string {
	s.t.Helper()
	script := DebianFile(s.t, "usr/share/sysbench/"+load+".lua")
	return append([]string{script, "--db-driver=mysql", "--mysql-user=root", "--mysql-socket=" + s.Socket}, args...)
}
