package lab

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is a name server on loopback. A name that has not been set does not exist.
type DNS struct {
	Address string

	mu      sync.Mutex
	records map[string][]dnsmessage.Resource
	failing bool
}

// StartDNS starts a name server that answers over UDP.
func StartDNS(t T) *DNS {
	t.Helper()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	Must(t, err)
	d := &DNS{Address: socket.LocalAddr().String(), records: map[string][]dnsmessage.Resource{}}
	var serving sync.WaitGroup
	serving.Go(func() { d.serve(socket) })
	t.Cleanup(func() {
		_ = socket.Close()
		serving.Wait()
	})
	return d
}

// SetHost gives a name an A or AAAA record for each IP address, in place of any that it had.
func (d *DNS) SetHost(name string, ips ...string) {
	var records []dnsmessage.Resource
	for _, text := range ips {
		ip := netip.MustParseAddr(text)
		if ip.Is4() {
			records = append(records, dnsRecord(dnsmessage.TypeA, &dnsmessage.AResource{A: ip.As4()}))
		} else {
			records = append(records, dnsRecord(dnsmessage.TypeAAAA, &dnsmessage.AAAAResource{AAAA: ip.As16()}))
		}
	}
	d.set(name, records)
}

// SetService gives a name an SRV record for each server: the host, with the port of the server's address.
func (d *DNS) SetService(name, host string, addresses ...string) {
	var records []dnsmessage.Resource
	for _, address := range addresses {
		target := &dnsmessage.SRVResource{Target: dnsmessage.MustNewName(host + "."), Port: netip.MustParseAddrPort(address).Port()}
		records = append(records, dnsRecord(dnsmessage.TypeSRV, target))
	}
	d.set(name, records)
}

// SetFailing makes every answer a SERVFAIL, or ends that.
func (d *DNS) SetFailing(failing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = failing
}

func dnsRecord(kind dnsmessage.Type, body dnsmessage.ResourceBody) dnsmessage.Resource {
	return dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Type: kind, Class: dnsmessage.ClassINET}, Body: body}
}

func (d *DNS) set(name string, records []dnsmessage.Resource) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[name+"."] = records
}

func (d *DNS) serve(socket net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		size, client, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := d.answer(query).Pack(); err == nil {
			_, _ = socket.WriteTo(reply, client) // A client that misses the reply asks again.
		}
	}
}

func (d *DNS) answer(query dnsmessage.Message) *dnsmessage.Message {
	d.mu.Lock()
	defer d.mu.Unlock()
	question := query.Questions[0]
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
	records := d.records[strings.ToLower(question.Name.String())]
	switch {
	case d.failing:
		reply.RCode = dnsmessage.RCodeServerFailure
		return reply
	case len(records) == 0:
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, r := range records {
		if r.Header.Type == question.Type {
			r.Header.Name = question.Name
			reply.Answers = append(reply.Answers, r)
		}
	}
	return reply
}
