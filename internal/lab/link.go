package lab

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Link is a TCP proxy on loopback that can be slowed, delayed, silenced or cut.
type Link struct {
	Address string

	to      string
	pumps   sync.WaitGroup
	mu      sync.Mutex
	changed *sync.Cond
	faults  faults
	conns   map[net.Conn]struct{}
}

type faults struct {
	bytesPerSecond int // This limits what comes from the server. 0 is unlimited.
	delay          time.Duration
	silent, cut    bool
	garbled        bool
	old, with      string // See Overwrite.
}

// NewLink returns a healthy link to an address.
func NewLink(t T, to string) *Link {
	t.Helper()
	listener := listen(t)
	l := &Link{Address: listener.Addr().String(), to: to, conns: map[net.Conn]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	acceptAll(listener, &l.pumps, l.serve)
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
		l.pumps.Wait()
	})
	return l
}

// Slow limits what each connection gets from the server.
func (l *Link) Slow(bytesPerSecond int) { l.set(faults{bytesPerSecond: bytesPerSecond}) }

// Delay adds to the round trip without limiting throughput.
func (l *Link) Delay(roundTrip time.Duration) { l.set(faults{delay: roundTrip / 2}) }

// Silence keeps connections open and passes nothing. No byte is lost.
func (l *Link) Silence() { l.set(faults{silent: true}) }

// Cut closes every connection, and each new one.
func (l *Link) Cut() { l.set(faults{cut: true}) }

// Garble overwrites a few bytes of all that comes from the server.
func (l *Link) Garble() { l.set(faults{garbled: true}) }

// Overwrite replaces some bytes wherever they come from the server. Both strings must have the same length.
func (l *Link) Overwrite(old, with string) { l.set(faults{old: old, with: with}) }

// Heal ends any fault.
func (l *Link) Heal() { l.set(faults{}) }

// Connections returns the number of clients that are connected now.
func (l *Link) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns) / 2
}

func (l *Link) set(f faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
	if f.cut {
		for conn := range l.conns {
			_ = conn.Close()
		}
	}
	l.changed.Broadcast()
}

// awaitFaults waits until the link is not silent, and returns the faults then in force.
func (l *Link) awaitFaults() faults {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.faults.silent {
		l.changed.Wait()
	}
	return l.faults
}

func (l *Link) serve(client net.Conn) {
	defer client.Close()
	backend, err := net.Dial("tcp", l.to)
	if err != nil {
		return
	}
	defer backend.Close()
	l.mu.Lock()
	cut := l.faults.cut
	l.conns[client] = struct{}{}
	l.conns[backend] = struct{}{}
	l.mu.Unlock()
	if !cut {
		l.pumps.Go(func() { l.pump(backend, client, false) })
		l.pump(client, backend, true)
	}
	l.mu.Lock()
	delete(l.conns, client)
	delete(l.conns, backend)
	l.mu.Unlock()
}

type packet struct {
	data []byte
	sent time.Time
}

// pump copies one direction of a connection. It reads ahead of its writes, so that a delay does not also slow the link.
func (l *Link) pump(dst, src net.Conn, fromServer bool) {
	inFlight := make(chan packet, 64)
	l.pumps.Go(func() {
		defer close(inFlight)
		buf := make([]byte, 64<<10)
		for {
			n, err := src.Read(buf)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buf[:n]...), time.Now()}
		}
	})
	for p := range inFlight {
		if l.deliver(dst, p, fromServer) != nil {
			_ = src.Close()
		}
	}
	_ = dst.Close()
}

func (l *Link) deliver(dst net.Conn, p packet, fromServer bool) error {
	for len(p.data) > 0 {
		f := l.awaitFaults()
		n := len(p.data)
		time.Sleep(time.Until(p.sent.Add(f.delay)))
		if fromServer && f.bytesPerSecond > 0 {
			n = min(n, f.bytesPerSecond/50+1)
			time.Sleep(time.Duration(n) * time.Second / time.Duration(f.bytesPerSecond))
		}
		if fromServer && f.garbled {
			for range n/20 + 1 {
				p.data[rand.IntN(n)] = byte(rand.Uint32())
			}
		}
		if fromServer && f.old != "" {
			copy(p.data, bytes.ReplaceAll(p.data[:n], []byte(f.old), []byte(f.with)))
		}
		if _, err := dst.Write(p.data[:n]); err != nil {
			return err
		}
		p.data = p.data[n:]
	}
	return nil
}
