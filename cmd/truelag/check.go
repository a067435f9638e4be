package main

import (
	"context"
	"fmt"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/internal/status"
)

func addCheck(app *kingpin.Application, all commands) {
	cmd := app.Command("check", "Test the config, connections, grants and settings, and print the fix for each failure. It writes nothing.")
	in := addConfigFlags(cmd)
	configOnly := cmd.Flag("config-only", "Check only the config file: connect to nothing, and read no password or certificate.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		if *configOnly {
			return checkConfig(in)
		}
		return checkServers(ctx, in)
	}
}

func checkConfig(in *configSource) error {
	if in.file == "" || in.Given() {
		return usagef("--config-only takes --config.file alone")
	}
	if err := config.Validate(in.file); err != nil {
		return err
	}
	fmt.Println(green("ok"), printable(in.file), "is valid")
	return nil
}

func checkServers(ctx context.Context, in *configSource) error {
	options, err := in.load()
	if err != nil {
		return err
	}
	labels := map[status.CheckResult]string{status.Passed: green("ok  "), status.Warned: yellow("warn"), status.Failed: red("FAIL")}
	counts := map[status.CheckResult]int{}
	for i, checks := range check.All(ctx, options) {
		fmt.Println(bold(printable(options[i].Name)))
		for _, c := range checks {
			counts[c.Result]++
			fmt.Printf("  %s  %s: %s\n", labels[c.Result], printable(c.Subject), printable(c.What))
			if c.Fix != "" {
				fmt.Printf("        %s\n", printable(c.Fix))
			}
		}
	}
	fmt.Printf("%d ok, %d to look at, %d failed\n", counts[status.Passed], counts[status.Warned], counts[status.Failed])
	if counts[status.Failed] > 0 {
		return errFinding
	}
	return nil
}
