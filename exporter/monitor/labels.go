package monitor

import (
	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// labelling is what the user has said about a topology for the sake of alerts, and how its servers were found.
// It has no effect on sampling.
type labelling struct {
	topology status.Labels
	servers  map[string]status.Labels // Each is merged with the topology's already.
	found    map[string]discovery.Server
	alertLag reading.Maybe[reading.Seconds]
}

func newLabelling(o Options) labelling {
	l := labelling{topology: o.Labels, found: o.found, servers: map[string]status.Labels{}}
	for name, own := range o.ServerLabels {
		l.servers[name] = o.Labels.With(own)
	}
	if o.AlertLag > 0 {
		l.alertLag = reading.Some(reading.InSeconds(o.AlertLag))
	}
	return l
}

// of returns the labels of a server or a pipeline.
func (l labelling) of(name string) status.Labels {
	if labels, ok := l.servers[name]; ok {
		return labels
	}
	return l.topology
}

func (l labelling) addTo(t *status.Topology) {
	t.Labels = l.topology
	t.AlertLag = l.alertLag
	for i := range t.Servers {
		t.Servers[i].Labels = l.of(t.Servers[i].Name)
		t.Servers[i].DiscoveredBy = l.found[t.Servers[i].Name].By
	}
	for i := range t.Replicas {
		t.Replicas[i].Labels = l.of(t.Replicas[i].Server)
	}
}

// Labels returns the labels of a server. For any other name, it returns the topology's.
func (m *Monitor) Labels(topology, server string) status.Labels {
	t, ok := m.find(topology)
	if !ok {
		return nil
	}
	return t.current().LabelsOf(server)
}
