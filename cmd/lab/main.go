// Command lab runs the demo and the benchmarks on real servers, which package internal/lab starts. It is not shipped. Each file
// adds its own subcommand with register.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var app = kingpin.New("lab", "Plays truelag's demo and runs its benchmarks, on real servers.")

// commands holds each command under its name. Each file adds its own with register.
var commands = map[string]func(*run){}

// register adds a command. The function define declares the command's flags, and returns the function that runs it.
func register(name, help string, define func(*kingpin.CmdClause) func(*run)) *kingpin.CmdClause {
	cmd := app.Command(name, help)
	commands[name] = define(cmd)
	return cmd
}

func main() {
	command := commands[kingpin.MustParse(app.Parse(os.Args[1:]))]
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// If a closed standard output killed the process, the servers' data directories would be left behind.
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		<-interrupts
		whole.Fatalf("interrupted")
	}()
	command(&whole)
	whole.clean()
}

// run takes the place of testing.T for package lab. It collects the cleanups of a command, or of one part of a command.
type run struct {
	mu       sync.Mutex
	cleanups []func()
}

var (
	whole   run
	failing sync.Mutex // This is never unlocked, so that only the first failure is printed.
)

func (*run) Helper() {}

// Fatalf ends the whole command.
func (*run) Fatalf(format string, args ...any) {
	failing.Lock()
	fmt.Fprintf(os.Stderr, "lab: "+format+"\n", args...)
	whole.clean()
	os.Exit(1)
}

func (r *run) Cleanup(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, f)
}

func (r *run) clean() {
	r.mu.Lock()
	cleanups := r.cleanups
	r.cleanups = nil
	r.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

// part runs work, and then stops the servers and everything else that work has started.
func (r *run) part(work func(*run)) {
	part := &run{}
	r.Cleanup(part.clean)
	work(part)
	part.clean()
}

// truelag builds the binary, once, and returns its path.
var truelag = sync.OnceValue(func() string {
	binary, err := lab.Build(lab.TempDir(&whole))
	lab.Must(&whole, err)
	return binary
})
