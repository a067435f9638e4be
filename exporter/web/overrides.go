package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/duration"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	maxOverrideTTL = 30 * 24 * time.Hour
	maxNameBytes   = 200
)

// addOverrideRoutes serves freno's requests that deny an app or leave a server out.
func (r *routes) addOverrideRoutes() {
	for _, suffix := range []string{"", "/ttl/{ttl}", "/ratio/{ratio}", "/ttl/{ttl}/ratio/{ratio}"} {
		r.handleAdmin("POST /throttle-app/{name}"+suffix, r.denyApp)
	}
	r.handleAdmin("POST /unthrottle-app/{name}", r.allowApp)
	r.handleAdmin("POST /skip-host/{name}", r.skipHost)
	r.handleAdmin("POST /skip-host/{name}/ttl/{ttl}", r.skipHost)
	r.handleAdmin("POST /recover-host/{name}", r.recoverHost)
	r.mux.HandleFunc("GET /throttled-apps", func(w http.ResponseWriter, _ *http.Request) { listOverrides(w, &r.Monitor.DeniedApps) })
	r.mux.HandleFunc("GET /skipped-hosts", func(w http.ResponseWriter, _ *http.Request) { listOverrides(w, &r.Monitor.IgnoredServers) })
}

func (r *routes) denyApp(w http.ResponseWriter, req *http.Request) {
	name, ok := r.appName(w, req)
	if ok {
		changeOverride(w, req, &r.Monitor.DeniedApps, name)
	}
}

func (r *routes) allowApp(w http.ResponseWriter, req *http.Request) {
	name, ok := r.appName(w, req)
	if ok {
		answerOverride(w, &r.Monitor.DeniedApps, r.Monitor.DeniedApps.Add(name, 0))
	}
}

// appName returns the name of the override that a request is about. If the request is wrong, it answers it.
func (r *routes) appName(w http.ResponseWriter, req *http.Request) (string, bool) {
	app := req.PathValue("name")
	if len(app) > maxNameBytes {
		http.Error(w, fmt.Sprintf("the name is longer than %d bytes", maxNameBytes), http.StatusBadRequest)
		return "", false
	}
	// A mistyped store_name must not deny the app everywhere.
	for key := range req.Form {
		if key != "store_name" {
			http.Error(w, fmt.Sprintf("the parameter %.100q is unknown; the only one is store_name", key), http.StatusBadRequest)
			return "", false
		}
	}
	stores := req.Form["store_name"]
	if len(stores) == 0 {
		return app, true
	}
	// An empty name is most likely a script's unset variable, and must not deny the app everywhere.
	if len(stores) > 1 || stores[0] == "" {
		http.Error(w, "store_name must be the name of one topology; leave it out to mean all topologies", http.StatusBadRequest)
		return "", false
	}
	name := monitor.AppIn(app, stores[0])
	_, isConfigured := r.Monitor.Topology(stores[0])
	// An override can outlast its topology, and can then still be ended.
	_, isDenied := r.Monitor.DeniedApps.List()[name]
	if !isConfigured && !isDenied {
		http.Error(w, fmt.Sprintf("no topology is called %.100q", stores[0]), http.StatusNotFound)
		return "", false
	}
	return name, true
}

func (r *routes) skipHost(w http.ResponseWriter, req *http.Request) {
	name, ok := r.hostName(w, req)
	if ok {
		changeOverride(w, req, &r.Monitor.IgnoredServers, name)
	}
}

func (r *routes) recoverHost(w http.ResponseWriter, req *http.Request) {
	name, ok := r.hostName(w, req)
	if ok {
		answerOverride(w, &r.Monitor.IgnoredServers, r.Monitor.IgnoredServers.Add(name, 0))
	}
}

// hostName is appName for a server, which may be given by its address. It refuses one that is neither listed nor skipped,
// so that a mistake does not seem to work.
func (r *routes) hostName(w http.ResponseWriter, req *http.Request) (string, bool) {
	name := req.PathValue("name")
	var servers []status.Server
	for _, t := range r.Monitor.Status().Topologies {
		servers = append(servers, t.Servers...)
	}
	_, isSkipped := r.Monitor.IgnoredServers.List()[name]
	if isSkipped || slices.ContainsFunc(servers, func(s status.Server) bool { return s.Name == name }) {
		return name, true
	}
	i := slices.IndexFunc(servers, func(s status.Server) bool { return strings.EqualFold(s.Address, name) })
	if i < 0 {
		http.Error(w, fmt.Sprintf("no server is called %.100q, or has that address", name), http.StatusNotFound)
		return "", false
	}
	return servers[i].Name, true
}

func changeOverride(w http.ResponseWriter, req *http.Request, list *monitor.Overrides, name string) {
	ttl, ttlErr := parseTTL(req.PathValue("ttl"))
	ratio, ratioErr := parseRatio(req.PathValue("ratio"))
	err := errors.Join(ttlErr, ratioErr)
	if err == nil {
		err = list.Change(name, monitor.OverrideChange{For: ttl, Ratio: ratio})
	}
	answerOverride(w, list, err)
}

func answerOverride(w http.ResponseWriter, list *monitor.Overrides, err error) {
	switch {
	case errors.Is(err, monitor.ErrNotSaved):
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		listOverrides(w, list)
	}
}

// parseTTL returns unknown for an empty text. As in freno, a number without a unit counts minutes.
func parseTTL(text string) (none reading.Maybe[time.Duration], err error) {
	if text == "" {
		return none, nil
	}
	ttl, err := duration.Parse(text)
	if err != nil {
		ttl, err = duration.Parse(text + "m")
	}
	if err != nil || ttl <= 0 || ttl > maxOverrideTTL {
		return none, errors.New("the ttl must be minutes, or a time such as 90s, above 0 and of at most 30 days")
	}
	return reading.Some(ttl), nil
}

// parseRatio returns unknown for an empty text.
func parseRatio(text string) (none reading.Maybe[float64], err error) {
	if text == "" {
		return none, nil
	}
	ratio, err := strconv.ParseFloat(text, 64)
	isInRange := ratio >= 0 && ratio <= 1 // NaN is not.
	if err != nil || !isInRange {
		return none, errors.New("the ratio must be a number from 0 to 1, such as 0.5")
	}
	return reading.Some(ratio), nil
}

func listOverrides(w http.ResponseWriter, list *monitor.Overrides) {
	type entry struct {
		ExpireAt time.Time
		Ratio    float64
	}
	entries := map[string]entry{}
	for name, override := range list.List() {
		entries[name] = entry{override.Until, override.Ratio}
	}
	writeJSON(w, http.StatusOK, entries)
}
