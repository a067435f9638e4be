// Package web is truelag's HTTP interface. Every reply comes from memory.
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

// The limits on what a client can make truelag hold.
const (
	mostBytes    = 64 << 10 // of a request's headers, and of its body
	readTimeout  = 10 * time.Second
	writeTimeout = time.Minute
	idleTimeout  = 5 * time.Minute
)

// Options are what the handlers need.
type Options struct {
	Monitor *monitor.Monitor
	Admin   bool // serve what changes state, and pprof
	Config  Reloader
}

// Reloader reads the config again, and remembers how that went.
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
	r.mux.Handle("GET /metrics", metricsOf(collector.Collector(o.Monitor.Status), reloadGauge(o.Config),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), version.NewCollector("truelag")))
	r.mux.HandleFunc("GET /probe", r.probe)
	r.mux.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, o.Monitor.Status()) })
	r.mux.HandleFunc("GET /api/v1/episodes", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, o.Monitor.Episodes()) })
	// Neither depends on MySQL: an exporter that is restarted for its servers' faults cannot report them.
	r.mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	r.mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ready") })
	addPage(r.mux, o.Monitor)
	r.admin("POST "+AcknowledgePath("{topology}", "{server}"), r.acknowledge)
	r.throttleRoutes()
	r.pipelineRoutes()
	r.processRoutes()
	return &http.Server{
		Handler: http.MaxBytesHandler(r.mux, mostBytes), MaxHeaderBytes: mostBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
}

func metricsOf(all ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// reloadGauge makes up for SIGHUP having no reply.
func reloadGauge(config Reloader) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "truelag_config_last_reload_successful", Help: "0 if the last reload was refused, so that an older config is in force.",
	}, func() float64 {
		if config.Refused() {
			return 0
		}
		return 1
	})
}

// probe takes only configured names, so that nobody can have truelag send its password to an address of their choice.
func (r *routes) probe(w http.ResponseWriter, req *http.Request) {
	name := req.URL.Query().Get("target")
	t, ok := r.Monitor.Topology(name)
	switch {
	case name == "":
		http.Error(w, "give a topology's name as ?target=", http.StatusBadRequest)
	case !ok:
		http.Error(w, fmt.Sprintf("no topology is called %.100q", name), http.StatusNotFound)
	default:
		metricsOf(collector.Collector(func() status.Status {
			return status.Status{Topologies: []status.Topology{t}}
		})).ServeHTTP(w, req)
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has gone
}
