package discovery

import (
	"context"
	"net"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// view is what a server has said of itself in one visit.
type view struct {
	reading.Identity
	ownName    string // This is its @@hostname and @@port, which tell it from a copy that has the same identity.
	readOnly   bool
	channels   []reading.Channel
	readers    []server.BinlogReader
	readersErr error // The account may not see the readers.
}

func readView(ctx context.Context, c *server.Conn) (*view, error) {
	latest, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{Identity: latest.Identity, readOnly: latest.ReadOnly, channels: latest.Channels}
	if len(latest.Addresses) > 0 {
		v.ownName = latest.Addresses[0]
	}
	if !latest.HasBinlog {
		return v, nil
	}
	v.readers, v.readersErr = c.BinlogReaders(ctx)
	if v.readersErr != nil && !isDenied(v.readersErr) {
		return nil, v.readersErr
	}
	return v, nil
}

func isDenied(err error) bool { return err != nil && server.AsFault(err).Denied }

// visit logs in, reads a view, and logs out.
func visit(ctx context.Context, login server.Options) (*view, error) {
	c := server.NewConn(login)
	defer c.Close()
	return readView(ctx, c)
}

// isSourceOf compares identities. A channel that has never connected does not know its source's identity, so for that one it
// compares addresses.
func (v *view) isSourceOf(c reading.Channel, address string) bool {
	if c.Source == (reading.Identity{}) {
		return canonical(c.Address) == canonical(address)
	}
	return v.Is(c.Source)
}

// connectionsTo counts the channels on which the server is reading a source's binlog now.
func (v *view) connectionsTo(source *view) int {
	count := 0
	for _, c := range v.channels {
		if c.Receiver.State == reading.ThreadRunning && !c.InGroup && source.Is(c.Source) {
			count++
		}
	}
	return count
}

// readerHosts returns each host that reads the server's binlog, once.
func (v *view) readerHosts() []string {
	var hosts []string
	for _, reader := range v.readers {
		hosts = append(hosts, reader.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// addressesOf returns where one of the server's replicas may listen.
//
// A replica tells its source its port, but its host only if report_host is set. The process list has every replica's host,
// and no port. So each such host is paired with the port.
func (v *view) addressesOf(replica server.RegisteredReplica) []string {
	hosts := []string{replica.Host}
	if replica.Host == "" {
		hosts = v.readerHosts()
	}
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, canonical(net.JoinHostPort(host, replica.Port)))
	}
	return addresses
}

// anyReplica stands for the replicas of a server that may not list them. They mostly use the same port as their source.
func (v *view) anyReplica() server.RegisteredReplica {
	return server.RegisteredReplica{Port: v.ownName[strings.LastIndexByte(v.ownName, ':')+1:]}
}

// maxParallelVisits bounds the sockets that one refresh opens at a time.
const maxParallelVisits = 128

// inParallel calls step with each number below n, and waits for all.
func inParallel(n int, step func(i int)) {
	var group errgroup.Group
	group.SetLimit(maxParallelVisits)
	for i := range n {
		group.Go(func() error {
			step(i)
			return nil
		})
	}
	_ = group.Wait() // No step returns an error.
}
