package config

import (
	"cmp"
	"errors"
	"os"
	"os/user"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
)

// PasswordEnv holds the password when there is no config file. No flag does, because other users can read flags.
const PasswordEnv = "TRUELAG_PASSWORD"

// Flags stand in for a config file.
type Flags struct {
	Servers []string
	User    string
	MyCnf   string
}

// Given reports whether any was set.
func (f Flags) Given() bool { return len(f.Servers) > 0 || f.User != "" || f.MyCnf != "" }

// Topology is one topology called "default", whose servers are named by their addresses.
// As for the mysql client, the login falls back on ~/.my.cnf and then on the name of the system's user.
func (f Flags) Topology() (monitor.Options, error) {
	var l loader
	keys := loginKeys{User: f.User, MyCnf: cmp.Or(f.MyCnf, ownOptionFile())}
	if _, ok := os.LookupEnv(PasswordEnv); ok {
		keys.PasswordEnv = PasswordEnv
	}
	var base login
	if me, err := user.Current(); err == nil {
		base = login{Options: server.Options{User: me.Username}}
	}
	defaults, err := l.login(base, keys, place{})
	if err != nil {
		return monitor.Options{}, err
	}
	servers := make([]serverKeys, max(len(f.Servers), 1))
	for i, address := range f.Servers {
		servers[i].Address = address
	}
	if len(f.Servers) == 0 && defaults.Address == "" {
		return monitor.Options{}, errors.New("name a server with --server=HOST:PORT")
	}
	o := monitor.Options{Name: "default", Interval: defaultInterval}
	o.Servers, err = l.servers(servers, defaults, place{path: "--server"}, nameSet{})
	return o, err
}

// ownOptionFile is ~/.my.cnf, unless that is missing or has nothing for truelag. Any other fault in it is for the user to see.
func ownOptionFile() string {
	path := loader{}.path("~/.my.cnf")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	if _, err := (loader{}).optionFile(login{}, path); errors.Is(err, errNoOptions) {
		return ""
	}
	return path
}
