package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lab/browser"
	"github.com/truelag/truelag/internal/status"
)

// adminPaths are the routes that need the admin API. The last four have an effect that changesMade can see.
var adminPaths = []string{
	"/unthrottle-app/a", "/recover-host/db1", "/api/v1/pipelines/dw/resume", "/api/v1/pipelines/dw/skip",
	"/api/v1/pipelines/dw/wait?timeout=1ms", "/api/v1/pipelines/dw/verify",
	"/api/v1/pipelines/dw/reset", "/api/v1/acknowledge/lab/db1",
	"/throttle-app/a/ttl/1", "/skip-host/db1/ttl/1", "/api/v1/pipelines/dw/pause", "/-/reload",
}

// startIdleExporter starts an exporter whose servers are down. Then it changes the config's file, so that a reload would show.
func startIdleExporter(t *testing.T, args ...string) *lab.Exporter {
	config := fmt.Sprintf("topologies:\n  - name: lab\n    user: root\n    servers: [{name: db1, address: %q}]\n", lab.FreeAddress(t)) + pipelineKeys(lab.FreeAddress(t))
	path := lab.WriteFile(t, "truelag.yaml", config)
	e := lab.StartExporter(t, binary, append(args, "--config.file="+path)...)
	require.NoError(t, os.WriteFile(path, []byte(config+fmt.Sprintf("  - {name: added, user: root, servers: [{address: %q}]}", lab.FreeAddress(t))), 0o600))
	return e
}

// changesMade lists the admin requests that have taken effect.
func changesMade(e *lab.Exporter) (changes []string) {
	for change, done := range map[string]bool{
		"app": e.Get("/throttled-apps") != "{}\n", "host": e.Get("/skipped-hosts") != "{}\n",
		"pause": pipelineOf(e).State == status.PipelinePaused, "reload": len(e.Status().Topologies) > 1,
	} {
		if done {
			changes = append(changes, change)
		}
	}
	return changes
}

// send writes the start of a request as it is, and returns the status of the reply, or 0 if the connection is closed first.
func send(t *testing.T, e *lab.Exporter, request string) int {
	conn, err := net.Dial("tcp", e.Address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(lab.WaitTimeout)))
	_, _ = io.WriteString(conn, request) // The write may fail, because the server can refuse the request before its end.
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestNothingChangesStateWithoutTheAdminAPI(t *testing.T) {
	t.Parallel()
	e := startIdleExporter(t)
	for _, path := range adminPaths {
		status, body := request(t, http.MethodPost, e.URL+path)
		assert.Equal(t, http.StatusForbidden, status, path)
		assert.Contains(t, body, "--web.enable-admin-api")
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete, http.MethodOptions} {
			status, _ = request(t, method, e.URL+path)
			assert.Equal(t, http.StatusMethodNotAllowed, status, "%s %s", method, path)
		}
	}
	status, _ := request(t, http.MethodGet, e.URL+"/debug/pprof/heap")
	assert.Equal(t, http.StatusForbidden, status)
	assert.Contains(t, truelag(t, "pipeline", "pause", "dw", "--url="+e.URL).stderr, "the admin API is off")
	assert.Empty(t, changesMade(e))
	assert.Equal(t, "healthy\n", e.Get("/-/healthy"))
}

