package config

import (
	"errors"
	"os"
	"os/user"

	"github.com/truelag/truelag/exporter/monitor"
)

// PasswordEnv holds the password when there is no config file. No flag does, because other users can read flags.
const PasswordEnv = "TRUELAG_PASSWORD"

// Flags are the command line's flags that take the place of a config file.
type Flags struct {
	Servers []string
	User    string
	MyCnf   string
}

// Given reports whether any of the flags was set.
func (f Flags) Given() bool { return len(f.Servers) > 0 || f.User != "" || f.MyCnf != "" }

// Topology returns one topology called "default", whose servers are named by their addresses. As in the mysql client, the login
// falls back on ~/.my.cnf, and then on the name of the operating system's user.
func (f Flags) Topology() (monitor.Options, error) {
	var l loader
	keys := loginKeys{User: f.User, MyCnf: f.MyCnf}
	if _, ok := os.LookupEnv(PasswordEnv); ok {
		keys.PasswordEnv = PasswordEnv
	}
	base, err := f.fallbackLogin()
	if err != nil {
		return monitor.Options{}, err
	}
	defaults, err := l.login(base, keys, location{})
	if err != nil {
		return monitor.Options{}, err
	}
	// Without --server there is still one server, whose address comes from the option file.
	servers := make([]serverKeys, max(len(f.Servers), 1))
	for i, address := range f.Servers {
		servers[i].Address = address
	}
	if len(f.Servers) == 0 && defaults.Address == "" {
		return monitor.Options{}, errors.New("name a server with --server=HOST:PORT")
	}
	o := monitor.Options{Name: "default", Interval: defaultInterval}
	o.Servers, err = l.servers(servers, defaults, location{path: "--server"}, nameSet{})
	return o, err
}

// fallbackLogin is the login that the flags override: the operating system's user, and then ~/.my.cnf unless the flags
// name another option file. That file may be missing or have nothing for truelag. Any other fault in it is an error.
func (f Flags) fallbackLogin() (login, error) {
	var base login
	me, err := user.Current()
	if err == nil {
		base.User = me.Username
	}
	var l loader
	path := l.resolvePath("~/.my.cnf")
	if f.MyCnf != "" || !exists(path) {
		return base, nil
	}
	fromFile, err := l.applyOptionFile(base, path)
	if errors.Is(err, errNoOptions) {
		return base, nil
	}
	return fromFile, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
