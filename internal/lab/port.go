package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// FreeAddress reserves a loopback address for a child process to listen on, until the run ends.
//
// The port is below the range that the kernel gives to outgoing connections, and a UDP socket of the same number
// marks it as taken for other labs. So it stays free while a server restarts.
func FreeAddress(t T) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		mark, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = mark.Close() })
		l, err := net.Listen("tcp", address)
		if err == nil {
			Must(t, l.Close())
			return address
		}
	}
	t.Fatalf("no free port on 127.0.0.1")
	return ""
}
