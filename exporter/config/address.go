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

// parseAddress returns an address as HOST:PORT or unix://PATH. It also accepts a host alone, an IPv6 address, and a
// socket's path. Its errors never quote the text, which may be a connection string with a password.
func parseAddress(text, defaultPort string) (string, error) {
	text = strings.TrimSpace(text)
	socket := strings.TrimPrefix(text, "unix://")
	if strings.HasPrefix(socket, "/") && !strings.Contains(socket, "?") {
		return "unix://" + socket, nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.Trim(text, "[]")
		port = cmp.Or(defaultPort, "3306")
	}
	_, ipErr := netip.ParseAddr(host)
	isIP := ipErr == nil
	isHost := isIP || hostName.MatchString(host)
	portNumber, portErr := strconv.ParseUint(strings.TrimSpace(port), 10, 16)
	switch {
	case text == "":
		return "", errors.New("it is missing")
	case strings.ContainsAny(text, "@="):
		return "", errors.New("give HOST:PORT alone; the user and the password have settings of their own")
	case !isHost || strings.Contains(text, "/"):
		return "", errors.New("it is not HOST:PORT, [IPV6]:PORT or unix:///PATH")
	case portErr != nil || portNumber == 0:
		return "", errors.New("the port is not a number from 1 to 65535")
	case isIP && !strings.HasPrefix(text, "[") && strings.HasSuffix(host, ":3306"):
		return "", errors.New("it may or may not end in a port; write [IPV6]:PORT")
	}
	return net.JoinHostPort(host, strconv.FormatUint(portNumber, 10)), nil
}
