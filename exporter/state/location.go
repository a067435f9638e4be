package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// DefaultDir returns the storage directory to use when none is given: systemd's, or else the user's.
func DefaultDir() (string, error) {
	// systemd lists several directories with colons between them.
	systemd, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	if systemd != "" {
		return systemd, nil
	}
	// The XDG specification says to ignore a relative path.
	if xdg := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(xdg) {
		return filepath.Join(xdg, "truelag"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("none of $STATE_DIRECTORY, $XDG_STATE_HOME and $HOME is set")
	}
	return filepath.Join(home, ".local", "state", "truelag"), nil
}
