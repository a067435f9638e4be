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
	listener := listen(t)
	trap := &Trap{Address: listener.Addr().String()}
	var serving sync.WaitGroup
	acceptAll(listener, &serving, func(client net.Conn) { trap.serve(client, to) })
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return trap
}

// LoseReplyTo lets the next statement that starts with text reach the server, and disconnects its client first.
func (p *Trap) LoseReplyTo(text string) { p.armed.Store(&text) }

// ReplyLost reports whether the reply that LoseReplyTo asked for has been lost.
func (p *Trap) ReplyLost() bool { return p.armed.Load() == nil }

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
		// The copy ends when either side has gone, or when the reply that is to be lost comes.
		_, _ = io.Copy(client, server)
		client.Close()
		server.Close()
	})
	input := bufio.NewReader(client)
	var packet []byte
	for {
		packet, err = readPacket(input, packet)
		if err != nil {
			server.Close()
			return
		}
		lose := p.claimLoss(packet)
		if lose {
			client.Close()
		}
		if p.swallows.Load() {
			packet = withoutRows(packet)
		}
		_, err = server.Write(packet)
		if err != nil || lose {
			return
		}
	}
}

// A packet has three bytes of length and a sequence number. In a query, the command follows, and then the text.
const (
	packetHeader = 4
	queryAt      = 5
)

// claimLoss reports whether the reply to a packet is the one to lose. It says so only once, to one connection.
func (p *Trap) claimLoss(packet []byte) bool {
	text := p.armed.Load()
	query := packet[min(queryAt, len(packet)):]
	if text == nil {
		return false
	}
	// A pipeline may send its COMMIT in one packet with a SET that checks the transaction.
	followsCheck := bytes.HasPrefix(query, []byte("SET ")) && bytes.HasSuffix(query, []byte("; "+*text))
	if !followsCheck && !bytes.HasPrefix(query, []byte(*text)) {
		return false
	}
	return p.armed.CompareAndSwap(text, nil)
}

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

// withoutRows replaces a large BINLOG statement with DO 0. It relies on that statement being the last of its packet.
func withoutRows(packet []byte) []byte {
	at := bytes.Index(packet, []byte("BINLOG '"))
	if at < 0 || len(packet)-at <= 1<<10 {
		return packet
	}
	packet = append(packet[:at], "DO 0"...)
	binary.LittleEndian.PutUint32(packet, uint32(len(packet)-packetHeader)) // A command's sequence number is 0.
	return packet
}
