// Package collector presents a status as Prometheus metrics. It never queries a server, so a scrape cannot hang on one. Package
// web serves it at /metrics and /probe.
//
// # Adding a metric
//
// Each file holds the metrics of one subject: replica.go, server.go (with those of a topology), cluster.go, pipeline.go, inspection.go,
// discovery.go and maintenance.go.
//
//  1. Add a field for the value, and set it. It also appears in the JSON. Make it a reading.Maybe if it can be unknown.
//     A replica has lag.ReplicaStatus, set in internal/lag/evaluate.go. A server has status.Server, set by the
//     monitor's sampler.describe. A pipeline has status.Pipeline, set by the replicator's Pipeline.Stats.
//  2. Declare the metric at the top of the subject's file, as in perReplica.gauge(name, help). The name gets the
//     prefix truelag_.
//  3. Send it in that file's collect function. Use sendIfKnown for a reading.Maybe, so that an unknown value has no
//     series.
//  4. Run `go test ./collector -update`, which rewrites the golden file and the tables in the manual.
package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Collector is a prometheus.Collector. It calls its function once for each scrape.
type Collector func() status.Status

// Describe sends nothing. That makes this an unchecked collector, whose series may each have other label names.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect takes one status and sends its metrics. A value that is unknown has no series.
func (c Collector) Collect(ch chan<- prometheus.Metric) {
	for _, t := range c().Topologies {
		out := emitter{ch: ch, labels: []string{t.Name}}.withUserLabels(t.Labels)
		collectTopology(out, t)
		collectDiscovery(out, &t.Discovery)
		collectMaintenance(out, &t)
		for i := range t.Servers {
			s := &t.Servers[i]
			collectServer(out.withLabels(s.Name).withUserLabels(s.Labels), s)
		}
		for i := range t.Replicas {
			r := &t.Replicas[i]
			collectReplica(out.withLabels(r.Server, r.Channel).withUserLabels(r.Labels), r)
		}
		for i := range t.Pipelines {
			collectPipeline(out.withLabels(t.Pipelines[i].Name), &t.Pipelines[i])
		}
		for i := range t.Inspections {
			origin := t.Inspections[i].Server
			collectInspection(out.withLabels(origin).withUserLabels(t.LabelsOf(origin)), &t.Inspections[i])
		}
	}
}

// metric is one metric family.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// allMetrics lists every metric. Each declaration adds itself when the package's variables are initialised.
var allMetrics []metric

// ownLabels holds the name of every label that a metric declares.
var ownLabels = map[string]bool{}

// scope is the names of the labels that all the metrics of one subject share.
type scope []string

func (s scope) define(kind prometheus.ValueType, name, help string, labels ...string) metric {
	labels = slices.Concat([]string(s), labels)
	m := metric{desc: prometheus.NewDesc("truelag_"+name, help, labels, nil), kind: kind}
	allMetrics = append(allMetrics, m)
	for _, label := range labels {
		ownLabels[label] = true
	}
	return m
}

func (s scope) gauge(name, help string, labels ...string) metric {
	return s.define(prometheus.GaugeValue, name, help, labels...)
}

func (s scope) counter(name, help string, labels ...string) metric {
	return s.define(prometheus.CounterValue, name, help, labels...)
}

// emitter sends the series of one subject. It holds the values of the labels in that subject's scope.
type emitter struct {
	ch         chan<- prometheus.Metric
	labels     []string
	userLabels []*dto.LabelPair
}

func (out emitter) withLabels(labels ...string) emitter {
	out.labels = slices.Concat(out.labels, labels)
	return out
}

// emit sends a series with the user's labels. Every series must go through it.
func (out emitter) emit(series prometheus.Metric) {
	if len(out.userLabels) > 0 {
		series = labelledMetric{series, out.userLabels}
	}
	out.ch <- series
}

func (out emitter) send(m metric, value float64, labels ...string) {
	out.emit(prometheus.MustNewConstMetric(m.desc, m.kind, value, append(slices.Clip(out.labels), labels...)...))
}

// sendBool sends 1 for true and 0 for false.
func (out emitter) sendBool(m metric, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	out.send(m, value, labels...)
}

// sendIfKnown sends nothing for an unknown value, because a 0 would read as "all is well".
func sendIfKnown[T ~float64 | ~uint64 | ~uint16 | ~int](out emitter, m metric, value reading.Maybe[T], labels ...string) {
	if value.Known {
		out.send(m, float64(value.Value), labels...)
	}
}
