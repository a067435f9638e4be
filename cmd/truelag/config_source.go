package main

import (
	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/exporter/monitor"
)

// addServerFlags adds the flags that name servers and say how to log in.
func addServerFlags(cmd *kingpin.CmdClause, into *config.Flags, help string) {
	cmd.Flag("server", help).PlaceHolder("HOST:PORT").StringsVar(&into.Servers)
	cmd.Flag("user", "The user for --server. The password comes from $"+config.PasswordEnv+" or the option file.").StringVar(&into.User)
	cmd.Flag("config.my-cnf", "A MySQL option file with the login for --server. The default is ~/.my.cnf.").PlaceHolder("FILE").StringVar(&into.MyCnf)
}

// configSource is where a command gets its servers: a config file, or the flags that take its place.
type configSource struct {
	file string
	config.Flags
}

func addConfigFlags(cmd *kingpin.CmdClause) *configSource {
	in := &configSource{}
	cmd.Flag("config.file", "The YAML config.").PlaceHolder("FILE").StringVar(&in.file)
	addServerFlags(cmd, &in.Flags, "A server to monitor without a config file. Repeat it for each server.")
	return in
}

func (in *configSource) given() bool { return in.file != "" || in.Given() }

func (in *configSource) load() ([]monitor.Options, error) {
	switch {
	case in.file != "" && in.Given():
		return nil, usagef("--config.file has its own servers and logins; leave out --server, --user and --config.my-cnf")
	case in.file != "":
		return config.Load(in.file)
	case !in.Given():
		return nil, usagef("give --config.file=FILE, or --server=HOST:PORT for each server")
	}
	o, err := topologyFromFlags(in.Flags)
	return []monitor.Options{o}, err
}

func topologyFromFlags(flags config.Flags) (monitor.Options, error) {
	o, err := flags.Topology()
	if err != nil {
		return o, usageError{err}
	}
	return o, nil
}
