package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// resetPipeline asks the running exporter. If a config file is given, it connects to the target itself instead.
func resetPipeline(ctx context.Context, c *pipelineCommand) error {
	if c.configFile == "" {
		return controlPipeline(ctx, c)
	}
	topologies, err := config.Load(c.configFile)
	if err != nil {
		return err
	}
	options, err := findPipeline(topologies, c.name)
	if err != nil {
		return err
	}
	report, err := replicator.ResetStopped(ctx, options)
	if err != nil {
		return fmt.Errorf("target %s: %s", options.Target.Address, server.Mask(err))
	}
	c.printResult(report.String())
	return nil
}

// findPipeline finds a pipeline by NAME or by TOPOLOGY/NAME.
func findPipeline(topologies []monitor.Options, name string) (found replicator.Options, err error) {
	var matches []string
	for _, topology := range topologies {
		for _, pipeline := range topology.Pipelines {
			full := topology.Name + "/" + pipeline.Name
			if name == full || name == pipeline.Name {
				found = pipeline
				matches = append(matches, full)
			}
		}
	}
	switch len(matches) {
	case 0:
		return found, fmt.Errorf("the config has no pipeline called %.100q", name)
	case 1:
		return found, nil
	}
	return found, fmt.Errorf("several pipelines are called %q; name one of %s", name, strings.Join(matches, ", "))
}
