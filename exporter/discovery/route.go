package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// endpoint is a TCP address in its one spelling.
type endpoint struct {
	host string
	ip   netip.Addr // It is valid if host is an IP address.
	port uint16
}

var plainHost = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

const maxHostBytes = 253

// parseEndpoint takes text that a server has reported, which may be anything. An IPv6 address needs no brackets.
func parseEndpoint(address string) (endpoint, bool) {
	colon := strings.LastIndexByte(address, ':')
	if colon < 0 {
		return endpoint{}, false
	}
	port, ok := parsePort(address[colon+1:])
	host := strings.TrimSuffix(strings.ToLower(strings.Trim(address[:colon], "[]")), ".")
	ip, err := netip.ParseAddr(host)
	if err == nil {
		return ipEndpoint(ip, port), ok && ip.Zone() == ""
	}
	return endpoint{host: host, port: port}, ok && len(host) <= maxHostBytes && plainHost.MatchString(host)
}

func ipEndpoint(ip netip.Addr, port uint16) endpoint {
	ip = ip.Unmap()
	return endpoint{host: ip.String(), ip: ip, port: port}
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// canonical returns the one spelling of a TCP address, and any other text as it is.
func canonical(address string) string {
	if e, ok := parseEndpoint(address); ok {
		return e.String()
	}
	return address
}

var errNotAllowed = errors.New("it is outside allow")

// route returns the address to connect to, for one that has been discovered.
//
// If only a network permits a name, the result is the IP address that was checked. So a later DNS answer cannot lead a login
// elsewhere. The address that is in use, if there is one, is kept for as long as the name resolves to it.
func (o Options) route(ctx context.Context, address, inUse string) (string, error) {
	e, isTCP := parseEndpoint(address)
	permitted := o.permits(address)
	needsLookUp := isTCP && !e.ip.IsValid()
	switch {
	case permitted && (!needsLookUp || o.DNSServer == ""):
		return address, nil
	case !permitted && (!needsLookUp || !o.Allow.hasNetworkFor(e.port)):
		return "", errNotAllowed
	}
	addresses, err := o.lookUpHost(ctx, e.host, e.port)
	if err != nil {
		return "", err
	}
	if !permitted {
		addresses = slices.DeleteFunc(addresses, func(a string) bool { return !o.permits(a) })
	}
	switch {
	case len(addresses) == 0:
		return "", errNotAllowed
	case slices.Contains(addresses, inUse):
		return inUse, nil
	}
	return addresses[0], nil
}

// LoginAt returns the options for a server that is named by its address, for a command that does no discovery of its own.
// It fails if the address is outside allow. The address must be one that the user has given.
func (o Options) LoginAt(ctx context.Context, address string) (server.Options, error) {
	name := canonical(address)
	if _, ok := parseEndpoint(name); !ok || !o.Enabled() {
		return server.Options{}, fmt.Errorf("%.100q is not the HOST:PORT of a discovered server", address)
	}
	routed, err := o.route(ctx, name, "")
	if err != nil {
		return server.Options{}, fmt.Errorf("%s: %w", name, err)
	}
	return o.login(record{Name: name, Address: routed}), nil
}

// permits reports whether an address is allowed as it is written.
func (o Options) permits(address string) bool {
	if len(o.Allow) == 0 {
		return !o.Replication
	}
	e, ok := parseEndpoint(address)
	return ok && o.Allow.permits(e)
}

func (o Options) resolver() *net.Resolver {
	// Without StrictErrors, a look-up that got only the A or only the AAAA answer would pass for the whole list.
	r := &net.Resolver{StrictErrors: true}
	if o.DNSServer != "" {
		r.PreferGo = true
		r.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, o.DNSServer)
		}
	}
	return r
}

// lookUpHost returns IP:PORT for each A and AAAA record, with IPv4 first.
func (o Options) lookUpHost(ctx context.Context, host string, port uint16) ([]string, error) {
	ips, err := o.resolver().LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, lookUpError(host, err)
	}
	slices.SortFunc(ips, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) })
	var addresses []string
	for _, ip := range ips {
		addresses = append(addresses, ipEndpoint(ip, port).String())
	}
	return addresses, nil
}

// lookUpError leaves out the name server that Go names. That is the system's, even if another one was asked.
func lookUpError(name string, err error) error {
	dnsErr, ok := errors.AsType[*net.DNSError](err)
	switch {
	case !ok:
		return fmt.Errorf("cannot look up %s: %w", name, err)
	case dnsErr.IsTimeout:
		return fmt.Errorf("cannot look up %s: the name server does not answer", name)
	}
	// A network error starts with a local port, which would make each failure look like a new one.
	parts := strings.Split(dnsErr.Err, ": ")
	return fmt.Errorf("cannot look up %s: %s", name, parts[len(parts)-1])
}
