package main

import (
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"
)

type logFlags struct{ level, format string }

func (f *logFlags) addTo(app *kingpin.Application) {
	app.Flag("log.level", "The least level to log: debug, info, warn or error.").Default("info").EnumVar(&f.level, "debug", "info", "warn", "error")
	app.Flag("log.format", "How to log: text or json.").Default("text").EnumVar(&f.format, "text", "json")
}

func (f *logFlags) logger() zerolog.Logger {
	zerolog.TimeFieldFormat = time.RFC3339Nano
	log := zerolog.New(os.Stderr)
	if f.format == "text" {
		log = log.Output(zerolog.ConsoleWriter{
			Out:           os.Stderr,
			NoColor:       !isTerminal(os.Stderr),
			TimeFormat:    "2006-01-02T15:04:05.000Z07:00",
			FormatMessage: func(message any) string { return printable(fmt.Sprint(message)) },
		})
	}
	level, _ := zerolog.ParseLevel(f.level)
	return log.Level(level).With().Timestamp().Logger()
}
