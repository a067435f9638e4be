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

// addProcessRoutes adds the routes that act on the truelag process as a whole.
func (r *routes) addProcessRoutes() {
	r.handleAdmin("POST /-/reload", r.reload)
	r.handleAdmin("GET /debug/pprof/", pprof.Index)
	r.handleAdmin("GET /debug/pprof/profile", pprof.Profile)
	r.handleAdmin("GET /debug/pprof/trace", pprof.Trace)
}

func (r *routes) reload(w http.ResponseWriter, _ *http.Request) {
	if err := r.Config.Reload(); err != nil {
		http.Error(w, "the old config stays: "+err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, "reloaded")
}

// handleAdmin adds a route that needs the admin API, and that no web page may call.
func (r *routes) handleAdmin(pattern string, handler http.HandlerFunc) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case !r.Admin:
			http.Error(w, "the admin API is off; start truelag with --web.enable-admin-api", http.StatusForbidden)
		case fromWebPage(req) || isBrowserGetWithoutOrigin(req):
			http.Error(w, "the admin API does not take requests from web pages", http.StatusForbidden)
		case mayBeDNSRebinding(req):
			http.Error(w, "a web page could have sent this request; use truelag's IP address or localhost, not a host name", http.StatusForbidden)
		case req.ParseForm() != nil:
			http.Error(w, "the parameters are malformed, or too long", http.StatusBadRequest)
		default:
			handler(w, req)
		}
	})
}

// fromWebPage looks at headers that a web page can neither set nor remove. Unlike http.CrossOriginProtection, it also refuses
// the same origin: truelag's own page changes nothing, and DNS rebinding makes any site seem to be the same origin.
func fromWebPage(req *http.Request) bool {
	site := req.Header.Get("Sec-Fetch-Site")
	hasSite := site != "" && site != "none"
	return req.Header.Get("Origin") != "" || hasSite
}

// isBrowserGetWithoutOrigin reports a GET that a web page may have made. Over plain HTTP to another host, a browser sends
// neither Origin nor Sec-Fetch-Site.
func isBrowserGetWithoutOrigin(req *http.Request) bool {
	return req.Method != http.MethodPost && req.Header.Get("Sec-Fetch-Site") == "" && strings.HasPrefix(req.UserAgent(), "Mozilla/")
}

// mayBeDNSRebinding reports whether the request could come from a site that has pointed its own name at truelag. Such a site
// cannot pass TLS, and its name is in the Host header. A POST over the network may use any name, because truelag cannot know
// which names are its own, and a browser marks each POST with Origin anyway.
func mayBeDNSRebinding(req *http.Request) bool {
	host := (&url.URL{Host: req.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	isIP := err == nil
	if isIP || strings.EqualFold(host, "localhost") || req.TLS != nil {
		return false
	}
	local, ok := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && (local.IP.IsLoopback() || req.Method != http.MethodPost)
}
