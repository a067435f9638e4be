package lab

import "github.com/truelag/truelag/internal/server"

// TableAccount makes a login that can change tables and their rows, and has no privilege over the server.
func (s *Server) TableAccount() server.Options {
	s.Exec(`CREATE USER IF NOT EXISTS plain@'127.0.0.1' IDENTIFIED BY 'secret';
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, REFERENCES, TRIGGER ON *.* TO plain@'127.0.0.1'`)
	o := s.Options()
	o.User = "plain"
	o.Password = "secret"
	return o
}
