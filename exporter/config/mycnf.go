package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// clientOptions are the options in a MySQL option file that apply to truelag. A key is an option's name, written with dashes.
// If an option is set twice, the last value wins.
//
// The parser is hand-written because an INI library does not read these files as the mysql client does: they have their own
// quotes, escapes, !include lines and abbreviated names, and a password that is read differently fails to log in.
type clientOptions map[string]string

var clientGroups = map[string]bool{"client": true, "client-server": true, "client-mariadb": true, "truelag": true}

// maxIncludeDepth is the mysql client's own limit. It also ends a cycle of includes.
const maxIncludeDepth = 10

func (o clientOptions) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: !include goes more than %d files deep", path, maxIncludeDepth)
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	return o.parse(text, path, depth)
}

func (o clientOptions) parse(text, path string, depth int) error {
	var group string
	for i, line := range strings.Split(text, "\n") {
		line = strings.Trim(line, blanks)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
			// Blank lines and comments are skipped.
		case line[0] == '!':
			if err := o.include(line, path, depth); err != nil {
				return fmt.Errorf("%s: line %d: %w", path, i+1, err)
			}
		case line[0] == '[':
			name, _, closed := strings.Cut(line[1:], "]")
			group = strings.ToLower(strings.TrimSpace(name))
			if !closed || group == "" {
				return fmt.Errorf("%s: line %d is not a group's name in brackets", path, i+1)
			}
		case group == "":
			return fmt.Errorf("%s: line %d comes before any group; put [client] above it", path, i+1)
		case clientGroups[group]:
			if err := o.set(withoutComment(line)); err != nil {
				return fmt.Errorf("%s: line %d: %w", path, i+1, err)
			}
		}
	}
	return nil
}

const blanks = " \t\v\f"

// include handles !include and !includedir. Like the mysql client, it skips a missing file but fails on a missing directory.
func (o clientOptions) include(line, from string, depth int) error {
	words := strings.Fields(line[1:])
	if len(words) == 0 || words[0] != "include" && words[0] != "includedir" {
		return nil
	}
	if len(words) == 1 {
		return fmt.Errorf("!%s needs a path", words[0])
	}
	_, target, _ := strings.Cut(line, words[0])
	target = loader{dir: filepath.Dir(from)}.resolvePath(strings.TrimSpace(target))
	if words[0] == "include" {
		return o.readIfExists(target, depth+1)
	}
	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".cnf" {
			continue
		}
		if err := o.readIfExists(filepath.Join(target, entry.Name()), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (o clientOptions) readIfExists(path string, depth int) error {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		o[missingInclude] = path
		return nil
	}
	return o.read(path, depth)
}

// missingInclude is the key of the last included file that was missing. No option has such a name.
const missingInclude = "!include"

// withoutComment cuts a line at the first # outside quotes.
func withoutComment(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote != 0 && c == '\\':
			i++
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && c == '#':
			return line[:i]
		}
	}
	return line
}

var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\b`, "\b", `\s`, " ", `\"`, `"`, `\'`, `'`, `\\`, `\`)

func unquote(value string) string {
	n := len(value)
	if n >= 2 && (value[0] == '"' || value[0] == '\'') && value[n-1] == value[0] {
		value = value[1 : n-1]
	}
	return escapes.Replace(value)
}

var errNoOptions = errors.New("has no option under [client]")

// applyOptionFile applies a MySQL option file on top of base.
func (l loader) applyOptionFile(base login, name string) (o login, err error) {
	o = base
	if l.syntaxOnly {
		o.partial = true
		return o, nil
	}
	path := l.resolvePath(name)
	options := clientOptions{}
	if err := options.read(path, 0); err != nil {
		return o, err
	}
	if err := options.checkNotEmpty(path); err != nil {
		return o, err
	}
	o.User = cmp.Or(options["user"], o.User)
	o.port = cmp.Or(options["port"], o.port)
	if password, ok := options["password"]; ok {
		o.Password = server.Secret(password)
	}
	if value, ok := options["enable-cleartext-plugin"]; ok {
		o.Cleartext = isOn(value)
	}
	host := options["host"]
	isLocal := host == "" || host == "localhost"
	wantsTCP := strings.EqualFold(options["protocol"], "tcp")
	switch {
	case options["socket"] != "" && isLocal && !wantsTCP:
		o.Address = "unix://" + options["socket"]
	case host != "":
		o.Address = host
	}
	if options["ssl-capath"] != "" && options["ssl-ca"] == "" {
		// Ignoring this option would leave the server's certificate unverified.
		return o, fmt.Errorf("%s: truelag does not read ssl-capath; name the authority's file with ssl-ca", path)
	}
	keys := options.tls()
	if keys != (tlsKeys{}) {
		if o.TLS, err = (loader{dir: filepath.Dir(path)}).tls(keys, server.TLSPreferred); err != nil {
			return o, fmt.Errorf("%s: ssl options: %w", path, err)
		}
	}
	return o, nil
}

// checkNotEmpty refuses a file that sets no option. It names a missing include, which is the likely cause.
func (o clientOptions) checkNotEmpty(path string) error {
	switch {
	case len(o) == 0:
		return fmt.Errorf("%s %w", path, errNoOptions)
	case len(o) == 1 && o[missingInclude] != "":
		return fmt.Errorf("%s %w, and includes %s, which is missing", path, errNoOptions, o[missingInclude])
	}
	return nil
}

// tls reads both MySQL's ssl-mode and the older switches that MariaDB still uses.
func (o clientOptions) tls() tlsKeys {
	keys := tlsKeys{Mode: o["ssl-mode"], CAFile: o["ssl-ca"], CertFile: o["ssl-cert"], KeyFile: o["ssl-key"]}
	isSetTo := func(name string, on bool) bool {
		value, ok := o[name]
		return ok && on == isOn(value)
	}
	switch {
	case keys.Mode != "":
		// An explicit ssl-mode overrides the older switches.
	case isSetTo("ssl", false):
		keys.Mode = "disabled"
	case isSetTo("ssl-verify-server-cert", true):
		keys.Mode = "verify_identity"
	case keys.CAFile != "":
		keys.Mode = "verify_ca"
	case isSetTo("ssl", true):
		keys.Mode = "required"
	}
	return keys
}
