package config

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// loginKeys may stand on a topology, as defaults, and on each server.
type loginKeys struct {
	User         string   `yaml:"user"`
	Password     *string  `yaml:"password"`
	PasswordFile string   `yaml:"password_file"`
	PasswordEnv  string   `yaml:"password_env"`
	MyCnf        string   `yaml:"my_cnf"`
	TLS          *tlsKeys `yaml:"tls"`
	Cleartext    *bool    `yaml:"enable_cleartext_plugin"`
}

type endpointKeys struct {
	Address   string `yaml:"address"`
	loginKeys `yaml:",inline"`
}

// login is server options that may still lack an address.
type login struct {
	server.Options
	port    string // for an address that has none
	partial bool   // an option file that was not read may have had more
}

// endpoint lays a server's keys over the defaults. The result has no name yet.
func (l loader) endpoint(defaults login, keys endpointKeys, at place) (server.Options, error) {
	o, err := l.login(defaults, keys.loginKeys, at)
	if err != nil {
		return o.Options, err
	}
	address := cmp.Or(keys.Address, o.Address)
	switch {
	case o.partial && address == "":
		address = fmt.Sprintf("unix:///%s", at.path)
	case o.User == "" && !o.partial:
		return o.Options, at.errorf("it has no user; set user or my_cnf, here or on the topology")
	}
	if o.Address, err = parseAddress(address, o.port); err != nil {
		return o.Options, at.key("address").errorf("%w", err)
	}
	return o.Options, nil
}

// runOn finds a password that has become part of a user's name, which errors quote.
var runOn = regexp.MustCompile(`(?i)\Wpassword\s*[:=]`)

// login lays an option file, and then the other keys, over base.
func (l loader) login(base login, keys loginKeys, at place) (o login, err error) {
	o = base
	if keys.MyCnf != "" {
		if o, err = l.optionFile(o, keys.MyCnf); err != nil {
			return o, at.key("my_cnf").errorf("%w", err)
		}
	}
	if o.User = cmp.Or(strings.TrimSpace(keys.User), o.User); runOn.MatchString(o.User) {
		return o, at.errorf("the user's name runs on into a password; put each on a line of its own")
	}
	if o.Password, err = l.password(o.Password, keys, at); err != nil {
		return o, err
	}
	if keys.Cleartext != nil {
		o.Cleartext = *keys.Cleartext
	}
	if keys.TLS != nil {
		// Whoever writes a tls key wants the server checked, unless they say otherwise.
		if o.TLS, err = l.tls(*keys.TLS, server.TLSVerifyIdentity); err != nil {
			return o, at.key("tls").errorf("%w", err)
		}
	}
	return o, nil
}

func (l loader) password(otherwise server.Secret, keys loginKeys, at place) (server.Secret, error) {
	inline, file, env := keys.Password != nil, keys.PasswordFile != "", keys.PasswordEnv != ""
	switch {
	case inline && (file || env) || file && env:
		return "", at.errorf("set only one of password, password_file and password_env")
	case inline:
		return server.Secret(*keys.Password), nil
	case file && !l.syntaxOnly:
		password, err := readPassword(l.path(keys.PasswordFile))
		if err != nil {
			return "", at.key("password_file").errorf("%w", err)
		}
		return password, nil
	case env && !l.syntaxOnly:
		value, ok := os.LookupEnv(keys.PasswordEnv)
		if !ok {
			return "", at.key("password_env").errorf("the environment has no variable of that name")
		}
		return server.Secret(value), nil
	}
	return otherwise, nil
}

// readPassword returns a file's only line that is not blank.
func readPassword(path string) (server.Secret, error) {
	text, err := readText(path)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case err != nil:
		return "", err
	case len(lines) == 0: // a reload must not trade a working login for a file that is being rewritten
		return "", fmt.Errorf(`%s is empty; for an account without a password, write password: ""`, path)
	case len(lines) > 1:
		return "", fmt.Errorf("%s has several lines; it must hold the password alone", path)
	}
	return server.Secret(lines[0]), nil
}
