package web

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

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
	// freno's load balancers look for a live node, or for the leader. Every truelag can answer checks.
	for _, path := range []string{"/lb-check", "/leader-check"} {
		r.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, http.StatusOK, map[string]any{"StatusCode": http.StatusOK, "Message": "OK"})
		})
	}
	r.mux.HandleFunc("GET /aggregated-metrics", r.listLags)
	r.addOverrideRoutes()
}

// unknownLag is the Value of a reply that cannot give the lag: a day. freno's clients take Value for the delay whatever the status
// is, and would take 0 or null to mean that the replicas are current.
const unknownLag = 86400

// checkReply has the fields of freno's reply. Those after Message are truelag's additions.
type checkReply struct {
	StatusCode       int
	Value, Threshold float64
	Message          string
	Server           string        `json:",omitempty"`
	Cause            string        `json:",omitempty"`
	Labels           status.Labels `json:",omitempty"` // These are Server's if there is one, or else the topology's.

	ThreadsRunning, Watermark uint64 `json:",omitempty"`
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
		return replyWithoutLag(http.StatusMethodNotAllowed, "a check is a GET or a HEAD")
	}
	if fromWebPage(req) {
		// A check takes a token from the gate, so a web page could starve the real clients.
		return replyWithoutLag(http.StatusForbidden, "the throttle does not take checks from web pages")
	}
	request, err := parseCheck(req, isRead)
	if err != nil {
		return replyWithoutLag(http.StatusBadRequest, err.Error())
	}
	if req.PathValue("type") != "mysql" {
		return replyWithoutLag(statusIfMissing, "No such metric: the store type must be mysql")
	}
	topology := req.PathValue("store")
	a, ok := r.Monitor.Admit(topology, request)
	if !ok {
		return replyWithoutLag(statusIfMissing, fmt.Sprintf("No such metric: no topology is called %.100q", topology))
	}
	reply := checkReply{
		StatusCode: checkStatus[a.Result], Value: a.Value, Threshold: a.Threshold, Message: a.Message,
		Server: a.Server, Labels: r.Monitor.Labels(topology, a.Server), ThreadsRunning: a.ThreadsRunning, Watermark: a.Watermark,
	}
	if a.LagUnknown {
		reply.Value = max(a.Value, unknownLag)
	}
	if a.Cause != lag.CauseNone {
		reply.Cause = a.Cause.String()
	}
	return reply
}

func parseCheck(req *http.Request, isRead bool) (throttle.Request, error) {
	request := throttle.Request{App: req.PathValue("app"), Read: isRead}
	if req.URL.RawQuery != "" {
		// As in freno, any other priority is the normal one.
		request.LowPriority = req.URL.Query().Get("p") == "low"
	}
	if !isRead {
		return request, nil
	}
	seconds, err := strconv.ParseFloat(req.PathValue("threshold"), 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return request, errors.New("the threshold must be a number of seconds, such as 0.5")
	}
	request.MaxLag = reading.Seconds(seconds)
	return request, nil
}

// replyWithoutLag is for a check that has not reached any topology.
func replyWithoutLag(statusCode int, message string) checkReply {
	reply := checkReply{StatusCode: statusCode, Message: message}
	if statusCode != http.StatusOK {
		reply.Value = unknownLag
	}
	return reply
}

// listLags serves each topology's worst lag in the form of freno's aggregated metrics.
func (r *routes) listLags(w http.ResponseWriter, _ *http.Request) {
	lags := map[string]string{}
	for _, t := range r.Monitor.Status().Topologies {
		text := strconv.FormatFloat(t.Throttle.Value, 'f', 6, 64)
		if t.Throttle.LagUnknown {
			text = "error: " + t.Throttle.Message
		}
		lags["mysql/"+t.Name] = text
	}
	writeJSON(w, http.StatusOK, lags)
}
