package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/duration"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// MaintenancePath returns the path at which a server's maintenance begins, or ends. Both names must be escaped.
func MaintenancePath(topology, server string, end bool) string {
	path := "/api/v1/maintenance/" + topology + "/" + server
	if end {
		return path + "/end"
	}
	return path
}

// These are the parameters of a request about maintenance.
const (
	ForParameter     = "for"
	ReasonParameter  = "reason"
	CatchUpParameter = "catch_up"
)

// MaintenanceReply has the maintenance that a server is in after the request, or the reason for a failure.
type MaintenanceReply struct {
	Maintenance *status.Maintenance `json:"maintenance"`
	Labels      status.Labels       `json:"labels,omitempty"`
	Error       string              `json:"error,omitempty"`
}

// addMaintenanceRoutes uses POST also to end, because the admin API takes no other method under a host name.
func (r *routes) addMaintenanceRoutes() {
	for _, end := range []bool{false, true} {
		r.handleAdmin("POST "+MaintenancePath("{topology}", "{server}", end), r.maintenanceHandler(end))
	}
}

func (r *routes) maintenanceHandler(end bool) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		request, err := ParseMaintenance(req.Form, end)
		if err != nil {
			writeJSON(w, http.StatusBadRequest, MaintenanceReply{Error: err.Error()})
			return
		}
		topology, server := r.serverInPath(req)
		current, err := r.Monitor.Maintain(topology, server, request)
		switch {
		case errors.Is(err, maintenance.ErrFull):
			writeJSON(w, http.StatusBadRequest, MaintenanceReply{Error: err.Error()})
		case err != nil:
			writeJSON(w, decisionStatus(err), MaintenanceReply{Maintenance: current, Error: err.Error()})
		default:
			writeJSON(w, http.StatusOK, MaintenanceReply{Maintenance: current, Labels: r.Monitor.Labels(topology, server)})
		}
	}
}

// ParseMaintenance reads and checks the parameters of a request. An empty parameter counts as missing.
func ParseMaintenance(form url.Values, end bool) (maintenance.Request, error) {
	r := maintenance.Request{End: end, Reason: strings.TrimSpace(form.Get(ReasonParameter))}
	for name := range form {
		if name != ForParameter && name != ReasonParameter && name != CatchUpParameter {
			return r, fmt.Errorf("there is no parameter %.40q; use for, reason and catch_up", name)
		}
	}
	length, err := parseLength(form.Get(ForParameter))
	if err != nil {
		return r, err
	}
	r.For = length.Value
	r.CatchUp, err = parseLength(form.Get(CatchUpParameter))
	if err != nil {
		return r, err
	}
	return r, r.Validate()
}

// parseLength returns unknown for an empty text.
func parseLength(words string) (length reading.Maybe[time.Duration], err error) {
	if strings.TrimSpace(words) == "" {
		return length, nil
	}
	d, err := duration.Parse(words)
	if err != nil {
		return length, fmt.Errorf("%.40q is not a length of time, such as 90m, 2h or 1d", words)
	}
	return reading.Some(d), nil
}
