package page

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// factTable is a list of details on a server's page. It leaves out what is not known, or does not apply.
type factTable struct {
	ID, Title string
	Facts     []fact
}

type fact struct{ ID, Name, Value string }

func (t *factTable) add(name, value string) {
	if value != "" {
		t.Facts = append(t.Facts, fact{elementID("fact", t.ID, name), name, value})
	}
}

func (t *factTable) addSeconds(name string, s reading.Maybe[reading.Seconds]) {
	if s.Known {
		t.add(name, s.Value.String())
	}
}

func (t *factTable) addCount(name string, n reading.Maybe[uint64]) {
	if n.Known {
		t.add(name, humanize.Comma(int64(n.Value)))
	}
}

// factTables describes each channel of a server, and then the server itself.
func factTables(members []*member) (tables []factTable) {
	for _, m := range membersWhere(members, hasLag) {
		tables = append(tables, channelFacts(m))
	}
	if members[0].Server != nil {
		tables = append(tables, serverFacts(members[0]))
	}
	return tables
}

func channelFacts(m *member) factTable {
	r := m.Replica
	t := factTable{ID: elementID("channel", r.Channel), Title: "Replication now"}
	if r.Channel != "" {
		t.Title += ": " + r.Channel
	}
	t.add("Source", r.Source)
	t.add("Lag", m.LagText())
	if r.Lag.Known {
		t.add("Measured by", r.Method.String())
		t.addSeconds("Uncertainty", r.Uncertainty)
	} else {
		t.addSeconds("Lag is at most", r.Ceiling)
	}
	t.addSeconds("Behind its source", r.Hop)
	t.addCount("Transactions behind", r.Behind)
	t.addSeconds("Binlog headroom", r.Headroom)
	if r.Delay.Value > 0 {
		t.addSeconds("Configured delay", r.Delay)
	}
	if r.State == lag.CatchingUp {
		t.addSeconds("Catches up in", r.CatchUp)
	}
	t.add("Reason", m.Reason())
	t.add("Held up by transaction", r.Transaction)
	if r.Blocker != 0 {
		t.add("Blocked by", fmt.Sprint("connection ", r.Blocker))
	}
	t.add("Maintenance", r.MaintenanceNote())
	return t
}

func serverFacts(m *member) factTable {
	s := m.Server
	t := factTable{ID: "server", Title: "Server"}
	t.add("Address", s.Address)
	t.add("Version", strings.TrimSpace(s.Flavor+" "+s.Version))
	t.add("Role", string(s.Role))
	t.add("Labels", strings.Join(s.Labels.Pairs(), " "))
	t.add("Discovered by", string(s.DiscoveredBy))
	t.addCount("Threads running", s.ThreadsRunning)
	t.add("Writes", m.BinlogNote())
	t.add("Semi-sync", s.SemiSyncNote())
	if s.Galera != nil {
		t.add("Galera", fmt.Sprintf("%v in a cluster of %d", s.Galera.State, s.Galera.Size))
	}
	if s.Maintenance != nil {
		t.add("Maintenance", s.Maintenance.String())
	}
	t.add("Error", s.Error)
	return t
}
