package discovery

import (
	"errors"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Allow lists where truelag may log in to a server that it has discovered.
type Allow []Rule

// Rule permits a network, or the host names that match a pattern.
type Rule struct {
	network netip.Prefix // It is valid if pattern is empty.
	pattern string
	port    uint16 // 0 permits every port.
}

var (
	hostPattern   = regexp.MustCompile(`^[a-z0-9_*-]+(\.[a-z0-9_*-]+)*$`)
	onlyWildcards = regexp.MustCompile(`^[*.]+$`)
	likeIPAddress = regexp.MustCompile(`^[0-9.*]+$`)
)

// ParseRule takes a network, an IP address or a host name with wildcards. Each may end in :PORT, with IPv6 in brackets.
func ParseRule(text string) (Rule, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	var rule Rule
	isBareIPv6 := strings.Count(text, ":") > 1 && !strings.Contains(text, "]:")
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 && !isBareIPv6 {
		port, ok := parsePort(text[colon+1:])
		if !ok {
			return Rule{}, errors.New("the port is not a number from 1 to 65535")
		}
		rule.port = port
		text = text[:colon]
	}
	text = strings.TrimSuffix(strings.Trim(text, "[]"), ".")
	network, networkErr := netip.ParsePrefix(text)
	ip, ipErr := netip.ParseAddr(text)
	switch {
	case networkErr == nil:
		rule.network = network.Masked()
	case ipErr == nil:
		rule.network = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
	case onlyWildcards.MatchString(text):
		return Rule{}, errors.New("it would send the password to any host that a replica names; give a network or a domain")
	case likeIPAddress.MatchString(text):
		return Rule{}, errors.New("it is not an IP address; write a range as a network, such as 10.1.0.0/16")
	case !hostPattern.MatchString(text):
		return Rule{}, errors.New(`it is not a network, an IP address or a host name, such as 10.0.0.0/8 or "*.db.internal"`)
	default:
		rule.pattern = text
	}
	return rule, nil
}

func parsePort(text string) (uint16, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return uint16(port), err == nil && port != 0
}

// permits compares an IP address with the networks only, and a name with the patterns only.
func (a Allow) permits(e endpoint) bool {
	return slices.ContainsFunc(a, func(r Rule) bool {
		switch {
		case r.port != 0 && r.port != e.port:
			return false
		case e.ip.IsValid():
			return r.network.Contains(e.ip)
		}
		return r.pattern != "" && matchHost(r.pattern, e.host)
	})
}

// hasNetworkFor reports whether a name that no pattern permits could still resolve to a permitted address.
func (a Allow) hasNetworkFor(port uint16) bool {
	return slices.ContainsFunc(a, func(r Rule) bool { return r.network.IsValid() && (r.port == 0 || r.port == port) })
}

// matchHost lets a leading "*." stand for any number of labels. Any other * stays within its label,
// so that "db*" does not permit db.example.com.
func matchHost(pattern, host string) bool {
	want := strings.Split(pattern, ".")
	have := strings.Split(host, ".")
	if want[0] == "*" && len(have) > len(want) {
		have = have[len(have)-len(want):]
	}
	return slices.EqualFunc(want, have, func(pattern, label string) bool {
		matches, _ := path.Match(pattern, label) // hostPattern lets no malformed pattern through.
		return matches
	})
}
