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
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Write writes the metrics of some topologies in Prometheus's text format. A value that is unknown has no series.
func Write(w io.Writer, topologies ...status.Topology) error {
	p := newPage()
	defer p.release()
	for _, t := range topologies {
		out := emitter{page: p}.withLabels(t.Name).withUserLabels(t.Labels)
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
	return p.writeTo(w)
}

// emitter sends the series of one subject.
type emitter struct {
	page       *page
	values     []string // These are the escaped values of the labels in the subject's scope.
	userLabels []label
}

func (out emitter) withLabels(values ...string) emitter {
	out.values = slices.Grow(slices.Clip(out.values), len(values))
	for _, value := range values {
		out.values = append(out.values, escape(value))
	}
	return out
}

// appendLabels appends the labels of one series, in the order of their names. values are those of the metric's own labels.
func (out emitter) appendLabels(all []label, m *metric, values []string) []label {
	for i, value := range out.values {
		all = append(all, label{m.labels[i], value})
	}
	for i, name := range m.labels[len(out.values):] {
		all = append(all, label{name, escape(values[i])})
	}
	all = append(all, out.userLabels...)
	slices.SortFunc(all, func(a, b label) int { return strings.Compare(a.name, b.name) })
	return all
}

func (out emitter) send(m *metric, value float64, labels ...string) {
	var onStack [12]label
	out.page.add(m, "", out.appendLabels(onStack[:0], m, labels), value)
}

func (out emitter) sendHistogram(m *metric, h status.Histogram, labels ...string) {
	all := out.appendLabels(nil, m, labels)
	sendBucket := func(limit float64, count uint64) {
		upTo := label{model.BucketLabel, strconv.FormatFloat(limit, 'g', -1, 64)}
		out.page.add(m, "_bucket", append(all, upTo), float64(count))
	}
	for _, limit := range slices.Sorted(maps.Keys(h.Buckets)) {
		sendBucket(limit, h.Buckets[limit])
	}
	sendBucket(math.Inf(1), h.Count)
	out.page.add(m, "_sum", all, h.Seconds)
	out.page.add(m, "_count", all, float64(h.Count))
}

// sendBool sends 1 for true and 0 for false.
func (out emitter) sendBool(m *metric, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	out.send(m, value, labels...)
}

// sendIfKnown sends nothing for an unknown value, because a 0 would read as "all is well".
func sendIfKnown[T ~float64 | ~uint64 | ~uint16 | ~int](out emitter, m *metric, value reading.Maybe[T], labels ...string) {
	if value.Known {
		out.send(m, float64(value.Value), labels...)
	}
}
