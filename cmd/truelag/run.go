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
	in := addConfigFlags(cmd)
	listen := kingpinflag.AddFlags(cmd, defaultAddress)
	admin := cmd.Flag("web.enable-admin-api", "Serve pipeline control, throttle control, reload and pprof.").Bool()
	storage := addStorageFlag(cmd)
	all[cmd.FullCommand()] = func(ctx context.Context, log zerolog.Logger) error {
		return run(ctx, log, in, storage, listen, *admin)
	}
}

func run(ctx context.Context, log zerolog.Logger, in *configSource, storage *storageFlag, listen *toolkit.FlagConfig, admin bool) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	options, err := in.load()
	if err != nil {
		return err
	}
	// The web config is checked first, so that a mistake in it ends the process before any pipeline has begun to write.
	if err := toolkit.Validate(*listen.WebConfigFile); err != nil {
		return fmt.Errorf("--web.config.file: %w", err)
	}
	log.Info().Str("version", version.Version).Bool("admin_api", admin).Msg("starting")
	store, err := storage.open(log)
	if err != nil {
		return err
	}
	m := monitor.New(log)
	if store != nil {
		defer store.Close()
		m.Remember(store)
	}
	defer m.Close()
	m.Apply(options)
	m.AwaitResume(ctx)

	config := &reloader{log: log, source: in, monitor: m}
	server := web.NewServer(web.Options{Monitor: m, Admin: admin, Config: config})
	failed := make(chan error, 1)
	go func() { failed <- toolkit.ListenAndServe(server, listen, slog.New(zerolog.NewSlogHandler(log))) }()
	for {
		select {
		case <-hangups:
			_ = config.Reload() // Reload has logged any error.
		case err := <-failed:
			return fmt.Errorf("cannot serve: %w", err)
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			_ = server.Shutdown(grace) // A client that is still waiting must not turn the shutdown into a failure.
			cancel()
			return nil
		}
	}
}

// reloader reads the config again and gives it to the monitor.
type reloader struct {
	log     zerolog.Logger
	source  *configSource
	monitor *monitor.Monitor

	mu      sync.Mutex // SIGHUP and the admin API may ask for a reload at the same time.
	refused atomic.Bool
}

func (r *reloader) Reload() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	options, err := r.source.load()
	r.refused.Store(err != nil)
	if err != nil {
		r.log.Error().Err(err).Msg("cannot reload; the old config stays")
		return err
	}
	r.monitor.Apply(options)
	r.log.Info().Msg("config reloaded")
	return nil
}

func (r *reloader) Refused() bool { return r.refused.Load() }
