package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/web"
)

func addRun(app *kingpin.Application, all commands) {
	cmd := app.Command("run", "Run the exporter.")
	in := inputFlags(cmd)
	listen := kingpinflag.AddFlags(cmd, defaultAddress)
	admin := cmd.Flag("web.enable-admin-api", "Serve pipeline control, throttle control, reload and pprof.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, log zerolog.Logger) error { return run(ctx, log, in, listen, *admin) }
}

func run(ctx context.Context, log zerolog.Logger, in *inputs, listen *toolkit.FlagConfig, admin bool) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	options, err := in.load()
	if err != nil {
		return err
	}
	if err := toolkit.Validate(*listen.WebConfigFile); err != nil { // before a pipeline has begun to write
		return fmt.Errorf("--web.config.file: %w", err)
	}
	log.Info().Str("version", version.Version).Bool("admin_api", admin).Msg("starting")
	m := monitor.New(log)
	defer m.Close()
	m.Apply(options)

	config := &reloader{log: log, in: in, monitor: m}
	server := web.NewServer(web.Options{Monitor: m, Admin: admin, Config: config})
	failed := make(chan error, 1)
	go func() { failed <- toolkit.ListenAndServe(server, listen, slog.New(zerolog.NewSlogHandler(log))) }()
	for {
		select {
		case <-hangups:
			_ = config.Reload() // it has logged any error
		case err := <-failed:
			return fmt.Errorf("cannot serve: %w", err)
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			_ = server.Shutdown(grace) // a client that is still waiting must not make this a failure
			cancel()
			return nil
		}
	}
}

// reloader hands the monitor a fresh reading of the config.
type reloader struct {
	log     zerolog.Logger
	in      *inputs
	monitor *monitor.Monitor

	one     sync.Mutex
	refused atomic.Bool
}

func (r *reloader) Reload() error {
	r.one.Lock()
	defer r.one.Unlock()
	options, err := r.in.load()
	if r.refused.Store(err != nil); err != nil {
		r.log.Error().Err(err).Msg("cannot reload; the old config stays")
		return err
	}
	r.monitor.Apply(options)
	r.log.Info().Msg("config reloaded")
	return nil
}

func (r *reloader) Refused() bool { return r.refused.Load() }
