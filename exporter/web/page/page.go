// Package page is the status page. It has one path, and the query says what to show (address.go). So every link is relative,
// and works behind a proxy's path prefix, whatever characters a server's name has.
//
// A request builds a view (view.go) from the monitor's memory, and the files in templates turn that into HTML.
// The scripts in static draw the charts, fetch the page again every few seconds, and merge it into the one that is shown.
package page

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzhttp"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

//go:embed static templates
var files embed.FS

var templates = template.Must(template.New("page.html").Funcs(templateFuncs).ParseFS(files, "templates/*.html"))

// filesVersion changes with any of the page's files. A page that stays open during an upgrade notices that, and loads again.
var filesVersion = hashFiles()

// contentSecurityPolicy allows only the page's own files. It is a second guard, after the templates' escaping.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'self'"

// Source is the part of the monitor that the page shows.
type Source interface {
	Status() status.Status
	Episodes() []status.Episode // newest first
	History(topology, server, channel string, span time.Duration) []lag.Point
}

// AddRoutes serves the page at /, and its files under /page/.
func AddRoutes(mux *http.ServeMux, source Source) {
	mux.Handle("GET /{$}", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		render(w, newView(source, parseAddress(req.URL.Query())))
	})))
	mux.Handle("GET /page/{file...}", gzhttp.GzipHandler(http.HandlerFunc(serveFile)))
}

func render(w http.ResponseWriter, v *view) {
	var html bytes.Buffer
	if err := templates.Execute(&html, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Cache-Control", "no-store")
	if v.NotFound != "" {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = html.WriteTo(w) // This fails only when the client has gone.
}

func serveFile(w http.ResponseWriter, req *http.Request) {
	name := req.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, req)
		return
	}
	// A browser may keep the file, but must ask whether it is still the same.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `W/"`+filesVersion+`"`)
	http.ServeContent(w, req, name, time.Time{}, bytes.NewReader(content))
}

func hashFiles() string {
	hash := xxhash.New()
	// Embedded files can always be read.
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(path)
		_, _ = hash.Write(content)
		return nil
	})
	return fmt.Sprintf("%x", hash.Sum64())
}
