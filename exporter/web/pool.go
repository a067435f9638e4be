package web

import (
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/wait"
	"github.com/truelag/truelag/internal/pool"
)

// poolRoutes serves /health and /wait.
type poolRoutes struct {
	monitor *monitor.Monitor
	waiters *wait.Waiters

	checks [len(pool.AllResults)]prometheus.Counter
	waits  *prometheus.HistogramVec
}

// addPoolRoutes returns the metrics of those routes.
func (r *routes) addPoolRoutes() []prometheus.Collector {
	p := &poolRoutes{monitor: r.Monitor, waiters: wait.New()}
	// A socket's path can be a server's name, and has slashes.
	r.mux.HandleFunc("GET /health/{topology}/{server...}", p.health)
	r.mux.HandleFunc("GET /wait/{topology}/{server...}", p.wait)
	r.mux.HandleFunc("GET /wait/{topology}", p.wait)
	for _, path := range []string{"/health", "/health/{$}", "/health/{topology}"} {
		r.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			writeRefusal(w, http.StatusNotFound, errors.New("the path is /health/TOPOLOGY/SERVER; truelag's own health is at /-/healthy"))
		})
	}

	checks := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "truelag_health_checks_total", Help: "Answers of /health.",
	}, []string{"result"})
	for _, result := range pool.AllResults {
		p.checks[result] = checks.WithLabelValues(result.String())
	}
	p.waits = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "truelag_wait_duration_seconds", Help: "Time taken by each request to /wait.", Buckets: []float64{0.005, 0.02, 0.1, 0.5, 2, 10},
	}, []string{"result"})
	for _, result := range []string{waitApplied, waitTimedOut, waitAbandoned, waitRefused} {
		p.waits.WithLabelValues(result)
	}
	waiters := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "truelag_waiters", Help: "Clients that are waiting in /wait.",
	}, func() float64 { return float64(p.waiters.Count()) })
	return []prometheus.Collector{checks, p.waits, waiters}
}

// refusal is the body of each reply that has no answer about a server.
type refusal struct {
	Reason string `json:"reason"`
}

func writeRefusal(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, refusal{err.Error()})
}

// lookupStatus is 404 for a wrong name, and 400 for a wrong label.
func lookupStatus(err error) int {
	if errors.Is(err, monitor.ErrNoServer) {
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}

func (p *poolRoutes) health(w http.ResponseWriter, req *http.Request) {
	check, err := parseHealth(req.URL.RawQuery)
	if err != nil {
		writeRefusal(w, http.StatusBadRequest, err)
		return
	}
	var health pool.Health
	topology, err := p.monitor.Pool(req.PathValue("topology"))
	if err == nil {
		health, err = topology.Health(req.PathValue("server"), check)
	}
	if err != nil {
		writeRefusal(w, lookupStatus(err), err)
		return
	}
	p.checks[health.Result].Inc()
	status := http.StatusServiceUnavailable
	if health.Result.IsIn() {
		status = http.StatusOK
	}
	if health.Result != pool.OK {
		w.Header().Set("Truelag-Result", health.Result.String()) // The reply to a HEAD has no body to say it in.
	}
	if req.Method == http.MethodHead {
		w.WriteHeader(status)
		return
	}
	writeJSON(w, status, newHealthReply(health))
}

// healthReply has only plain types, which are several times quicker to encode than those with a marshaller.
type healthReply struct {
	Server  string   `json:"server"`
	Result  string   `json:"result"`
	Ceiling *float64 `json:"lag_ceiling_seconds"`
	Cause   string   `json:"cause"`
	Reason  string   `json:"reason,omitempty"`
}

func newHealthReply(h pool.Health) healthReply {
	reply := healthReply{Server: h.Server, Result: h.Result.String(), Cause: h.Cause.String(), Reason: h.Reason}
	if h.Ceiling.Known {
		reply.Ceiling = new(math.Ceil(float64(h.Ceiling.Value)*1e3) / 1e3)
	}
	return reply
}

// These are the results of a wait, as its metric has them.
const (
	waitApplied   = "applied"
	waitTimedOut  = "timeout"
	waitAbandoned = "abandoned"
	waitRefused   = "refused"
)

// waitReply names the servers that have what was asked for.
type waitReply struct {
	Servers []string `json:"servers"`
}

func (p *poolRoutes) wait(w http.ResponseWriter, req *http.Request) {
	started := time.Now()
	w.Header().Set("Cache-Control", "no-store")
	if fromWebPage(req) {
		// A web page could take up every waiter's place.
		writeRefusal(w, http.StatusForbidden, errors.New("/wait takes no requests from web pages"))
		return
	}
	request, timeout, err := parseWait(req.URL.RawQuery)
	if err != nil {
		writeRefusal(w, http.StatusBadRequest, err)
		return
	}
	topology, err := p.findWaitedFor(req, &request)
	if err != nil {
		writeRefusal(w, lookupStatus(err), err)
		return
	}

	ctx, cancel := context.WithDeadline(req.Context(), started.Add(timeout))
	defer cancel()
	servers, err := p.waiters.Await(ctx, topology, request)
	status, result := waitStatus(req, err)
	p.waits.WithLabelValues(result).Observe(time.Since(started).Seconds())
	if err != nil {
		writeRefusal(w, status, err)
		return
	}
	writeJSON(w, status, waitReply{servers})
}

// findWaitedFor returns the path's topology, and puts the name of the path's server, if it has one, into the request.
func (p *poolRoutes) findWaitedFor(req *http.Request, request *wait.Request) (monitor.Pool, error) {
	topology, err := p.monitor.Pool(req.PathValue("topology"))
	switch {
	case err != nil:
		return topology, err
	case req.Pattern != "GET /wait/{topology}":
		// An empty name is a client's mistake, and must not mean any replica.
		request.Server, err = topology.Name(req.PathValue("server"))
		return topology, err
	case request.Among.Name != "" && !topology.View().HasAny(request.Among):
		return topology, errors.New("no server has the label that `among` names")
	}
	return topology, nil
}

func waitStatus(req *http.Request, err error) (status int, result string) {
	_, isMismatch := errors.AsType[*wait.MismatchError](err)
	switch {
	case err == nil:
		return http.StatusOK, waitApplied
	case isMismatch:
		return http.StatusBadRequest, waitRefused
	case errors.Is(err, wait.ErrFull):
		return http.StatusServiceUnavailable, waitRefused
	case req.Context().Err() != nil:
		return http.StatusGatewayTimeout, waitAbandoned
	}
	return http.StatusGatewayTimeout, waitTimedOut
}
