package lab

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// Trap is a TCP proxy on loopback that can lose the reply to one statement, or swallow rows. It needs connections without TLS.
type Trap struct {
	Address  string
	armed    atomic.Pointer[string]
	swallows atomic.Bool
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

// SwallowRows makes the server a target that takes no time: a BINLOG statement over 1 KiB succeeds, and does nothing.
func (p *Trap) SwallowRows() { p.swallows.Store(true) }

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
	for input, packet := bufio.NewReader(client), []byte(nil); ; {
		if packet, err = readPacket(input, packet); err != nil {
			server.Close()
			return
		}
		text := p.armed.Load()
		lose := text != nil && bytes.HasPrefix(packet[min(queryAt, len(packet)):], []byte(*text)) && p.armed.CompareAndSwap(text, nil)
		if lose {
			client.Close()
		}
		if p.swallows.Load() {
			packet = withoutRows(packet)
		}
		if _, err := server.Write(packet); err != nil || lose {
			return
		}
	}
}

// A packet has three bytes of length and a sequence number. In a query, the command follows, and then the text.
const packetHeader, queryAt = 4, 5

func readPacket(input *bufio.Reader, buffer []byte) ([]byte, error) {
	header, err := input.Peek(packetHeader)
	if err != nil {
		return nil, err
	}
	size := packetHeader + int(binary.LittleEndian.Uint32(header)&0xffffff)
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err = io.ReadFull(input, buffer)
	return buffer, err
}

// withoutRows relies on a BINLOG statement being the last of its packet.
func withoutRows(packet []byte) []byte {
	at := bytes.Index(packet, []byte("BINLOG '"))
	if at < 0 || len(packet)-at <= 1<<10 {
		return packet
	}
	packet = append(packet[:at], "DO 0"...)
	binary.LittleEndian.PutUint32(packet, uint32(len(packet)-packetHeader)) // a command's sequence number is 0
	return packet
}
