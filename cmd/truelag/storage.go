package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/state"
)

// storageFlag is --storage.path.
type storageFlag struct {
	path    string
	isGiven bool
}

func addStorageFlag(cmd *kingpin.CmdClause) *storageFlag {
	f := &storageFlag{}
	const help = "The directory for what truelag remembers; empty for none. Default: $STATE_DIRECTORY, $XDG_STATE_HOME/truelag or ~/.local/state/truelag."
	cmd.Flag("storage.path", help).PlaceHolder("DIR").IsSetByUser(&f.isGiven).StringVar(&f.path)
	return f
}

// open returns nil if truelag is to run from memory. Only a directory that the user has named must be usable.
func (f *storageFlag) open(log zerolog.Logger) (*state.Store, error) {
	if f.isGiven && f.path == "" {
		log.Info().Msg("running from memory, because --storage.path is empty")
		return nil, nil
	}
	store, err := f.openDirectory(log)
	switch {
	case err == nil:
		log.Info().Str("path", store.Dir()).Msg("the state is kept on disk")
		return store, nil
	case errors.Is(err, state.ErrNewerFormat):
		// Going back to an older release must not take the monitoring down.
		log.Warn().Err(err).Msg("running from memory, and leaving the state file as it is; upgrade, or move the file away")
	case f.isGiven:
		return nil, fmt.Errorf("--storage.path: %w", err)
	default:
		log.Warn().Err(err).Msg("running from memory, so a restart forgets everything; give --storage.path a writable directory of its own")
	}
	return nil, nil
}

func (f *storageFlag) openDirectory(log zerolog.Logger) (*state.Store, error) {
	dir, err := f.directory()
	if err != nil {
		return nil, err
	}
	return state.Open(dir, log)
}

// directory expands ~, which a shell leaves as it is after the = of a flag.
func (f *storageFlag) directory() (string, error) {
	first, rest, _ := strings.Cut(f.path, "/")
	switch {
	case !f.isGiven:
		return state.DefaultDir()
	case first == "~":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w", err)
		}
		return filepath.Join(home, rest), nil
	case strings.HasPrefix(first, "~"):
		return "", fmt.Errorf("cannot expand %q; give the full path", first)
	}
	return f.path, nil
}
