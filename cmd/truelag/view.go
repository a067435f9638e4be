package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/status"
)

// view is where a command that only looks gets its snapshots: a running exporter, or the servers themselves.
type view struct {
	*inputs
	url     string
	monitor *monitor.Monitor // nil with an exporter
}

func viewFlags(cmd *kingpin.CmdClause) *view {
	v := &view{inputs: inputFlags(cmd)}
	cmd.Flag("url", "Ask a running exporter, such as "+defaultAddress+". It knows more: pipelines, and the last minutes. ($"+urlEnv+")").StringVar(&v.url)
	return v
}

// open must come before look. Without an exporter it watches the servers for about as long as settle.
func (v *view) open(ctx context.Context, settle time.Duration) error {
	if !v.given() {
		if v.url = cmp.Or(v.url, os.Getenv(urlEnv)); v.url == "" {
			return usagef("give --url=%s for a running exporter, --config.file=FILE, or --server=HOST:PORT for each server", defaultAddress)
		}
		_, err := exporter(v.url).url("", nil)
		return err
	}
	if v.url != "" {
		return usagef("--url stands alone; leave out --config.file and --server")
	}
	options, err := v.load()
	if err != nil {
		return err
	}
	// So that "all is well" is not taken to cover them.
	if slices.ContainsFunc(options, func(o monitor.Options) bool { return len(o.Pipelines) > 0 }) {
		fmt.Fprintln(os.Stderr, "Pipelines are not examined: only the exporter that runs them can tell. Give its address as --url.")
	}
	for i := range options {
		options[i] = options[i].Passive()
	}
	v.monitor = monitor.New(zerolog.Nop())
	v.monitor.Apply(options)
	v.monitor.Settle(ctx, settle)
	return nil
}

func (v *view) look(ctx context.Context) (status.Status, error) {
	if v.monitor == nil {
		return exporter(v.url).status(ctx)
	}
	return v.monitor.Status(), nil
}

func (v *view) close() {
	if v.monitor != nil {
		v.monitor.Close()
	}
}
