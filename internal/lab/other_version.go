package lab

// StartAs runs a MariaDB server that reports another version, such as 5.6.51-log. It stands in for a server that the lab does not have.
func StartAs(t T, version string) *Server {
	t.Helper()
	s := Prepare(t, MariaDB, "--version="+version)
	s.Launch()
	Wait(t, "the server to answer", func() bool { return s.DB.Ping() == nil })
	return s
}
