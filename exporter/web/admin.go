package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"strings"
)

// processRoutes act on truelag as a whole.
func (r *routes) processRoutes() {
	r.admin("POST /-/reload", r.reload)
	r.admin("GET /debug/pprof/", pprof.Index)
	r.admin("GET /debug/pprof/profile", pprof.Profile)
	r.admin("GET /debug/pprof/trace", pprof.Trace)
}

func (r *routes) reload(w http.ResponseWriter, _ *http.Request) {
	if err := r.Config.Reload(); err != nil {
		http.Error(w, "the old config stays: "+err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, "reloaded")
}

// admin adds a route that needs the admin API, and that no web page may call.
func (r *routes) admin(pattern string, handler http.HandlerFunc) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case !r.Admin:
			http.Error(w, "the admin API is off; start truelag with --web.enable-admin-api", http.StatusForbidden)
		case fromWebPage(req) || isUnmarkedFetch(req):
			http.Error(w, "the admin API does not take requests from web pages", http.StatusForbidden)
		case mayBeRebound(req):
			http.Error(w, "a web page could have sent this request; use truelag's IP address or localhost, not a host name", http.StatusForbidden)
		case req.ParseForm() != nil:
			http.Error(w, "the parameters are malformed, or too long", http.StatusBadRequest)
		default:
			handler(w, req)
		}
	})
}

// fromWebPage goes by headers that a page can neither set nor drop. Unlike http.CrossOriginProtection it does not spare
// the same origin: truelag's own page changes nothing, and DNS rebinding makes any site's page seem to be its own.
func fromWebPage(req *http.Request) bool {
	site := req.Header.Get("Sec-Fetch-Site")
	return req.Header.Get("Origin") != "" || site != "" && site != "none"
}

// isUnmarkedFetch finds a GET that a page may have made: over plain HTTP to another host, a browser sends neither of those headers.
func isUnmarkedFetch(req *http.Request) bool {
	return req.Method != http.MethodPost && req.Header.Get("Sec-Fetch-Site") == "" && strings.HasPrefix(req.UserAgent(), "Mozilla/")
}

// mayBeRebound reports whether the request could be from a site that has pointed its own name at truelag. Such a site
// cannot pass TLS, and its name is in Host. A POST over the network may use any name: truelag cannot know which are its
// own, and a browser marks each POST with Origin.
func mayBeRebound(req *http.Request) bool {
	host := (&url.URL{Host: req.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") || req.TLS != nil {
		return false
	}
	local, ok := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && (local.IP.IsLoopback() || req.Method != http.MethodPost)
}
