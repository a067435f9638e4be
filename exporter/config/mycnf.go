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

// clientOptions are the options of a MySQL option file that apply to truelag, by name with dashes. The last wins.
type clientOptions map[string]string

var clientGroups = map[string]bool{"client": true, "client-server": true, "client-mariadb": true, "truelag": true}

// deepestInclude is the mysql client's own limit. It also ends a cycle.
const deepestInclude = 10

func (o clientOptions) read(path string, depth int) error {
	if depth > deepestInclude {
		return fmt.Errorf("%s: !include goes more than %d files deep", path, deepestInclude)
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
		case line[0] == '!':
			if err := o.include(line, path, depth); err != nil {
				return fmt.Errorf("%s: line %d: %w", path, i+1, err)
			}
		case line[0] == '[':
			name, _, closed := strings.Cut(line[1:], "]")
			if group = strings.ToLower(strings.TrimSpace(name)); !closed || group == "" {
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

// include follows the clients: they pass over a file that is missing, but not a directory.
func (o clientOptions) include(line, from string, depth int) error {
	words := strings.Fields(line[1:])
	if len(words) == 0 || words[0] != "include" && words[0] != "includedir" {
		return nil
	}
	if len(words) == 1 {
		return fmt.Errorf("!%s needs a path", words[0])
	}
	_, target, _ := strings.Cut(line, words[0])
	target = loader{dir: filepath.Dir(from)}.path(strings.TrimSpace(target))
	if words[0] == "include" {
		return o.readIfThere(target, depth+1)
	}
	entries, err := os.ReadDir(target)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && filepath.Ext(entry.Name()) == ".cnf" {
			err = o.readIfThere(filepath.Join(target, entry.Name()), depth+1)
		}
	}
	return err
}

func (o clientOptions) readIfThere(path string, depth int) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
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
		switch c := line[i]; {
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
	if n := len(value); n >= 2 && (value[0] == '"' || value[0] == '\'') && value[n-1] == value[0] {
		value = value[1 : n-1]
	}
	return escapes.Replace(value)
}

var errNoOptions = errors.New("has no option under [client]")

// optionFile lays what a MySQL option file says over base.
func (l loader) optionFile(base login, name string) (o login, err error) {
	o = base
	if l.syntaxOnly {
		o.partial = true
		return o, nil
	}
	path, options := l.path(name), clientOptions{}
	if err := options.read(path, 0); err != nil {
		return o, err
	}
	if err := options.checkComplete(path); err != nil {
		return o, err
	}
	o.User, o.port = cmp.Or(options["user"], o.User), cmp.Or(options["port"], o.port)
	if password, ok := options["password"]; ok {
		o.Password = server.Secret(password)
	}
	if value, ok := options["enable-cleartext-plugin"]; ok {
		o.Cleartext = isOn(value)
	}
	host := options["host"]
	switch {
	case options["socket"] != "" && (host == "" || host == "localhost") && !strings.EqualFold(options["protocol"], "tcp"):
		o.Address = "unix://" + options["socket"]
	case host != "":
		o.Address = host
	}
	if options["ssl-capath"] != "" && options["ssl-ca"] == "" { // to pass over it would leave the server unverified
		return o, fmt.Errorf("%s: truelag does not read ssl-capath; name the authority's file with ssl-ca", path)
	}
	if keys := options.tls(); keys != (tlsKeys{}) {
		if o.TLS, err = (loader{dir: filepath.Dir(path)}).tls(keys, server.TLSPreferred); err != nil {
			return o, fmt.Errorf("%s: ssl options: %w", path, err)
		}
	}
	return o, nil
}

// checkComplete refuses a file that gives nothing, and names the cause.
func (o clientOptions) checkComplete(path string) error {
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
	is := func(name string, on bool) bool {
		value, ok := o[name]
		return ok && on == isOn(value)
	}
	switch {
	case keys.Mode != "":
	case is("ssl", false):
		keys.Mode = "disabled"
	case is("ssl-verify-server-cert", true):
		keys.Mode = "verify_identity"
	case keys.CAFile != "":
		keys.Mode = "verify_ca"
	case is("ssl", true):
		keys.Mode = "required"
	}
	return keys
}
