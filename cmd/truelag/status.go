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

	"github.com/truelag/truelag/internal/status"
)

// statusWatchTime is how long status watches the servers when there is no exporter. It is long enough to tell a silent link
// from a slow one, and rising lag from falling lag.
const statusWatchTime = 3500 * time.Millisecond

// stoppedWatchTime replaces it when all lag is due to stopped replicas. Every kind of reading has been taken by then.
const stoppedWatchTime = 1200 * time.Millisecond

func addStatus(app *kingpin.Application, all commands) {
	cmd := app.Command("status", "Print each topology as a tree, with lag, state, cause and notes.")
	v := addStatusSourceFlags(cmd)
	watch := cmd.Flag("watch", "Print it again every second.").Bool()
	asJSON := cmd.Flag("json", "Print what /api/v1/status serves, on one line.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		if err := v.open(ctx, statusWatchTime, stoppedWatchTime); err != nil {
			return err
		}
		defer v.close()
		if *watch {
			return watchStatus(ctx, v, *asJSON)
		}
		return showStatus(ctx, v, *asJSON)
	}
}

func showStatus(ctx context.Context, v *statusSource, asJSON bool) error {
	s, err := v.fetch(ctx)
	if err != nil {
		return err
	}
	if err := printStatus(s, asJSON, ""); err != nil {
		return err
	}
	if !isHealthy(s) {
		return errFinding
	}
	return nil
}

func watchStatus(ctx context.Context, v *statusSource, asJSON bool) error {
	separator := "\n"
	if isTerminal(os.Stdout) {
		separator = "\x1b[H\x1b[2J" // This clears the screen.
	}
	ticks := time.Tick(time.Second)
	for ctx.Err() == nil {
		s, err := v.fetch(ctx)
		if err == nil {
			heading := separator + s.At.Local().Format(time.DateTime) + "\n"
			if err := printStatus(s, asJSON, heading); err != nil {
				return err
			}
		} else if ctx.Err() == nil {
			printError(err) // The watch goes on, because the exporter may only be restarting.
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

func isHealthy(s status.Status) bool {
	isBadServer := func(s status.Server) bool { return !s.Up || s.Lost.Value > 0 }
	isBadReplica := func(r status.Replica) bool { return !r.HasEverything() }
	for _, t := range s.Topologies {
		if t.Discovery.Incomplete != "" || len(t.Discovery.Errors()) > 0 {
			return false
		}
		if t.HeartbeatStale.Value || slices.ContainsFunc(t.Servers, isBadServer) || slices.ContainsFunc(t.Replicas, isBadReplica) {
			return false
		}
	}
	return true
}