func TestNoWebPageCanUseTheAdminAPI(t *testing.T) {
	t.Parallel()
	e := startIdleExporter(t, "--web.enable-admin-api")
	_, port, _ := net.SplitHostPort(e.Address)
	paths := "['" + strings.Join(adminPaths, "', '") + "']"

	t.Run("headers", func(t *testing.T) {
		for _, path := range adminPaths {
			for _, headers := range []string{
				"Host: 127.0.0.1\r\nOrigin: null", "Host: 127.0.0.1\r\nOrigin: http://127.0.0.1",
				"Host: 127.0.0.1\r\nSec-Fetch-Site: cross-site", "Host: " + browser.OtherSite, "Host: localhost." + browser.OtherSite + ":" + port,
			} {
				assert.Equal(t, http.StatusForbidden, send(t, e, "POST "+path+" HTTP/1.1\r\n"+headers+"\r\n\r\n"), "%s: %s", path, headers)
			}
		}
		assert.Equal(t, http.StatusForbidden, send(t, e, "GET /debug/pprof/heap HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: Mozilla/5.0\r\n\r\n"))
	})
	t.Run("forms and simple requests in a browser", func(t *testing.T) {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `<!doctype html><body><script>let answered = 0;
				for (const path of `+paths+`.concat('/check/a/mysql/lab')) for (const method of ['GET', 'POST']) {
					const action = '`+e.URL+`' + path, add = (tag, keys) => document.body.appendChild(Object.assign(document.createElement(tag), keys));
					fetch(action, {method, mode: 'no-cors', referrerPolicy: 'no-referrer'}).finally(() => answered++);
					add('iframe', {name: method + path}).onload = () => answered++;
					add('form', {action, method, target: method + path}).submit();
				}</script>`)
		}))
		defer site.Close()
		browser.Open(t, site.URL).Await(fmt.Sprint("answered >= ", 4*(len(adminPaths)+1)))
		assert.NotRegexp(t, `truelag_throttle_checks_total\{.*\} [^0]`, e.Get("/metrics"))
	})
	t.Run("DNS rebinding in a browser", func(t *testing.T) {
		page := browser.Open(t, "http://"+browser.OtherSite+":"+port+"/-/healthy")
		page.Eval(`Promise.all(` + paths + `.map(path => fetch(path, {method: 'POST'})).concat(fetch('/debug/pprof/heap')))
			.then(replies => window.statuses = [...new Set(replies.map(r => r.status))])`)
		page.Await("window.statuses")
		assert.Equal(t, "403", page.Eval("statuses"))
	})
	assert.Empty(t, changesMade(e))

	t.Run("an operator can", func(t *testing.T) {
		assert.NotEmpty(t, e.Get("/debug/pprof/heap"))
		for _, path := range adminPaths[len(adminPaths)-4:] {
			want := http.StatusOK
			if strings.HasSuffix(path, "/pause") {
				// The pause takes effect, but the reply is an error, because the target is down and cannot record it.
				want = http.StatusConflict
			}
			assert.Equal(t, want, send(t, e, "POST "+path+" HTTP/1.1\r\nHost: localhost:"+port+"\r\n\r\n"), path)
		}
		lab.Wait(t, "each change to show", func() bool { return len(changesMade(e)) == 4 })
	})
}

func TestRequestsAreLimitedInSizeAndTime(t *testing.T) {
	t.Parallel()
	e := startIdleExporter(t, "--web.enable-admin-api")
	padding := strings.Repeat("x", 100<<10)
	const form = "POST /-/reload HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 102400\r\n\r\n"
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, send(t, e, "GET /metrics HTTP/1.1\r\nHost: localhost\r\nPadding: "+padding+"\r\n\r\n"))
	assert.Equal(t, http.StatusBadRequest, send(t, e, form+padding))

	unfinishedBody := make(chan int, 1)
	go func() { defer close(unfinishedBody); unfinishedBody <- send(t, e, form) }()
	assert.Zero(t, send(t, e, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n"), "unfinished headers")
	assert.Equal(t, http.StatusBadRequest, <-unfinishedBody)
	assert.Empty(t, changesMade(e))
}

func TestCommandsReachAnExporterBehindTLSAndAPassword(t *testing.T) {
	t.Parallel()
	certificates := lab.NewCertificates(t, "localhost")
	address := lab.FreeAddress(t)
	const hash = "$2b$04$abcdefghijklmnopqrstuux1xldIMZ95v8jSLOpqCBZ5kZ5M/8v4G" // This is the bcrypt hash of p@ss.
	web := fmt.Sprintf("tls_server_config: {cert_file: %s, key_file: %s}\nbasic_auth_users: {dba: %q}", certificates.Cert, certificates.Key, hash)
	lab.Background(t, lab.Command(t, binary, "run", "--web.listen-address="+address, "--web.config.file="+lab.WriteFile(t, "web.yaml", web),
		"--config.my-cnf="+lab.WriteFile(t, "my.cnf", "[client]\nuser=root"), "--server="+lab.FreeAddress(t)))
	status := func(login string) commandResult {
		url := "https://" + login + strings.Replace(address, "127.0.0.1", "localhost", 1)
		return truelagWith(t, []string{"SSL_CERT_FILE=" + certificates.CA, "TRUELAG_URL=" + url}, "status")
	}
	lab.Wait(t, "a request for the password", func() bool { return strings.Contains(status("").stderr, "401 Unauthorized; set $TRUELAG_URL") })
	assert.Contains(t, status("dba:p%40ss@").stdout, "check that a server listens")
}
