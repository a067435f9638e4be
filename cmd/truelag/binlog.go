package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// binlogCommand holds the flags of `truelag binlog`, and its state while it runs.
type binlogCommand struct {
	servers                     configSource
	serverName                  string // With a config file, this is the first argument.
	files                       []string
	gtid, since, until          string
	hasGTID, hasSince, hasUntil bool
	follow, groups, asJSON      bool
	duration                    time.Duration

	window          inspect.Window
	hasWholeSeconds bool   // The binlog has transactions without a commit time, as MySQL 5.7 and MariaDB log them.
	stopReading     func() // This is called once the window has been read.
	inspector       *inspect.Inspector
	grouper         inspect.Groups
	out             *bufio.Writer // The writer keeps its first error and returns it from Flush, so single writes go unchecked.
}

func addBinlog(app *kingpin.Application, all commands) {
	c := &binlogCommand{stopReading: func() {}}
	cmd := app.Command("binlog", "Report a binlog's parallelism, big transactions, busy tables and hot rows.")
	cmd.Arg("file", "Binlog files or relay logs, in order. With --config.file, the first argument is TOPOLOGY/SERVER.").StringsVar(&c.files)
	addServerFlags(cmd, &c.servers.Flags, "The server to read from; with files, the one to ask for primary keys.")
	cmd.Flag("config.file", "The YAML config that has the server and its login.").PlaceHolder("FILE").StringVar(&c.servers.file)
	cmd.Flag("since", "Start at this time: a duration ago, such as 10m, or a time, such as 14:05 or \"2026-03-01 14:05:30\".").
		PlaceHolder("TIME").IsSetByUser(&c.hasSince).StringVar(&c.since)
	cmd.Flag("until", "End at this time, instead of at the end of the binlog.").PlaceHolder("TIME").IsSetByUser(&c.hasUntil).StringVar(&c.until)
	cmd.Flag("gtid", "Read all that is not in this GTID set, instead of starting now.").PlaceHolder("SET").IsSetByUser(&c.hasGTID).StringVar(&c.gtid)
	cmd.Flag("follow", "Keep reading, with a report after each --duration.").BoolVar(&c.follow)
	cmd.Flag("duration", "How much of a live binlog a report covers.").Default("10s").DurationVar(&c.duration)
	cmd.Flag("groups", "First print a line for each last_committed: the value, its transactions, the running total.").BoolVar(&c.groups)
	cmd.Flag("json", "Print each group and each report as a line of JSON.").BoolVar(&c.asJSON)
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error { return c.run(ctx) }
}

func (c *binlogCommand) validate() error {
	switch {
	case len(c.files) == 0 && !c.servers.given():
		return usagef("give binlog files, --server=HOST:PORT, or --config.file=FILE and TOPOLOGY/SERVER")
	case len(c.servers.Servers) > 1:
		return usagef("a binlog comes from one server; give --server once")
	case len(c.files) > 0 && (c.hasGTID || c.follow):
		return usagef("--gtid and --follow read from a server; leave out the files")
	case c.duration <= 0:
		return usagef("--duration must be more than 0")
	case c.hasSince && c.hasGTID:
		return usagef("--since and --gtid both say where to start; give one of them")
	case c.hasUntil && c.follow:
		return usagef("--follow has no end; leave out --until")
	case c.hasUntil && !c.hasStart() && len(c.files) == 0:
		return usagef("--until needs a start; give --since too")
	}
	return c.parseWindow(time.Now())
}

// hasStart is false if reading starts at the present end of the server's binlog.
func (c *binlogCommand) hasStart() bool { return c.hasGTID || c.hasSince }

