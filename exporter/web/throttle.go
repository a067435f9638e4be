package web

import (
	"errors"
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

// addThrottleRoutes serves freno's protocol. What freno calls a store is a topology here.
func (r *routes) addThrottleRoutes() {
	// The routes that end in -if-exists let a client through when the topology is unknown.
	for suffix, statusIfMissing := range map[string]int{"": http.StatusNotFound, "-if-exists": http.StatusOK} {
		r.mux.HandleFunc("/check"+suffix+"/{app}/{type}/{store}", r.checkHandler(false, statusIfMissing))
		r.mux.HandleFunc("/check-read"+suffix+"/{app}/{type}/{store}/{threshold}", r.checkHandler(true, statusIfMissing))
	}
	apps := &r.Monitor.DeniedApps
	servers := &r.Monitor.IgnoredServers
	r.handleAdmin("POST /throttle-app/{name}/ttl/{ttl}", setOverride(apps))
	r.handleAdmin("POST /unthrottle-app/{name}", setOverride(apps))
	r.handleAdmin("POST /skip-host/{name}/ttl/{ttl}", r.requireListedServer(setOverride(servers)))
	r.handleAdmin("POST /recover-host/{name}", setOverride(servers))
	r.mux.HandleFunc("GET /throttled-apps", listOverrides(apps))
	r.mux.HandleFunc("GET /skipped-hosts", listOverrides(servers))
}

// checkReply has the fields of freno's reply. Server, Cause and Labels are truelag's additions.
type checkReply struct {
	StatusCode       int
	Value, Threshold float64
	Message          string
	Server           string        `json:",omitempty"`
	Cause            string        `json:",omitempty"`
	Labels           status.Labels `json:",omitempty"` // These are Server's if there is one, or else the topology's.
}

var checkStatus = [len(status.AllThrottleResults)]int{
	status.ThrottleUnknown: http.StatusInternalServerError,
	status.ThrottleOK:      http.StatusOK,
	status.ThrottleLag:     http.StatusTooManyRequests,
	status.ThrottleBusy:    http.StatusTooManyRequests,
	status.ThrottlePaced:   http.StatusTooManyRequests,
	status.ThrottleDenied:  http.StatusExpectationFailed,
}

func (r *routes) checkHandler(isRead bool, statusIfMissing int) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		reply := r.answerCheck(req, isRead, statusIfMissing)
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

func (r *routes) answerCheck(req *http.Request, isRead bool, statusIfMissing int) checkReply {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return checkReply{StatusCode: http.StatusMethodNotAllowed, Message: "a check is a GET or a HEAD"}
	}
	if fromWebPage(req) {
		// A check takes a token from the gate, so a web page could starve the real clients.
		return checkReply{StatusCode: http.StatusForbidden, Message: "the throttle does not take checks from web pages"}
	}
	request := throttle.Request{App: req.PathValue("app"), Read: isRead}
	if isRead {
		seconds, err := strconv.ParseFloat(req.PathValue("threshold"), 64)
		if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
			return checkReply{StatusCode: http.StatusInternalServerError, Message: "the threshold must be a number of seconds, such as 0.5"}
		}
		request.MaxLag = reading.Seconds(seconds)
	}
	if req.PathValue("type") != "mysql" {
		return checkReply{StatusCode: statusIfMissing, Message: "No such metric: the store type must be mysql"}
	}
	a, ok := r.Monitor.Admit(req.PathValue("store"), request)
	if !ok {
		return checkReply{StatusCode: statusIfMissing, Message: fmt.Sprintf("No such metric: no topology is called %.100q", req.PathValue("store"))}
	}
	reply := checkReply{StatusCode: checkStatus[a.Result], Value: a.Value, Threshold: a.Threshold, Message: a.Message, Server: a.Server}
	reply.Labels = r.Monitor.Labels(req.PathValue("store"), a.Server)
	if a.Cause != lag.CauseNone {
		reply.Cause = a.Cause.String()
	}
	return reply
}

const (
	maxOverrideTTL = 30 * 24 * time.Hour
	maxNameBytes   = 200
)

// setOverride adds the path's name to the list for the path's ttl. If the path has no ttl, it removes the name.
func setOverride(list *monitor.Overrides) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		err := addOverride(list, req.PathValue("name"), req.PathValue("ttl"))
		switch {
		case errors.Is(err, monitor.ErrNotSaved):
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			listOverrides(list)(w, req)
		}
	}
}

func addOverride(list *monitor.Overrides, name, ttlText string) error {
	ttl, err := parseTTL(ttlText)
	if err != nil {
		return err
	}
	if len(name) > maxNameBytes {
		return fmt.Errorf("the name is longer than %d bytes", maxNameBytes)
	}
	return list.Add(name, ttl)
}

// parseTTL returns 0 for an empty text. As in freno, a number without a unit counts minutes.
func parseTTL(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	ttl, err := time.ParseDuration(text)
	if err != nil {
		ttl, err = time.ParseDuration(text + "m")
	}
	if err != nil || ttl <= 0 || ttl > maxOverrideTTL {
		return 0, errors.New("the ttl must be minutes, or a time such as 90s, of at most 30 days")
	}
	return ttl, nil
}

func listOverrides(list *monitor.Overrides) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		type entry struct{ ExpireAt time.Time }
		entries := map[string]entry{}
		for name, until := range list.List() {
			entries[name] = entry{until}
		}
		writeJSON(w, http.StatusOK, entries)
	}
}

// requireListedServer refuses a name that no topology lists, so that a mistyped name does not seem to work.
func (r *routes) requireListedServer(next http.HandlerFunc) http.HandlerFunc {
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
