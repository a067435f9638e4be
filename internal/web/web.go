// Package web is truelag's HTTP interface. Every reply comes from memory.
package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/truelag/truelag/collector"
	"github.com/truelag/truelag/internal/monitor"
	"github.com/truelag/truelag/internal/snapshot"
)

// Options are what the handlers need.
type Options struct {
	Monitor *monitor.Monitor
	Admin   bool         // serve what changes state, and pprof
	Reload  func() error // reads the config again
}

// routes holds the handlers.
type routes struct {
	Options
	mux *http.ServeMux
}

// NewServer returns a server with all the routes, and limits on what a client can make it hold.
func NewServer(o Options) *http.Server {
	r := &routes{o, http.NewServeMux()}
	r.mux.Handle("GET /metrics", metricsOf(collector.Collector(o.Monitor.Snapshot),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), version.NewCollector("truelag")))
	r.mux.HandleFunc("GET /probe", r.probe)
	r.mux.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, o.Monitor.Snapshot()) })
	r.mux.HandleFunc("GET /api/v1/episodes", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, o.Monitor.Episodes()) })
	// Neither depends on MySQL: an exporter that is restarted for its servers' faults cannot report them.
	r.mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	r.mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ready") })
	r.pageRoutes()
	r.throttleRoutes()
	r.pipelineRoutes()
	r.admin("POST /-/reload", r.reload)
	r.admin("GET /debug/pprof/", pprof.Index)
	r.admin("GET /debug/pprof/profile", pprof.Profile)
	r.admin("GET /debug/pprof/trace", pprof.Trace)
	return &http.Server{
		Handler:     http.MaxBytesHandler(r.mux, 64<<10),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
}

// admin adds a route that needs the admin API, and that no web page may call. Even a page that seems to be of the
// same origin may come from another site, by DNS rebinding, and truelag's own page changes nothing.
func (r *routes) admin(pattern string, handler http.HandlerFunc) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		site := req.Header.Get("Sec-Fetch-Site")
		switch {
		case !r.Admin:
			http.Error(w, "the admin API is off; start truelag with --web.enable-admin-api", http.StatusForbidden)
		case req.Header.Get("Origin") != "" || (site != "" && site != "none"):
			http.Error(w, "the admin API does not take requests from web pages", http.StatusForbidden)
		default:
			handler(w, req)
		}
	})
}

func metricsOf(all ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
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
		metricsOf(collector.Collector(func() snapshot.Snapshot {
			return snapshot.Snapshot{Topologies: []snapshot.Topology{t}}
		})).ServeHTTP(w, req)
	}
}

func (r *routes) reload(w http.ResponseWriter, _ *http.Request) {
	if err := r.Reload(); err != nil {
		http.Error(w, "the old config stays: "+err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, "reloaded")
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has gone
}
