package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// This file finds the server that `truelag binlog` reads, and the place in its binlog.

// clockLayout is how the command prints a time. It is in this machine's zone, as the times that the user gives are.
const clockLayout = time.DateTime + " MST"

// source returns the server in --server, or the one in the config that the first argument names.
func (c *binlogCommand) source(ctx context.Context) (server.Options, error) {
	topologies, err := c.servers.load()
	if err != nil {
		return server.Options{}, err
	}
	if c.servers.file == "" {
		return topologies[0].Servers[0], nil
	}
	wanted := strings.TrimSpace(c.serverName)
	var names []string
	for _, topology := range topologies {
		for _, s := range topology.Servers {
			name := topology.Name + "/" + s.Name
			if name == wanted {
				return s, nil
			}
			names = append(names, name)
		}
		if !topology.Discover.Enabled() {
			continue
		}
		// A discovered server is named by its address.
		if address, ok := strings.CutPrefix(wanted, topology.Name+"/"); ok {
			return topology.Discover.LoginAt(ctx, address)
		}
		names = append(names, topology.Name+"/HOST:PORT")
	}
	const maxNames = 10
	if len(names) > maxNames {
		names = append(names[:maxNames], "and more")
	}
	if c.serverName == "" {
		return server.Options{}, usagef("name the server to read, as TOPOLOGY/SERVER; the config has: %s", strings.Join(names, ", "))
	}
	return server.Options{}, usagef("the config lists no server %.100q; it has: %s", c.serverName, strings.Join(names, ", "))
}

// parseWindow reads --since and --until.
func (c *binlogCommand) parseWindow(now time.Time) (err error) {
	if c.hasSince {
		c.window.Since, err = parseMoment(c.since, now)
		if err != nil {
			return usagef("--since: %w", err)
		}
	}
	if c.hasUntil {
		c.window.Until, err = parseMomentAfter(c.until, now, c.window.Since)
		if err != nil {
			return usagef("--until: %w", err)
		}
	}
	since, until := c.window.Since.Local().Format(clockLayout), c.window.Until.Local().Format(clockLayout)
	switch {
	case c.window.Since.After(now):
		return usagef("--since is %s, which is still to come; a time without a zone is in this machine's", since)
	case c.hasUntil && c.window.Until.Before(c.window.Since):
		return usagef("--until is %s, which is before --since, %s", until, since)
	}
	return nil
}

// followServerClock moves the window from this machine's clock to the server's.
func (c *binlogCommand) followServerClock(ctx context.Context, conn *server.Conn, name string) error {
	ahead, err := conn.ClockAhead(ctx)
	if err != nil {
		return err
	}
	c.window.Shift(ahead)
	if ahead.Abs() >= time.Second {
		direction := "ahead of"
		if ahead < 0 {
			direction = "behind"
		}
		fmt.Fprintf(os.Stderr, "The clock of %s is %v %s this machine's. --since and --until allow for that; the times below are the server's.\n",
			printable(name), ahead.Abs().Round(time.Second), direction)
	}
	return nil
}

// findStart returns the binlog file in which the window begins.
func (c *binlogCommand) findStart(ctx context.Context, source server.Options) (position.File, error) {
	head, err := inspect.FindFile(ctx, source, c.window.Since)
	if err != nil {
		return position.File{}, err
	}
	begun := time.Unix(int64(head.Created), 0)
	name := printable(source.Name)
	if c.hasUntil && begun.After(c.window.Until) {
		return position.File{}, fmt.Errorf("%s has no binlog of that time: its oldest file was begun at %s", name, begun.Format(clockLayout))
	}
	if begun.After(c.window.Since) {
		fmt.Fprintf(os.Stderr, "%s has no binlog from before %s, so the report starts there.\n", name, begun.Format(clockLayout))
	}
	if isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "Reading the binlog of %s from the start of %s.\n", name, printable(head.Start.Name))
	}
	return head.Start, nil
}
