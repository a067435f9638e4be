package web

import (
	"errors"
	"net/http"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/status"
)

// AcknowledgePath returns the path at which an operator acknowledges a server's faults. Both names must be escaped.
func AcknowledgePath(topology, server string) string {
	return "/api/v1/acknowledge/" + topology + "/" + server
}

// AcknowledgeReply says what was cleared, or why nothing could be.
type AcknowledgeReply struct {
	Cleared []string      `json:"cleared"`
	Labels  status.Labels `json:"labels,omitempty"`
	Error   string        `json:"error,omitempty"`
}

func (r *routes) acknowledge(w http.ResponseWriter, req *http.Request) {
	topology, server := r.serverInPath(req)
	cleared, err := r.Monitor.Acknowledge(topology, server)
	if err != nil {
		writeJSON(w, decisionStatus(err), AcknowledgeReply{Cleared: append([]string{}, cleared...), Error: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, AcknowledgeReply{Cleared: append([]string{}, cleared...), Labels: r.Monitor.Labels(topology, server)})
}

// serverInPath returns the names in a request's path. The command line cuts TOPOLOGY/SERVER at its first slash,
// because it cannot know whether a topology's name has one.
func (r *routes) serverInPath(req *http.Request) (topology, server string) {
	topology, server = req.PathValue("topology"), req.PathValue("server")
	if knownTopology, rest, ok := r.Monitor.SplitName(topology + "/" + server); ok {
		return knownTopology, rest
	}
	return topology, server
}

// decisionStatus is the HTTP status for the failure of an operator's request about a server.
func decisionStatus(err error) int {
	switch {
	case errors.Is(err, monitor.ErrNoServer):
		return http.StatusNotFound
	case errors.Is(err, monitor.ErrResuming):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
