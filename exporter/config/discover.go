package config

import (
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/exporter/discovery"
)

type discoverKeys struct {
	Replication bool         `yaml:"replication"`
	Allow       []string     `yaml:"allow"`
	Files       []string     `yaml:"files"`
	DNS         []string     `yaml:"dns"`
	DNSServer   string       `yaml:"dns_server"`
	Refresh     durationText `yaml:"refresh"`
	ForgetAfter durationText `yaml:"forget_after"`
}

const (
	minRefresh     = 100 * time.Millisecond
	maxRefresh     = time.Hour
	maxForgetAfter = 30 * 24 * time.Hour
)

// discover converts the key of that name. Discovered servers get the login in defaults.
func (l loader) discover(keys *discoverKeys, defaults login, at location) (o discovery.Options, err error) {
	if keys == nil {
		return o, nil
	}
	o = discovery.Options{Login: defaults.Options, Replication: keys.Replication}
	o.Login.Address = "" // An option file may have given one.
	o.ReadFile = func(path string) ([]discovery.Target, error) { return readTargets(path, defaults.port) }
	if o.Allow, err = parseEach(keys.Allow, discovery.ParseRule, at.key("allow")); err != nil {
		return o, err
	}
	if o.Files, err = parseEach(keys.Files, l.filePattern, at.key("files")); err != nil {
		return o, err
	}
	if o.DNS, err = parseEach(keys.DNS, parseDNSName, at.key("dns")); err != nil {
		return o, err
	}
	if o.DNSServer, err = parseDNSServer(keys.DNSServer); err != nil {
		return o, at.key("dns_server").errorf("%w", err)
	}
	if o.Refresh, err = keys.Refresh.parseInRange(minRefresh, maxRefresh, discovery.DefaultRefresh, at.key("refresh")); err != nil {
		return o, err
	}
	if o.ForgetAfter, err = keys.ForgetAfter.parseInRange(minRefresh, maxForgetAfter, discovery.DefaultForgetAfter, at.key("forget_after")); err != nil {
		return o, err
	}
	switch {
	case !o.Enabled():
		return o, at.errorf("it would find nothing; set replication: true, files or dns")
	case o.Replication && len(o.Allow) == 0:
		return o, at.key("replication").errorf("it needs allow, because a replica can report any host and truelag would log in there; " +
			`list your networks or domains, as in allow: ["10.0.0.0/8", "*.db.internal"]`)
	case keys.Allow != nil && len(keys.Allow) == 0:
		return o, at.key("allow").errorf("an empty list allows nothing; list a network or a domain, or remove the key")
	case o.Login.User == "" && !defaults.partial:
		return o, at.errorf("discovered servers have no user; set user or my_cnf on the topology")
	}
	return o, nil
}

// parseEach parses the items of a list, and names the line of the first that is wrong.
func parseEach[T any](items []string, parse func(string) (T, error), at location) ([]T, error) {
	var all []T
	for i, item := range items {
		parsed, err := parse(strings.TrimSpace(item))
		if err != nil {
			return nil, at.item(i).errorf("%w", err)
		}
		all = append(all, parsed)
	}
	return all, nil
}

// filePattern has the rules of Prometheus's file_sd_configs.
func (l loader) filePattern(pattern string) (string, error) {
	_, malformed := filepath.Match(pattern, "")
	switch {
	case !slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(pattern))):
		return "", errors.New("it must end in .json, .yaml or .yml, as in targets/*.json")
	case strings.ContainsAny(filepath.Dir(pattern), "*?"):
		return "", errors.New("only the last part of the path may have wildcards")
	case malformed != nil:
		return "", malformed
	}
	return filepath.Clean(l.resolvePath(pattern)), nil
}

// parseDNSName returns HOST:PORT, or a name alone.
func parseDNSName(text string) (string, error) {
	address, err := parseAddress(strings.ToLower(text), "")
	if err != nil {
		return "", err
	}
	host, _, splitErr := net.SplitHostPort(address)
	_, ipErr := netip.ParseAddr(host)
	switch {
	case splitErr != nil || ipErr == nil || strings.HasPrefix(address, "unix://"):
		return "", errors.New("it is not a DNS name; list such a server under servers")
	case strings.Contains(text, ":"):
		return address, nil
	}
	return host, nil
}

func parseDNSServer(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	address, err := parseAddress(text, "53")
	if _, ipErr := netip.ParseAddrPort(address); err != nil || ipErr != nil {
		return "", errors.New("it is not IP or IP:PORT")
	}
	return address, nil
}
