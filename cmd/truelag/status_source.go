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

// statusSource is where `status`, `doctor` and `candidates` get a status: from a running exporter, or from the servers themselves.
type statusSource struct {
	*configSource
	url     string
	monitor *monitor.Monitor // The monitor is nil when an exporter is asked.
	// choose picks a topology by its name, for a command that is about only one. The others are then not read.
	choose func(names []string) (int, error)
}

func addStatusSourceFlags(cmd *kingpin.CmdClause) *statusSource {
	v := &statusSource{configSource: addConfigFlags(cmd)}
	// Unlike addURLFlag, this has no default: the environment variable counts only when no servers are given.
	cmd.Flag("url", "Ask a running exporter, such as "+defaultAddress+". It knows more: pipelines, and the last minutes. ($"+urlEnv+")").StringVar(&v.url)
	return v
}

// open must be called before fetch. Without an exporter, it watches the servers for as long as Monitor.Settle does.
func (v *statusSource) open(ctx context.Context, watchTime, ifStopped time.Duration) error {
	if !v.given() {
		v.url = cmp.Or(v.url, os.Getenv(urlEnv))
		if v.url == "" {
			return usagef("give --url=%s for a running exporter, --config.file=FILE, or --server=HOST:PORT for each server", defaultAddress)
		}
		_, err := exporterClient(v.url).url("", nil)
		return err
	}
	if v.url != "" {
		return usagef("--url stands alone; leave out --config.file and --server")
	}
	options, err := v.load()
	if err != nil {
		return err
	}
	if v.choose != nil {
		chosen, err := chooseFrom(options, func(o monitor.Options) string { return o.Name }, v.choose)
		if err != nil {
			return err
		}
		options = []monitor.Options{chosen.Passive()}
	}
	// Without this notice, the user might think that "nothing is wrong" covers the pipelines too.
	if slices.ContainsFunc(options, func(o monitor.Options) bool { return len(o.Pipelines) > 0 }) {
		fmt.Fprintln(os.Stderr, "Pipelines are not examined: only the exporter that runs them can tell. Give its address as --url.")
	}
	for i := range options {
		options[i] = options[i].Passive()
	}
	v.monitor = monitor.New(zerolog.Nop())
	v.monitor.Apply(options)
	v.monitor.Settle(ctx, watchTime, ifStopped)
	return nil
}

func (v *statusSource) fetch(ctx context.Context) (status.Status, error) {
	if v.monitor == nil {
		return exporterClient(v.url).status(ctx)
	}
	return v.monitor.Status(), nil
}

// fetchChosen is fetch for the topology that choose picks.
func (v *statusSource) fetchChosen(ctx context.Context) (*status.Topology, error) {
	s, err := v.fetch(ctx)
	if err != nil {
		return nil, err
	}
	return chooseFrom(s.Topologies, func(t status.Topology) string { return t.Name }, v.choose)
}

func chooseFrom[T any](items []T, nameOf func(T) string, choose func(names []string) (int, error)) (*T, error) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	i, err := choose(names)
	if err != nil {
		return nil, err
	}
	return &items[i], nil
}

func (v *statusSource) close() {
	if v.monitor != nil {
		v.monitor.Close()
	}
}
