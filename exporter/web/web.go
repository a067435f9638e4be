// Package web is the exporter's HTTP interface: metrics, the JSON API, the status page, the throttle and the admin API.
// Requests that only read are answered from the monitor's memory, so they never wait for a MySQL server.
//
// NewServer adds every route. A route that changes state is added with handleAdmin, which guards it.
package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/truelag/truelag/collector"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/status"
)

// These limit the memory and the time that one client can take up.
const (
	maxRequestBytes = 64 << 10 // This applies to a request's headers, and again to its body.
	readTimeout     = 10 * time.Second
	writeTimeout    = time.Minute
	idleTimeout     = 5 * time.Minute
)

// Options are what the handlers need.
type Options struct {
	Monitor *monitor.Monitor
	Admin   bool // If this is set, the routes that change state are served, and so is pprof.
	Config  Reloader
}

// Reloader reads the config again, and remembers whether the last attempt was refused.
type Reloader interface {
	Reload() error
	Refused() bool
}

// routes holds the handlers.
type routes struct {
	Options
	mux *http.ServeMux
}

// NewServer returns a server with all the routes.
func NewServer(o Options) *http.Server {
	r := &routes{o, http.NewServeMux()}
	r.mux.Handle("GET /metrics", metricsHandler(
		collector.Collector(r.scrape),
		reloadGauge(o.Config),
		storageGauge(o.Monitor),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		version.NewCollector("truelag"),
	))
	r.mux.HandleFunc("GET /probe", r.probe)
	r.mux.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, o.Monitor.Status())
	})
	r.mux.HandleFunc("GET /api/v1/episodes", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, o.Monitor.Episodes())
	})
	// The health checks do not depend on MySQL. An exporter that was restarted for its servers' faults could not report them.
	r.mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	r.mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ready") })
	addPage(r.mux, o.Monitor)
	r.handleAdmin("POST "+AcknowledgePath("{topology}", "{server}"), r.acknowledge)
	r.addMaintenanceRoutes()
	r.addThrottleRoutes()
	r.addPipelineRoutes()
	r.addProcessRoutes()
	return &http.Server{
		Handler:        http.MaxBytesHandler(r.mux, maxRequestBytes),
		MaxHeaderBytes: maxRequestBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
	}
}

func metricsHandler(all ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// scrape returns a status whose counters are on disk.
func (r *routes) scrape() status.Status {
	s := r.Monitor.Status()
	r.Monitor.SaveCounters()
	return s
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
		r.Monitor.SaveCounters()
		metricsHandler(collector.Collector(func() status.Status {
			return status.Status{Topologies: []status.Topology{t}}
		})).ServeHTTP(w, req)
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // This fails only when the client has gone.
}
