// Package config reads the YAML config, the command line's server flags and MySQL option files, and returns the options of the
// monitor and its pipelines. Only cmd/truelag imports it, so no other package knows the file's format.
//
// Each type whose name ends in Keys mirrors one section of the YAML file. A loader checks those keys and converts them. Every
// error names the line and the key, and none quotes a value that may be a password.
package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// These are the defaults and the limits of a topology's keys.
const (
	defaultInterval = 100 * time.Millisecond

	minInterval  = 10 * time.Millisecond
	maxInterval  = time.Minute
	minAlertLag  = 100 * time.Millisecond
	maxAlertLag  = 30 * 24 * time.Hour
	maxNameBytes = 200
)

type fileKeys struct {
	Topologies []topologyKeys `yaml:"topologies"`
}

type topologyKeys struct {
	Name      string `yaml:"name"`
	loginKeys `yaml:",inline"`
	Labels    labelKeys      `yaml:"labels"`
	AlertLag  durationText   `yaml:"alert_lag"`
	Interval  durationText   `yaml:"interval"`
	Servers   []serverKeys   `yaml:"servers"`
	Discover  *discoverKeys  `yaml:"discover"`
	Heartbeat *heartbeatKeys `yaml:"heartbeat"`
	Inspect   bool           `yaml:"inspect"`
	Throttle  throttleKeys   `yaml:"throttle"`
	Pipelines []pipelineKeys `yaml:"pipelines"`
}

type serverKeys struct {
	Name         string    `yaml:"name"`
	Labels       labelKeys `yaml:"labels"`
	endpointKeys `yaml:",inline"`
}

type heartbeatKeys struct {
	Table    string       `yaml:"table"`
	Write    bool         `yaml:"write"`
	Interval durationText `yaml:"interval"`
	UTC      bool         `yaml:"utc"`
}

// loader turns keys into options.
type loader struct {
	dir        string // Relative paths start in this directory.
	syntaxOnly bool   // If this is set, no other file and no environment variable is read.
}

// Load reads a config file and the files that it names.
func Load(path string) ([]monitor.Options, error) { return loader{dir: filepath.Dir(path)}.load(path) }

// Validate checks a config file alone, for a machine that does not have its secrets.
func Validate(path string) error {
	_, err := loader{syntaxOnly: true}.load(path)
	return err
}

func (l loader) load(path string) ([]monitor.Options, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	options, err := l.parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return options, nil
}

func (l loader) parse(text string) ([]monitor.Options, error) {
	var keys fileKeys
	root, err := decodeStrictly(text, &keys)
	if err != nil {
		return nil, err
	}
	at := root.key("topologies")
	if len(keys.Topologies) == 0 {
		return nil, at.errorf("there is none; `truelag init` writes a config to start from")
	}
	var all []monitor.Options
	var pipelines []replicator.Options
	names := nameSet{}
	serverCount := 0
	for i, t := range keys.Topologies {
		serverCount += len(t.Servers)
		if serverCount > monitor.MaxServers {
			return nil, at.item(i).errorf("more than %d servers; spread the topologies over several processes", monitor.MaxServers)
		}
		o, err := l.topology(t, at.item(i), names)
		if err != nil {
			return nil, err
		}
		for j, p := range o.Pipelines {
			if err := checkNothingShared(p, pipelines, at.item(i).key("pipelines").item(j)); err != nil {
				return nil, err
			}
		}
		all = append(all, o)
		pipelines = append(pipelines, o.Pipelines...)
	}
	return all, nil
}

func (l loader) topology(keys topologyKeys, at location, taken nameSet) (o monitor.Options, err error) {
	if o.Name, err = taken.add(keys.Name, at.key("name")); err != nil {
		return o, err
	}
	if o.Interval, err = keys.Interval.parseInRange(minInterval, maxInterval, defaultInterval, at.key("interval")); err != nil {
		return o, err
	}
	defaults, err := l.login(login{}, keys.loginKeys, at)
	if err != nil {
		return o, err
	}
	if o.Discover, err = l.discover(keys.Discover, defaults, at.key("discover")); err != nil {
		return o, err
	}
	if len(keys.Servers)+len(o.Discover.Files)+len(o.Discover.DNS) == 0 {
		return o, at.key("servers").errorf("list at least one, or set discover.files or discover.dns")
	}
	members := nameSet{}
	if o.Servers, err = l.servers(keys.Servers, defaults, at.key("servers"), members); err != nil {
		return o, err
	}
	if err := keys.addLabelling(&o, at); err != nil {
		return o, err
	}
	if o.Heartbeat, err = heartbeatOptions(keys.Heartbeat, at.key("heartbeat")); err != nil {
		return o, err
	}
	if o.Throttle, err = throttleOptions(keys.Throttle, o, at.key("throttle")); err != nil {
		return o, err
	}
	o.Inspect = keys.Inspect
	o.Pipelines, err = l.pipelines(keys.Pipelines, defaults, o.Servers, at.key("pipelines"), members)
	o.Logins = l.logins(keys, o)
	return o, err
}

func (l loader) servers(keys []serverKeys, defaults login, at location, taken nameSet) ([]server.Options, error) {
	var servers []server.Options
	addresses := map[string]bool{}
	for i, k := range keys {
		s, err := l.endpoint(defaults, k.endpointKeys, at.item(i))
		if err != nil {
			return nil, err
		}
		if addresses[s.Address] {
			return nil, at.item(i).key("address").errorf("%s is listed twice", s.Address)
		}
		if s.Name, err = taken.add(cmp.Or(k.Name, s.Address), at.item(i).key("name")); err != nil {
			return nil, err
		}
		servers = append(servers, s)
		addresses[s.Address] = true
	}
	return servers, nil
}

func heartbeatOptions(keys *heartbeatKeys, at location) (reading.Maybe[heartbeat.Options], error) {
	var none reading.Maybe[heartbeat.Options]
	if keys == nil {
		return none, nil
	}
	o := heartbeat.Options{Write: keys.Write, UTC: keys.UTC}
	schema, table, _ := strings.Cut(cmp.Or(keys.Table, "percona.heartbeat"), ".")
	o.Schema = strings.Trim(schema, "` ")
	o.Table = strings.Trim(table, "` ")
	if o.Schema == "" || o.Table == "" {
		return none, at.key("table").errorf("%q is not SCHEMA.TABLE", keys.Table)
	}
	var err error
	o.Interval, err = keys.Interval.parseInRange(minInterval, maxInterval, time.Second, at.key("interval"))
	return reading.Some(o), err
}

// nameSet holds the names that are in use, where no two may be the same.
type nameSet map[string]bool

func (s nameSet) add(name string, at location) (string, error) {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return "", at.errorf("it is missing")
	case len(name) > maxNameBytes || strings.ContainsFunc(name, isUnprintable):
		return "", at.errorf("%.40q must be printable text of at most %d bytes", name, maxNameBytes)
	case s[name]:
		return "", at.errorf("%q is used twice", name)
	}
	s[name] = true
	return name, nil
}

func isUnprintable(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }
