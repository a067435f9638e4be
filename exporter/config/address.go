package config

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// parseAddress gives HOST:PORT or unix://PATH for those, a host alone, an IPv6 address or a socket's path.
// Its errors never quote the text, which may be a connection string with a password.
func parseAddress(text, defaultPort string) (string, error) {
	text = strings.TrimSpace(text)
	if path := strings.TrimPrefix(text, "unix://"); strings.HasPrefix(path, "/") && !strings.Contains(path, "?") {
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
	case strings.ContainsAny(text, "@="):
		return "", errors.New("give HOST:PORT alone; the user and the password have settings of their own")
	case notIP != nil && !hostName.MatchString(host), strings.Contains(text, "/"):
		return "", errors.New("it is not HOST:PORT, [IPV6]:PORT or unix:///PATH")
	case err != nil || number == 0:
		return "", errors.New("the port is not a number from 1 to 65535")
	case notIP == nil && !strings.HasPrefix(text, "[") && strings.HasSuffix(host, ":3306"):
		return "", errors.New("it may or may not end in a port; write [IPV6]:PORT")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}
