// Command truelag is a replication lag monitor and Prometheus exporter for MySQL and MariaDB.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// command is the work of one subcommand, once its flags have been parsed.
type command func(ctx context.Context, log zerolog.Logger) error

// commands holds each command under its full name, such as "pipeline pause".
type commands map[string]command

// errFinding is exit code 1 for a command that has already printed what is wrong.
var errFinding = errors.New("something is wrong")

// usageError is exit code 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	err := execute(os.Args[1:])
	if err == nil {
		return
	}
	if !errors.Is(err, errFinding) {
		fmt.Fprintln(os.Stderr, "truelag:", printable(err.Error()))
	}
	if _, ok := errors.AsType[usageError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

func execute(args []string) error {
	if build, ok := debug.ReadBuildInfo(); ok && version.Version == "" {
		version.Version = build.Main.Version
	}
	app := kingpin.New("truelag", "A replication lag monitor and Prometheus exporter for MySQL and MariaDB.").
		UsageWriter(os.Stdout).Version(version.Print("truelag"))
	app.HelpFlag.Short('h')
	level := app.Flag("log.level", "The least level to log: debug, info, warn or error.").Default("info").Enum("debug", "info", "warn", "error")
	format := app.Flag("log.format", "How to log: text or json.").Default("text").Enum("text", "json")
	all := commands{}
	for _, add := range []func(*kingpin.Application, commands){
		addRun, addCheck, addInit, addStatus, addDoctor, addBinlog, addPipeline,
	} {
		add(app, all)
	}
	if len(args) == 0 {
		app.UsageWriter(os.Stderr).Usage(nil)
		return usagef("name a command")
	}
	name, err := app.Parse(args)
	if err != nil {
		return usagef("%w; see --help", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	return all[name](ctx, newLogger(*level, *format))
}

func newLogger(level, format string) zerolog.Logger {
	zerolog.TimeFieldFormat = time.RFC3339Nano
	log := zerolog.New(os.Stderr)
	if format == "text" {
		log = log.Output(zerolog.ConsoleWriter{
			Out: os.Stderr, NoColor: !term.IsTerminal(int(os.Stderr.Fd())), TimeFormat: "2006-01-02T15:04:05.000Z07:00",
			FormatMessage: func(message any) string { return printable(fmt.Sprint(message)) },
		})
	}
	least, _ := zerolog.ParseLevel(level)
	return log.Level(least).With().Timestamp().Logger()
}