func (c *binlogCommand) run(ctx context.Context) error {
	if c.servers.file != "" && len(c.files) > 0 {
		c.serverName, c.files = c.files[0], c.files[1:]
	}
	if err := c.validate(); err != nil {
		return err
	}
	c.out = bufio.NewWriter(os.Stdout)
	c.inspector = inspect.New(nil)
	c.grouper.Emit = c.groupPrinter()
	if !c.servers.given() {
		return c.finish(c.readFiles(ctx))
	}
	source, err := c.source(ctx)
	if err != nil {
		return err
	}
	tail, err := c.tail(source)
	if err != nil {
		return err
	}
	conn := server.NewConn(tail.Source)
	defer conn.Close()
	if err := conn.Connect(ctx); err != nil {
		return err
	}
	c.inspector = inspect.New(inspect.ServerCatalog(ctx, conn))
	if len(c.files) > 0 {
		return c.finish(c.readFiles(ctx))
	}
	if c.hasSince || c.hasUntil {
		if err := c.followServerClock(ctx, conn, source.Name); err != nil {
			return err
		}
	}
	if c.hasSince {
		tail.From, err = c.findStart(ctx, source)
		if err != nil {
			return err
		}
	}
	return c.finish(c.readServer(ctx, tail))
}

func (c *binlogCommand) add(t *binlog.Transaction) {
	if t.Outcome != binlog.Idle && t.Part == 0 && t.CommitMicros == 0 {
		c.hasWholeSeconds = true
	}
	if (c.hasSince || c.hasUntil) && !c.window.Admits(t) {
		if c.window.IsPast() {
			c.stopReading()
		}
		return
	}
	c.inspector.Add(t)
	if c.groups {
		c.grouper.Add(t)
	}
}

func (c *binlogCommand) tail(source server.Options) (inspect.Tail, error) {
	tail := inspect.Tail{
		Source: source,
		Follow: c.follow || !c.hasStart(),
		Each:   c.add,
		Period: c.duration,
		Tick:   func() {},
	}
	set, err := position.ParseSet(c.gtid)
	if err != nil {
		return tail, usagef("--gtid: %w", err)
	}
	tail.After.Value = set
	tail.After.Known = c.hasGTID
	return tail, nil
}

func (c *binlogCommand) readServer(interrupted context.Context, tail inspect.Tail) error {
	ctx, stop := context.WithCancel(interrupted)
	defer stop()
	c.stopReading = stop
	switch {
	case c.follow:
		tail.Tick = func() {
			report, ok := c.inspector.Cut()
			if !ok {
				return
			}
			if err := c.print(report); err != nil {
				stop() // The final print returns this error again.
			}
		}
	case !c.hasStart():
		fmt.Fprintf(os.Stderr, "Reading what %s commits in the next %v.\n", printable(tail.Source.Name), c.duration)
		tail.Tick = stop
	}
	if err := tail.Run(ctx); err != nil {
		return err
	}
	if tail.Follow {
		return nil // A live binlog has no end, so an interrupt is no failure.
	}
	return checkInterrupted(interrupted)
}

func checkInterrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return errors.New("interrupted before the end")
	}
	return nil
}

// finish prints what was read, even if reading then failed.
func (c *binlogCommand) finish(readErr error) error {
	report := c.inspector.Report()
	if readErr != nil && report.Transactions == 0 {
		return readErr
	}
	return errors.Join(c.print(report), readErr)
}

func (c *binlogCommand) print(report inspect.Report) error {
	c.grouper.Flush()
	switch {
	case c.asJSON:
		_ = json.NewEncoder(c.out).Encode(report)
	case report.Transactions == 0:
		fmt.Fprintln(c.out, c.emptyReport())
	default:
		renderReport(c.out, report)
	}
	return c.out.Flush()
}

func (c *binlogCommand) groupPrinter() func(inspect.Group) {
	var file string
	return func(g inspect.Group) {
		if c.asJSON {
			_ = json.NewEncoder(c.out).Encode(g)
			return
		}
		if g.File != file {
			file = g.File
			fmt.Fprintf(c.out, "# %s: last_committed, transactions, running total\n", printable(file))
		}
		fmt.Fprintf(c.out, "%d\t%d\t%d\n", g.Value, g.Transactions, g.Total)
	}
}
