package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// statusSettle is long enough to tell a silent link from a slow one, and rising lag from falling.
const statusSettle = 3500 * time.Millisecond

func addStatus(app *kingpin.Application, all commands) {
	cmd := app.Command("status", "Print each topology as a tree, with lag, state, cause and flags.")
	v := viewFlags(cmd)
	watch := cmd.Flag("watch", "Print it again every second.").Bool()
	asJSON := cmd.Flag("json", "Print what /api/v1/status serves, on one line.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		if err := v.open(ctx, statusSettle); err != nil {
			return err
		}
		defer v.close()
		if *watch {
			return watchStatus(ctx, v, *asJSON)
		}
		return showStatus(ctx, v, *asJSON)
	}
}

func showStatus(ctx context.Context, v *view, asJSON bool) error {
	s, err := v.look(ctx)
	if err != nil {
		return err
	}
	if err := printStatus(s, asJSON, ""); err != nil || allWell(s) {
		return err
	}
	return errFinding
}

func watchStatus(ctx context.Context, v *view, asJSON bool) error {
	separator := "\n"
	if isTerminal(os.Stdout) {
		separator = "\x1b[H\x1b[2J"
	}
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		if s, err := v.look(ctx); err == nil {
			if err := printStatus(s, asJSON, separator+s.At.Local().Format(time.DateTime)+"\n"); err != nil {
				return err
			}
		} else if ctx.Err() == nil {
			printError(err) // the exporter may only be restarting
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	return nil
}

func printStatus(s status.Status, asJSON bool, heading string) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	_, err := fmt.Print(heading, renderTrees(s))
	return err
}

func allWell(s status.Status) bool {
	return !slices.ContainsFunc(s.Topologies, func(t status.Topology) bool {
		return t.HeartbeatStale.Value ||
			slices.ContainsFunc(t.Servers, func(s status.Server) bool { return !s.Up }) ||
			slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.State != lag.CaughtUp })
	})
}
