package lab

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Trap is a TCP proxy on loopback that can lose the reply to one statement. It needs connections without TLS.
type Trap struct {
	Address string
	armed   atomic.Pointer[string]
}

// NewTrap returns a trap in front of an address. Its clients must have gone before the run ends.
func NewTrap(t T, to string) *Trap {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	trap := &Trap{Address: listener.Addr().String()}
	var serving sync.WaitGroup
	serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			serving.Go(func() { trap.serve(client, to) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return trap
}

// LoseReplyTo lets the next statement that starts with text reach the server, and disconnects its client first.
func (p *Trap) LoseReplyTo(text string) { p.armed.Store(&text) }

// Sprung reports whether that has happened.
func (p *Trap) Sprung() bool { return p.armed.Load() == nil }

func (p *Trap) serve(client net.Conn, to string) {
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	var replies sync.WaitGroup
	defer replies.Wait()
	replies.Go(func() {
		_, _ = io.Copy(client, server) // until either side has gone, or the reply to lose has come
		client.Close()
		server.Close()
	})
	const queryAt = 5 // after the packet's header and the command
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			server.Close()
			return
		}
		text := p.armed.Load()
		lose := text != nil && n > queryAt && bytes.HasPrefix(buffer[queryAt:n], []byte(*text)) && p.armed.CompareAndSwap(text, nil)
		if lose {
			client.Close()
		}
		if _, err := server.Write(buffer[:n]); err != nil || lose {
			return
		}
	}
}
