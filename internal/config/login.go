package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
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
}

type endpointKeys struct {
	Address   string `yaml:"address"`
	loginKeys `yaml:",inline"`
}

type tlsKeys struct {
	Mode       string `yaml:"mode"`
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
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
	if o.Address, err = ParseAddress(address, o.port); err != nil {
		return o.Options, at.key("address").errorf("%w", err)
	}
	return o.Options, nil
}

// login lays an option file, and then the other keys, over base.
func (l loader) login(base login, keys loginKeys, at place) (o login, err error) {
	o = base
	if keys.MyCnf != "" {
		if o, err = l.optionFile(o, keys.MyCnf); err != nil {
			return o, at.key("my_cnf").errorf("%w", err)
		}
	}
	o.User = cmp.Or(strings.TrimSpace(keys.User), o.User)
	if o.Password, err = l.password(o.Password, keys, at); err != nil {
		return o, err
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
	case file:
		text, err := l.read(keys.PasswordFile)
		if err != nil {
			return "", at.key("password_file").errorf("%w", err)
		}
		if text = strings.TrimRight(text, "\r\n"); strings.ContainsAny(text, "\r\n") {
			return "", at.key("password_file").errorf("%s has several lines; it must hold the password alone", keys.PasswordFile)
		}
		return server.Secret(text), nil
	case env && !l.syntaxOnly:
		value, ok := os.LookupEnv(keys.PasswordEnv)
		if !ok {
			return "", at.key("password_env").errorf("the environment has no variable of that name")
		}
		return server.Secret(value), nil
	}
	return otherwise, nil
}

var tlsModes = map[string]server.TLSMode{
	"disabled": server.TLSDisabled, "preferred": server.TLSPreferred, "required": server.TLSRequired,
	"verify_ca": server.TLSVerifyCA, "verify_identity": server.TLSVerifyIdentity,
}

func (l loader) tls(keys tlsKeys, defaultMode server.TLSMode) (server.TLS, error) {
	t := server.TLS{Mode: defaultMode, ServerName: keys.ServerName}
	if keys.Mode != "" {
		mode, ok := tlsModes[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(keys.Mode)), "-", "_")]
		if !ok {
			return t, fmt.Errorf("mode %q is not disabled, preferred, required, verify_ca or verify_identity", keys.Mode)
		}
		t.Mode = mode
	}
	if (keys.CertFile == "") != (keys.KeyFile == "") {
		return t, errors.New("a client certificate and its key go together")
	}
	ca, err1 := l.read(keys.CAFile)
	cert, err2 := l.read(keys.CertFile)
	key, err3 := l.read(keys.KeyFile)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return t, err
	}
	if keys.CAFile != "" && ca == "" && !l.syntaxOnly {
		return t, fmt.Errorf("%s is empty", keys.CAFile) // or the system's authorities would be trusted instead
	}
	t.CA, t.Cert, t.Key = ca, cert, server.Secret(key)
	_, err := server.Options{TLS: t}.TLSConfig()
	return t, err
}

// path resolves a path in the config.
func (l loader) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.dir, name)
}

// read returns nothing for a file that is not named.
func (l loader) read(name string) (string, error) {
	if name == "" || l.syntaxOnly {
		return "", nil
	}
	return readText(l.path(name))
}

var hostName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// ParseAddress gives HOST:PORT or unix://PATH for those, a host alone, an IPv6 address or a socket's path.
func ParseAddress(text, defaultPort string) (string, error) {
	text = strings.TrimSpace(text)
	if path := strings.TrimPrefix(text, "unix://"); strings.HasPrefix(path, "/") {
		return "unix://" + path, nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), cmp.Or(defaultPort, "3306")
	}
	_, notIP := netip.ParseAddr(host)
	number, err := strconv.ParseUint(strings.TrimSpace(port), 10, 16)
	switch {
	case text == "":
		return "", errors.New("it is missing")
	case strings.Contains(text, "@"): // not quoted back, since it may hold a password
		return "", errors.New("give HOST:PORT alone; the user and the password have keys of their own")
	case notIP != nil && !hostName.MatchString(host), strings.Contains(text, "/"):
		return "", fmt.Errorf("%q is not HOST:PORT, [IPV6]:PORT or unix:///PATH", text)
	case err != nil || number == 0:
		return "", fmt.Errorf("the port of %q is not a number from 1 to 65535", text)
	case notIP == nil && !strings.HasPrefix(text, "[") && strings.HasSuffix(host, ":3306"):
		return "", fmt.Errorf("%q may or may not end in a port; write [IPV6]:PORT", text)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}
