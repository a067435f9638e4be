package lab

import (
	"net"
	"sync"
	"sync/atomic"
)

// Decoy is a port on loopback that counts the connections made to it, and closes each.
type Decoy struct {
	Address string
	Port    string

	connections atomic.Int64
}

// StartDecoy starts to listen.
func StartDecoy(t T) *Decoy {
	t.Helper()
	listener := listen(t)
	d := &Decoy{Address: listener.Addr().String(), Port: port(listener.Addr().String())}
	var serving sync.WaitGroup
	acceptAll(listener, &serving, func(client net.Conn) {
		d.connections.Add(1)
		_ = client.Close()
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return d
}

// Connections returns how many have been made.
func (d *Decoy) Connections() int { return int(d.connections.Load()) }

// Port returns the port of the server's address.
func (s *Server) Port() string { return port(s.Address) }

// Rebuild kills the server, and returns a new and empty one at its address, with another identity.
func (s *Server) Rebuild(flags ...string) *Server {
	s.t.Helper()
	rebuilt := Prepare(s.t, s.Version, flags...)
	rebuilt.Address = s.Address
	rebuilt.DB = Connect(s.t, rebuilt.Options())
	s.Kill()
	rebuilt.Launch("--port=" + s.Port())
	rebuilt.Await()
	return rebuilt
}
