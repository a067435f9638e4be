package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/web"
)

// maintenanceFlags are the flags and arguments of `truelag maintenance`, as they were typed.
type maintenanceFlags struct {
	name, length, reason, catchUp string
	end                           bool
	urls, command                 []string
}

func addMaintenance(app *kingpin.Application, all commands) {
	cmd := app.Command("maintenance", "Take a server out of the alerts and the throttle for a time. The exporter needs --web.enable-admin-api.")
	f := &maintenanceFlags{}
	cmd.Arg("server", "TOPOLOGY/SERVER.").Required().StringVar(&f.name)
	cmd.Arg("command", "After --, a command to run. The maintenance ends with it, and truelag exits with its code.").StringsVar(&f.command)
	cmd.Flag("for", "How long the work may take, such as 90m, 2h or 1d.").PlaceHolder("DURATION").StringVar(&f.length)
	cmd.Flag("reason", "Why, for those who read the status. With --end, end only the maintenance with this reason.").PlaceHolder("TEXT").StringVar(&f.reason)
	cmd.Flag("catch-up", "The most time that the server then gets to catch up. By default, as long as the work took.").PlaceHolder("DURATION").StringVar(&f.catchUp)
	cmd.Flag("end", "The work is done: start the time to catch up.").BoolVar(&f.end)
	cmd.Flag("url", "An exporter's address. Repeat it for each exporter of a redundant pair.").Envar(urlEnv).Default("http://" + defaultAddress).StringsVar(&f.urls)
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error { return f.run(ctx) }
}

func (f *maintenanceFlags) run(ctx context.Context) error {
	if err := f.checkCommand(os.Args); err != nil {
		return err
	}
	call, err := f.parse()
	if err != nil {
		return err
	}
	if len(f.command) > 0 {
		return runInMaintenance(ctx, call, f.command)
	}
	return call.send(ctx, os.Stdout)
}

// checkCommand insists on the "--". Otherwise `--reason=planned reboot`, without its quotes, would run reboot.
func (f *maintenanceFlags) checkCommand(args []string) error {
	if len(f.command) == 0 {
		return nil
	}
	dashes := slices.Index(args, "--")
	if dashes < 0 || len(args)-dashes-1 < len(f.command) {
		return usagef("unexpected %.100q; put a reason of several words in quotes, and put -- before a command to run", f.command[0])
	}
	if f.end {
		return usagef("--end takes no command")
	}
	return nil
}

// maintenanceCall is one request, for each of several exporters.
type maintenanceCall struct {
	topology, server string
	end              bool
	form             url.Values
	exporters        []exporterClient
}

func (f *maintenanceFlags) parse() (call maintenanceCall, err error) {
	call.topology, call.server, err = splitServerName(f.name)
	if err != nil {
		return call, err
	}
	call.end = f.end
	call.form = url.Values{web.ForParameter: {f.length}, web.ReasonParameter: {f.reason}, web.CatchUpParameter: {f.catchUp}}
	if _, err := web.ParseMaintenance(call.form, call.end); err != nil {
		return call, usagef("%w; use --for=DURATION --reason=TEXT, or --end", err)
	}
	// The environment variable holds several addresses with spaces between them.
	for _, exporter := range exporterClient(strings.Join(f.urls, " ")).split() {
		if _, err := exporter.url("", nil); err != nil {
			return call, err
		}
		call.exporters = append(call.exporters, exporter)
	}
	if len(call.exporters) == 0 {
		return call, usagef("--url is empty")
	}
	return call, nil
}

// ending returns the call that ends this maintenance, and no other of the same server.
func (c maintenanceCall) ending() maintenanceCall {
	c.end = true
	c.form = url.Values{web.ReasonParameter: c.form[web.ReasonParameter]}
	return c
}

// send tells all the exporters at once, so that one which hangs does not delay the others. It prints a line for each,
// and returns errFinding if any has failed.
func (c maintenanceCall) send(ctx context.Context, out io.Writer) error {
	answers := make([]string, len(c.exporters))
	failures := make([]error, len(c.exporters))
	var calls sync.WaitGroup
	for i, exporter := range c.exporters {
		calls.Go(func() { answers[i], failures[i] = c.sendTo(ctx, exporter) })
	}
	calls.Wait()
	var result error
	for i, exporter := range c.exporters {
		address, _ := exporter.url("", nil) // parse has checked it.
		if failures[i] != nil {
			prefix := address.Host + ": " // Some errors begin with it already.
			printError(errors.New(prefix + strings.TrimPrefix(failures[i].Error(), prefix)))
			result = errFinding
			continue
		}
		fmt.Fprintln(out, printable(fmt.Sprintf("%s: %s/%s is %s", address.Host, c.topology, c.server, answers[i])))
	}
	return result
}

// sendTo returns, in words, how the server stands after the request.
func (c maintenanceCall) sendTo(ctx context.Context, exporter exporterClient) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	path := web.MaintenancePath(url.PathEscape(c.topology), url.PathEscape(c.server), c.end)
	body, err := exporter.call(ctx, http.MethodPost, path, c.form)
	if err != nil {
		return "", err
	}
	defer body.Close()
	var reply web.MaintenanceReply
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return "", fmt.Errorf("cannot read the exporter's reply: %w", err)
	}
	switch {
	case reply.Error != "":
		return "", errors.New(reply.Error)
	case reply.Maintenance != nil:
		return reply.Maintenance.String(), nil
	case c.end:
		return "not in maintenance", nil
	}
	return "", errors.New("the reply has no maintenance; is that truelag?")
}
