// Package lab starts real servers on loopback and injects faults, for the tests, the demo and the benchmarks.
// scripts/setup.sh fetches the programs that it runs.
package lab

import (
	"net"
	"os"
	"sync"
	"time"
)

// T is the part of testing.TB that the lab needs, so that cmd/lab can use it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// WaitTimeout is how long the lab waits for a condition. Only a failure ever takes that long.
const WaitTimeout = 90 * time.Second

// Full reports whether the long tests and the whole matrix of versions are wanted (`make test-full`).
func Full() bool { return os.Getenv("TRUELAG_FULL") != "" }

// Wait returns once done reports true.
func Wait(t T, what string, done func() bool) {
	t.Helper()
	if !Poll(done) {
		t.Fatalf("still waiting after %v: %s", WaitTimeout, what)
	}
}

// WaitClosely is Wait for a condition that is cheap to test, and that the caller must act on at once.
func WaitClosely(t T, what string, done func() bool) {
	t.Helper()
	if !pollEvery(200*time.Microsecond, done) {
		t.Fatalf("still waiting after %v: %s", WaitTimeout, what)
	}
}

// Poll reports whether done came true within WaitTimeout.
func Poll(done func() bool) bool { return pollEvery(20*time.Millisecond, done) }

func pollEvery(interval time.Duration, done func() bool) bool {
	deadline := time.Now().Add(WaitTimeout)
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}

// Must ends the run if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// TempDir makes a directory with a path short enough for a socket, and removes it afterwards.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "truelag-lab-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func listen(t T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	return l
}

// acceptAll serves each client of a listener on a goroutine of the group, until the listener is closed.
func acceptAll(listener net.Listener, group *sync.WaitGroup, serve func(client net.Conn)) {
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { serve(client) })
		}
	})
}
