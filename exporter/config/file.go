package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 4 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file's text, without any byte order mark and with each line ended by a newline alone.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	decoded := transform.NewReader(f, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	case slices.Contains(text, 0):
		return "", fmt.Errorf("%s holds NUL bytes; save it as UTF-8 text", path)
	}
	return lineEnds.Replace(string(text)), nil
}

// resolvePath expands ~/ in a path, and makes a relative path start in the loader's directory.
func (l loader) resolvePath(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.dir, name)
}

// readOptionalFile returns an empty text if no file is named, or if only the syntax is being checked.
func (l loader) readOptionalFile(name string) (string, error) {
	if name == "" || l.syntaxOnly {
		return "", nil
	}
	return readText(l.resolvePath(name))
}
