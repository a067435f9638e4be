package web

import (
	"fmt"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/common/expfmt"

	"github.com/truelag/truelag/collector"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/status"
)

func (r *routes) addMetricsRoutes(ofRoutes []prometheus.Collector) {
	process := prometheus.NewRegistry()
	process.MustRegister(ofRoutes...)
	process.MustRegister(
		reloadGauge(r.Config),
		storageGauge(r.Monitor),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		version.NewCollector("truelag"),
	)
	r.mux.Handle("GET /metrics", gzhttp.GzipHandler(r.metrics(process)))
	r.mux.Handle("GET /probe", gzhttp.GzipHandler(http.HandlerFunc(r.probe)))
}

// metrics serves the metrics of every topology, and then those of the process.
func (r *routes) metrics(process prometheus.Gatherer) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		families, err := process.Gather()
		if err != nil {
			http.Error(w, "cannot gather the metrics of the process: "+err.Error(), http.StatusInternalServerError)
			return
		}
		r.writeMetrics(w, r.Monitor.Status().Topologies...)
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(w, family) // This fails only when the client has gone.
		}
	}
}

// probe serves the metrics of one topology. It accepts only configured names, so that nobody can make truelag send its password
// to an address of their choice.
func (r *routes) probe(w http.ResponseWriter, req *http.Request) {
	name := req.URL.Query().Get("target")
	t, ok := r.Monitor.Topology(name)
	switch {
	case name == "":
		http.Error(w, "give a topology's name as ?target=", http.StatusBadRequest)
	case !ok:
		http.Error(w, fmt.Sprintf("no topology is called %.100q", name), http.StatusNotFound)
	default:
		r.writeMetrics(w, t)
	}
}

// writeMetrics saves the counters first, so that none that Prometheus has seen goes back after a crash.
func (r *routes) writeMetrics(w http.ResponseWriter, topologies ...status.Topology) {
	r.Monitor.SaveCounters()
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	_ = collector.Write(w, topologies...) // This fails only when the client has gone.
}

// boolGauge is 1 while isOn returns true, and otherwise 0.
func boolGauge(name, help string, isOn func() bool) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		if isOn() {
			return 1
		}
		return 0
	})
}

func storageGauge(m *monitor.Monitor) prometheus.Collector {
	return boolGauge("truelag_storage_up", "0 if truelag runs from memory, or cannot write its state file, so that a restart would forget.", m.Remembers)
}

// reloadGauge reports the result of the last reload, because whoever sends SIGHUP gets no reply.
func reloadGauge(config Reloader) prometheus.Collector {
	const help = "0 if the last reload was refused, so that an older config is in force."
	return boolGauge("truelag_config_last_reload_successful", help, func() bool { return !config.Refused() })
}
