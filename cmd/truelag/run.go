package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/monitor"
	"github.com/truelag/truelag/internal/web"
)

func addRun(app *kingpin.Application, all commands) {
	cmd := app.Command("run", "Run the exporter.")
	in := inputFlags(cmd)
	listen := kingpinflag.AddFlags(cmd, "127.0.0.1:10306")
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
	m := monitor.New(log)
	defer m.Close()
	m.Apply(options)

	reload := reloader(log, in, m)
	server := web.NewServer(web.Options{Monitor: m, Admin: admin, Reload: reload})
	failed := make(chan error, 1)
	go func() { failed <- toolkit.ListenAndServe(server, listen, slog.New(zerolog.NewSlogHandler(log))) }()
	for {
		select {
		case <-hangups:
			_ = reload() // it has logged any error
		case err := <-failed:
			return err
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			_ = server.Shutdown(grace) // a client that is still waiting must not make this a failure
			cancel()
			return nil
		}
	}
}

func reloader(log zerolog.Logger, in *inputs, m *monitor.Monitor) func() error {
	var one sync.Mutex
	return func() error {
		one.Lock()
		defer one.Unlock()
		options, err := in.load()
		if err != nil {
			log.Error().Err(err).Msg("cannot reload; the old config stays")
			return err
		}
		m.Apply(options)
		log.Info().Msg("config reloaded")
		return nil
	}
}
