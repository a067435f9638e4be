// Package web is the exporter's HTTP interface: metrics, the JSON API, the status page, the throttle, read pools and the admin API.
// Apart from /wait, requests that only read are answered from the monitor's memory, so they never wait for a MySQL server.
//
// NewServer adds every route. A route that changes state is added with handleAdmin, which guards it.
package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/web/page"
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
	poolMetrics := r.addPoolRoutes()
	r.addMetricsRoutes(poolMetrics)
	r.mux.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, o.Monitor.Status())
	})
	r.mux.HandleFunc("GET /api/v1/episodes", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, o.Monitor.Episodes())
	})
	// The health checks do not depend on MySQL. An exporter that was restarted for its servers' faults could not report them.
	r.mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	r.mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ready") })
	page.AddRoutes(r.mux, o.Monitor)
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

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // This fails only when the client has gone.
}
