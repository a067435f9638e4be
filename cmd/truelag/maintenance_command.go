package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalExitBase plus the number of a signal is the exit code that shells give to a command that the signal has killed.
const signalExitBase = 128

// runInMaintenance runs a command between the beginning and the end of a maintenance. The command's output and exit code are
// its own. It runs even if no exporter can be told, because a missed backup is worse than a needless page.
func runInMaintenance(ctx context.Context, call maintenanceCall, command []string) error {
	// The shell runs a script that has no #! line, as cron does. With exec, the command takes the shell's place.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$0" "$@"`}, command...)...)
	if _, err := exec.LookPath(command[0]); err != nil {
		return usagef("cannot run the command: %w", err)
	}
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr

	signals := catchSignals()
	defer signal.Stop(signals)
	err := call.send(ctx, os.Stderr)
	// Every exporter is told of the end, since a request that failed may have arrived all the same.
	defer func() {
		if call.ending().send(context.WithoutCancel(ctx), os.Stderr) != nil {
			printError(errors.New("not every exporter has confirmed the end; the server may stay out of the alerts until --for has passed"))
		}
	}()
	if ctx.Err() != nil {
		return errors.New("interrupted before the command has started")
	}
	if err != nil {
		printError(errors.New("not every exporter has confirmed the maintenance; the command runs anyway, and may cause alerts"))
	}
	return runToEnd(cmd, signals)
}

// catchSignals keeps the signals that would end truelag before the command. One that nohup has set to be ignored stays so.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// runToEnd passes signals on to the command, and waits for it. So a script can still run START REPLICA in its trap.
func runToEnd(cmd *exec.Cmd, signals <-chan os.Signal) error {
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run the command: %w", err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			if !isFromKeyboard(s) {
				_ = cmd.Process.Signal(s) // This fails only if the command has just ended.
			}
		case err := <-done:
			return asExitCode(err)
		}
	}
}

// isFromKeyboard reports whether the terminal has sent a signal to the command too. Many programs take a second Ctrl-C as
// an order to quit without cleaning up.
func isFromKeyboard(s os.Signal) bool {
	foreground, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	return (s == syscall.SIGINT || s == syscall.SIGQUIT) && err == nil && foreground == syscall.Getpgrp()
}

func asExitCode(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	wait, ok := exit.Sys().(syscall.WaitStatus)
	if ok && wait.Signaled() {
		return exitCode(signalExitBase + int(wait.Signal()))
	}
	return exitCode(exit.ExitCode())
}
