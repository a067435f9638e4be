package web

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

// throttleRoutes speak freno's protocol, with a topology as the store.
func (r *routes) throttleRoutes() {
	for suffix, missing := range map[string]int{"": http.StatusNotFound, "-if-exists": http.StatusOK} {
		r.mux.HandleFunc("/check"+suffix+"/{app}/{type}/{store}", r.check(false, missing))
		r.mux.HandleFunc("/check-read"+suffix+"/{app}/{type}/{store}/{threshold}", r.check(true, missing))
	}
	apps, servers := &r.Monitor.DeniedApps, &r.Monitor.IgnoredServers
	r.admin("POST /throttle-app/{name}/ttl/{ttl}", override(apps))
	r.admin("POST /unthrottle-app/{name}", override(apps))
	r.admin("POST /skip-host/{name}/ttl/{ttl}", r.ofServer(override(servers)))
	r.admin("POST /recover-host/{name}", override(servers))
	r.mux.HandleFunc("GET /throttled-apps", listing(apps))
	r.mux.HandleFunc("GET /skipped-hosts", listing(servers))
}

// checkReply is freno's body, and then what truelag adds.
type checkReply struct {
	StatusCode       int
	Value, Threshold float64
	Message          string
	Server           string `json:",omitempty"`
	Cause            string `json:",omitempty"`
}

var checkStatus = [len(status.AllThrottleResults)]int{
	status.ThrottleUnknown: http.StatusInternalServerError,
	status.ThrottleOK:      http.StatusOK,
	status.ThrottleLag:     http.StatusTooManyRequests,
	status.ThrottleBusy:    http.StatusTooManyRequests,
	status.ThrottlePaced:   http.StatusTooManyRequests,
	status.ThrottleDenied:  http.StatusExpectationFailed,
}

func (r *routes) check(read bool, missing int) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		reply := r.answer(req, read, missing)
		switch {
		case req.Method == http.MethodHead:
			w.WriteHeader(reply.StatusCode)
			return
		case reply.StatusCode == http.StatusMethodNotAllowed:
			w.Header().Set("Allow", "GET, HEAD")
		}
		writeJSON(w, reply.StatusCode, reply)
	}
}

func (r *routes) answer(req *http.Request, read bool, missing int) checkReply {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return checkReply{StatusCode: http.StatusMethodNotAllowed, Message: "a check is a GET or a HEAD"}
	}
	if fromWebPage(req) { // a check uses up a turn
		return checkReply{StatusCode: http.StatusForbidden, Message: "the throttle does not take checks from web pages"}
	}
	request := throttle.Request{App: req.PathValue("app"), Read: read}
	if read {
		seconds, err := strconv.ParseFloat(req.PathValue("threshold"), 64)
		if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
			return checkReply{StatusCode: http.StatusInternalServerError, Message: "the threshold must be a number of seconds, such as 0.5"}
		}
		request.MaxLag = reading.Seconds(seconds)
	}
	if req.PathValue("type") != "mysql" {
		return checkReply{StatusCode: missing, Message: "No such metric: the store type must be mysql"}
	}
	a, ok := r.Monitor.Admit(req.PathValue("store"), request)
	if !ok {
		return checkReply{StatusCode: missing, Message: fmt.Sprintf("No such metric: no topology is called %.100q", req.PathValue("store"))}
	}
	reply := checkReply{StatusCode: checkStatus[a.Result], Value: a.Value, Threshold: a.Threshold, Message: a.Message, Server: a.Server}
	if a.Cause != lag.CauseNone {
		reply.Cause = a.Cause.String()
	}
	return reply
}

const (
	longestOverride = 30 * 24 * time.Hour
	longestName     = 200
)

// override sets a name aside for the path's ttl, or takes it back if the path has none.
func override(list *monitor.Overrides) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var ttl time.Duration
		var err error
		if text := req.PathValue("ttl"); text != "" {
			if ttl, err = time.ParseDuration(text); err != nil {
				ttl, err = time.ParseDuration(text + "m") // freno's bare minutes
			}
			if err != nil || ttl <= 0 || ttl > longestOverride {
				http.Error(w, "the ttl must be minutes, or a time such as 90s, of at most 30 days", http.StatusBadRequest)
				return
			}
		}
		if name := req.PathValue("name"); len(name) > longestName {
			err = fmt.Errorf("the name is longer than %d bytes", longestName)
		} else {
			err = list.Add(name, ttl)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		listing(list)(w, req)
	}
}

func listing(list *monitor.Overrides) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		type entry struct{ ExpireAt time.Time }
		entries := map[string]entry{}
		for name, until := range list.List() {
			entries[name] = entry{until}
		}
		writeJSON(w, http.StatusOK, entries)
	}
}

// ofServer keeps a mistyped name from seeming to work.
func (r *routes) ofServer(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		for _, t := range r.Monitor.Status().Topologies {
			if slices.ContainsFunc(t.Servers, func(s status.Server) bool { return s.Name == req.PathValue("name") }) {
				next(w, req)
				return
			}
		}
		http.Error(w, fmt.Sprintf("no server is called %.100q", req.PathValue("name")), http.StatusNotFound)
	}
}
