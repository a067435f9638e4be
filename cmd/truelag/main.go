// Command truelag is a replication lag monitor and Prometheus exporter for MySQL and MariaDB.
//
// This package only parses flags, connects the other packages and prints their results. Each subcommand has a file of its name,
// with an add function that declares its flags. newCommandLine lists those functions.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	"github.com/rs/zerolog"
)

// command is the work of one subcommand, once its flags have been parsed.
type command func(ctx context.Context, log zerolog.Logger) error

// commands holds each command under its full name, such as "pipeline pause".
type commands map[string]command

// errFinding makes the process exit with 1 and print nothing more. A command returns it after printing what is wrong.
var errFinding = errors.New("something is wrong")

// usageError is a mistake on the command line. It makes the process exit with 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitCode makes the process exit with the code of a command that it has run, and print nothing more.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func main() {
	err := newCommandLine().execute(os.Args[1:])
	if err == nil {
		return
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if !errors.Is(err, errFinding) {
		printError(err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

// commandLine holds every command and flag.
type commandLine struct {
	*kingpin.Application
	commands
	log logFlags
}

func newCommandLine() *commandLine {
	build, ok := debug.ReadBuildInfo()
	if ok && version.Version == "" {
		version.Version = build.Main.Version
	}
	app := kingpin.New("truelag", "A replication lag monitor and Prometheus exporter for MySQL and MariaDB.")
	app.UsageWriter(os.Stdout)
	app.Version(version.Print("truelag"))
	app.HelpFlag.Short('h')
	c := &commandLine{Application: app, commands: commands{}}
	c.log.addTo(c.Application)
	for _, add := range []func(*kingpin.Application, commands){addRun, addCheck, addInit, addStatus, addDoctor, addCandidates, addEpisodes, addAcknowledge, addMaintenance, addBinlog, addPipeline} {
		add(c.Application, c.commands)
	}
	return c
}

func (c *commandLine) execute(args []string) error {
	if len(args) == 0 {
		c.UsageWriter(os.Stderr).Usage(nil)
		return usagef("name a command")
	}
	name, err := c.Parse(args)
	if err != nil {
		return usagef("%w; see --help", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal the default handling returns, so that a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	return c.commands[name](ctx, c.log.logger())
}
