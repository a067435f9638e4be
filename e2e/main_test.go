// Package e2e tests the truelag binary as its users run it, against real servers.
package e2e

import (
	"bytes"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/lab"
)

// binary is built once, with the race detector if the tests have it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "truelag-e2e-")
	if err == nil {
		build, _ := debug.ReadBuildInfo()
		race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		binary, err = lab.Build(dir, fmt.Sprint("-race=", race))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}))
}

// commandResult is the output and the exit code of a command.
type commandResult struct {
	stdout, stderr string
	code           int
}

// truelag runs a command to its end.
func truelag(t *testing.T, args ...string) commandResult {
	t.Helper()
	return truelagWith(t, nil, args...)
}

// truelagWith runs a command with more environment variables. The home directory is empty, so that no ~/.my.cnf is read.
func truelagWith(t *testing.T, env []string, args ...string) commandResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := lab.Command(t, binary, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Env = slices.Concat(cmd.Env, []string{"HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, env)
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, err)
	return commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// startExporter starts the exporter on a config.
func startExporter(t *testing.T, config string, args ...string) *lab.Exporter {
	t.Helper()
	return lab.StartExporter(t, binary, append(args, "--config.file="+lab.WriteFile(t, "truelag.yaml", config))...)
}
