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

// loginKeys can be set on a topology, where they are the defaults, and on each server.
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

// login holds a server's options while they are being collected. It may still lack an address.
type login struct {
	server.Options
	port    string // This port is used for an address that has none.
	partial bool   // An option file was not read, so it may hold the user or the address that seems to be missing.
}

// endpoint applies one server's keys on top of the defaults. The result has no name yet.
func (l loader) endpoint(defaults login, keys endpointKeys, at location) (server.Options, error) {
	o, err := l.login(defaults, keys.loginKeys, at)
	if err != nil {
		return o.Options, err
	}
	address := cmp.Or(keys.Address, o.Address)
	switch {
	case o.partial && address == "":
		// The address is in the unread option file. A placeholder that is unique to this key lets the other checks go on.
		address = fmt.Sprintf("unix:///%s", at.path)
	case o.User == "" && !o.partial:
		return o.Options, at.errorf("it has no user; set user or my_cnf, here or on the topology")
	}
	if o.Address, err = parseAddress(address, o.port); err != nil {
		return o.Options, at.key("address").errorf("%w", err)
	}
	return o.Options, nil
}

// passwordInUserName matches a password that a missing line break has joined to the user's name. Such a name must be refused,
// because errors quote the user's name.
var passwordInUserName = regexp.MustCompile(`(?i)\Wpassword\s*[:=]`)

// login applies an option file, and then the other keys, on top of base.
func (l loader) login(base login, keys loginKeys, at location) (o login, err error) {
	o = base
	if keys.MyCnf != "" {
		if o, err = l.applyOptionFile(o, keys.MyCnf); err != nil {
			return o, at.key("my_cnf").errorf("%w", err)
		}
	}
	o.User = cmp.Or(strings.TrimSpace(keys.User), o.User)
	if passwordInUserName.MatchString(o.User) {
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

func (l loader) password(inherited server.Secret, keys loginKeys, at location) (server.Secret, error) {
	inline := keys.Password != nil
	file := keys.PasswordFile != ""
	env := keys.PasswordEnv != ""
	switch {
	case inline && file, inline && env, file && env:
		return "", at.errorf("set only one of password, password_file and password_env")
	case inline:
		return server.Secret(*keys.Password), nil
	case file && !l.syntaxOnly:
		password, err := readPassword(l.resolvePath(keys.PasswordFile))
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
	return inherited, nil
}

// readPassword returns a file's only line that is not blank.
func readPassword(path string) (server.Secret, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case len(lines) == 0:
		// The file may be in the middle of a rewrite, and a reload must not replace a working password with nothing.
		return "", fmt.Errorf(`%s is empty; for an account without a password, write password: ""`, path)
	case len(lines) > 1:
		return "", fmt.Errorf("%s has several lines; it must hold the password alone", path)
	}
	return server.Secret(lines[0]), nil
}
