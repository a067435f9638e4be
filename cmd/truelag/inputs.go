package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/config"
	"github.com/truelag/truelag/internal/monitor"
	"github.com/truelag/truelag/internal/snapshot"
)

// serverFlags adds the flags that name servers and say how to log in.
func serverFlags(cmd *kingpin.CmdClause, into *config.Flags, help string) {
	cmd.Flag("server", help).PlaceHolder("HOST:PORT").StringsVar(&into.Servers)
	cmd.Flag("user", "The user for --server. The password comes from $"+config.PasswordEnv+" or the option file.").StringVar(&into.User)
	cmd.Flag("config.my-cnf", "A MySQL option file with the login for --server. The default is ~/.my.cnf.").PlaceHolder("FILE").StringVar(&into.MyCnf)
}

// inputs are a config file, or the flags that stand in for one.
type inputs struct {
	file string
	config.Flags
}

func inputFlags(cmd *kingpin.CmdClause) *inputs {
	in := &inputs{}
	cmd.Flag("config.file", "The YAML config.").PlaceHolder("FILE").StringVar(&in.file)
	serverFlags(cmd, &in.Flags, "A server to monitor without a config file. Repeat it for each server.")
	return in
}

func (in *inputs) load() ([]monitor.Options, error) {
	switch {
	case in.file != "" && in.Given():
		return nil, usagef("--config.file has its own servers and logins; leave out --server, --user and --config.my-cnf")
	case in.file != "":
		return config.Load(in.file)
	case !in.Given():
		return nil, usagef("give --config.file=FILE, or --server=HOST:PORT for each server")
	}
	o, err := in.Topology()
	if err != nil {
		return nil, usageError{err}
	}
	return []monitor.Options{o}, nil
}

// view is where a command that only looks gets its snapshots: a running exporter, or the servers themselves.
type view struct {
	*inputs
	url string
}

func viewFlags(cmd *kingpin.CmdClause) *view {
	v := &view{inputs: inputFlags(cmd)}
	cmd.Flag("url", "Ask a running exporter, such as http://127.0.0.1:10306. It knows more: pipelines, and the last minutes.").StringVar(&v.url)
	return v
}

// open returns the source of snapshots. Without an exporter it first watches the servers for about as long as settle.
func (v *view) open(ctx context.Context, settle time.Duration) (look func() (snapshot.Snapshot, error), done func(), err error) {
	if v.url != "" {
		if v.file != "" || v.Given() {
			return nil, nil, usagef("--url stands alone; leave out --config.file and --server")
		}
		return func() (s snapshot.Snapshot, err error) {
			err = getJSON(ctx, v.url, "/api/v1/status", &s)
			return s, err
		}, func() {}, nil
	}
	options, err := v.load()
	if err != nil {
		return nil, nil, err
	}
	for i := range options {
		options[i] = options[i].Passive()
	}
	m := monitor.New(zerolog.Nop())
	m.Apply(options)
	m.Settle(ctx, settle)
	return func() (snapshot.Snapshot, error) { return m.Snapshot(), nil }, m.Close, nil
}

// exporterURL joins a --url, which may lack its scheme or end in /metrics, to a path.
func exporterURL(base, path string) (*url.URL, error) {
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	u, err := url.Parse(strings.TrimSuffix(base, "/metrics"))
	if err != nil || u.Host == "" {
		return nil, usagef("--url is not an address such as http://127.0.0.1:10306")
	}
	return u.JoinPath(path), nil
}

func getJSON[T any](ctx context.Context, base, path string, into *T) error {
	u, err := exporterURL(base, path)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: 10 * time.Second}).Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach the exporter: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s; is that truelag?", u.Redacted(), resp.Status)
	}
	if err := json.NewDecoder(resp.Body).Decode(into); err != nil {
		return fmt.Errorf("%s: the reply is not truelag's: %w", u.Redacted(), err)
	}
	return nil
}
