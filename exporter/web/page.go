package web

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

//go:embed page
var pageFiles embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(pageFuncs).ParseFS(pageFiles, "page/*.html"))

// pagePolicy allows the page's own two files and nothing else, as a second guard behind the template's escaping.
const pagePolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"

// pageSource is the part of the monitor that the page shows.
type pageSource interface {
	Status() status.Status
	Episodes() []status.Episode
	History(topology, server, channel string) []lag.Point
}

// addPage serves the status page. The server draws all of it, and its script only fetches it again.
func addPage(mux *http.ServeMux, source pageSource) {
	mux.Handle("GET /{$}", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var page bytes.Buffer
		if err := pageTemplate.Execute(&page, newPageView(source)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", pagePolicy)
		w.Header().Set("Cache-Control", "no-store")
		_, _ = page.WriteTo(w) // fails only when the client has gone
	})))
	mux.Handle("GET /page/style.css", http.FileServerFS(pageFiles))
	mux.Handle("GET /page/refresh.js", http.FileServerFS(pageFiles))
}
