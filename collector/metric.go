package collector

import (
	"slices"

	"github.com/prometheus/common/model"
)

// metric is one metric family.
type metric struct {
	name, help string
	kind       model.MetricType
	labels     []string // The labels of its scope come first.
	index      int      // This is its place in allMetrics.
}

// allMetrics lists every metric. Each declaration adds itself when the package's variables are initialised.
var allMetrics []*metric

// ownLabels holds the name of every label that a metric declares.
var ownLabels = map[string]bool{}

// scope is the names of the labels that all the metrics of one subject share.
type scope []string

func (s scope) define(kind model.MetricType, name, help string, labels ...string) *metric {
	m := &metric{name: "truelag_" + name, help: help, kind: kind, labels: slices.Concat([]string(s), labels), index: len(allMetrics)}
	allMetrics = append(allMetrics, m)
	for _, label := range m.labels {
		ownLabels[label] = true
	}
	return m
}

func (s scope) gauge(name, help string, labels ...string) *metric {
	return s.define(model.MetricTypeGauge, name, help, labels...)
}

func (s scope) counter(name, help string, labels ...string) *metric {
	return s.define(model.MetricTypeCounter, name, help, labels...)
}

func (s scope) histogram(name, help string, labels ...string) *metric {
	return s.define(model.MetricTypeHistogram, name, help, labels...)
}
