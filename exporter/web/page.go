package web

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

//go:embed page
var pageFiles embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(pageFuncs).ParseFS(pageFiles, "page/*.html"))

// contentSecurityPolicy allows only the page's own two files. It is a second guard, after the template's escaping.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"

// pageSource is the part of the monitor that the page shows.
type pageSource interface {
	Status() status.Status
	Episodes() []status.Episode
	History(topology, server, channel string, span time.Duration) []lag.Point
}

// addPage serves the status page. The server renders all of it, and the page's script only fetches it again.
func addPage(mux *http.ServeMux, source pageSource) {
	mux.Handle("GET /{$}", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var page bytes.Buffer
		if err := pageTemplate.Execute(&page, newPageView(source, chosenSpan(req.FormValue("span")))); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Cache-Control", "no-store")
		_, _ = page.WriteTo(w) // This fails only when the client has gone.
	})))
	mux.Handle("GET /page/style.css", http.FileServerFS(pageFiles))
	mux.Handle("GET /page/refresh.js", http.FileServerFS(pageFiles))
}
