package config

import (
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/throttle"
)

type throttleKeys struct {
	MaxLag            durationText `yaml:"max_lag"`
	MaxThreadsRunning uint64       `yaml:"max_threads_running"`
	Mode              string       `yaml:"mode"`
	ExemptApps        []string     `yaml:"exempt_apps"`
	Ignore            []string     `yaml:"ignore"`
}

func throttleOptions(keys throttleKeys, topology monitor.Options, at location) (o throttle.Options, err error) {
	interval := topology.Interval
	o = throttle.Options{MaxThreadsRunning: keys.MaxThreadsRunning, ExemptApps: keys.ExemptApps, Ignore: keys.Ignore}
	// A lag is uncertain by up to an interval, so a lower limit would refuse on a healthy topology.
	leastLag := 2 * interval
	if o.MaxLag, err = keys.MaxLag.parseInRange(time.Millisecond, 24*time.Hour, max(throttle.DefaultMaxLag, leastLag), at.key("max_lag")); err != nil {
		return o, err
	}
	if o.MaxLag < leastLag {
		return o, at.key("max_lag").errorf("%v is within the uncertainty of an interval of %v, so the gate would flap; use at least twice the interval", o.MaxLag, interval)
	}
	switch strings.ToLower(strings.TrimSpace(keys.Mode)) {
	case "", "all":
	case "selects":
		o.SelectsOnly = true
	default:
		return o, at.key("mode").errorf("%q is not all or selects", keys.Mode)
	}
	for i, name := range keys.Ignore {
		isListed := slices.ContainsFunc(topology.Servers, func(s server.Options) bool { return s.Name == name })
		address, _ := parseAddress(name, "")
		mayBeDiscovered := topology.Discover.Enabled() && address == name
		if !isListed && !mayBeDiscovered {
			return o, at.key("ignore").item(i).errorf("no server of this topology is called %q", name)
		}
	}
	return o, nil
}
