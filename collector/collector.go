// Package collector presents snapshots as Prometheus metrics. It asks no server anything.
package collector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Collector is a prometheus.Collector of whatever snapshot its function returns.
type Collector func() status.Status

// Describe sends every metric that Collect can.
func (Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, m := range catalogue {
		ch <- m.desc
	}
}

// Collect takes one snapshot and sends its metrics. A figure that is unknown has no series.
func (c Collector) Collect(ch chan<- prometheus.Metric) {
	for _, t := range c().Topologies {
		out := sink{ch, []string{t.Name}}
		collectTopology(out, t)
		for i := range t.Servers {
			collectServer(out.with(t.Servers[i].Name), &t.Servers[i])
		}
		for i := range t.Replicas {
			collectReplica(out.with(t.Replicas[i].Server, t.Replicas[i].Channel), &t.Replicas[i])
		}
		for i := range t.Pipelines {
			collectPipeline(out.with(t.Pipelines[i].Name), &t.Pipelines[i])
		}
		for i := range t.Inspections {
			collectInspection(out.with(t.Inspections[i].Server), &t.Inspections[i])
		}
	}
}

// metric is one family.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// catalogue lists every metric, as the package's variables are initialised.
var catalogue []metric

// scope is the labels that the metrics of one kind of thing share.
type scope []string

func (s scope) define(kind prometheus.ValueType, name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("truelag_"+name, help, append(s[:len(s):len(s)], labels...), nil), kind}
	catalogue = append(catalogue, m)
	return m
}

func (s scope) gauge(name, help string, labels ...string) metric {
	return s.define(prometheus.GaugeValue, name, help, labels...)
}

func (s scope) counter(name, help string, labels ...string) metric {
	return s.define(prometheus.CounterValue, name, help, labels...)
}

// sink sends the series of one thing, with the label values of its scope.
type sink struct {
	ch     chan<- prometheus.Metric
	labels []string
}

func (s sink) with(labels ...string) sink {
	return sink{s.ch, append(s.labels[:len(s.labels):len(s.labels)], labels...)}
}

func (s sink) send(m metric, value float64, labels ...string) {
	s.ch <- prometheus.MustNewConstMetric(m.desc, m.kind, value, s.with(labels...).labels...)
}

func (s sink) flag(m metric, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	s.send(m, value, labels...)
}

func sendKnown[T ~float64 | ~uint64 | ~uint16 | ~int](s sink, m metric, figure reading.Maybe[T], labels ...string) {
	if figure.Known {
		s.send(m, float64(figure.Value), labels...)
	}
}
