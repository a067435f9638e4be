package monitor_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/web"
	"github.com/truelag/truelag/internal/lab"
)

// front is a monitor behind its HTTP server.
type front struct {
	*watcher
	http *httptest.Server
}

type fixedConfig struct{}

func (fixedConfig) Reload() error { return nil }
func (fixedConfig) Refused() bool { return false }

func serve(t *testing.T, o monitor.Options) *front {
	f := &front{watcher: watch(t, o)}
	f.http = httptest.NewServer(web.NewServer(web.Options{Monitor: f.Monitor, Config: fixedConfig{}}).Handler)
	t.Cleanup(f.http.Close)
	return f
}

// reply has the status code, a space and the body. If the request fails, it has the error.
func (f *front) reply(ctx context.Context, path string) string {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.http.URL+path, nil)
	if err != nil {
		return err.Error()
	}
	resp, err := f.http.Client().Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func (f *front) get(path string) string { return f.reply(f.t.Context(), path) }

func isReply(reply string, code int, words string) bool {
	return strings.HasPrefix(reply, fmt.Sprint(code, " ")) && strings.Contains(reply, words)
}

// gives checks the very next reply.
func (f *front) gives(path string, code int, words string) {
	f.t.Helper()
	reply := f.get(path)
	assert.True(f.t, isReply(reply, code, words), "%s: want %d with %q, got %s", path, code, words, reply)
}

// comesTo waits for a reply.
func (f *front) comesTo(path string, code int, words string) {
	f.t.Helper()
	var reply string
	isGiven := lab.Poll(func() bool {
		reply = f.get(path)
		return isReply(reply, code, words)
	})
	require.True(f.t, isGiven, "%s: want %d with %q, got %s", path, code, words, reply)
}

// refusesUntil waits for a 504 with some words, and allows no yes on the way.
func (f *front) refusesUntil(path, words string) {
	f.t.Helper()
	var reply string
	lab.Poll(func() bool {
		reply = f.get(path + "&timeout=100ms")
		return !isReply(reply, 504, "") || isReply(reply, 504, words)
	})
	require.True(f.t, isReply(reply, 504, words), "%s: want 504 with %q, got %s", path, words, reply)
}

// keepsGiving checks every reply until a server has been read that many more times.
func (f *front) keepsGiving(s *lab.Server, readings uint64, path string, code int) {
	f.t.Helper()
	until := f.server(s).Samples + readings
	lab.Wait(f.t, "more readings", func() bool {
		f.gives(path, code, "")
		return f.server(s).Samples >= until || f.t.Failed()
	})
}

func (f *front) awaitWaiters(n int) {
	f.t.Helper()
	f.comesTo("/metrics", 200, fmt.Sprintf("\ntruelag_waiters %d\n", n))
}

func health(s *lab.Server) string { return "/health/lab/" + s.Name() }

// waitAll and waitFor return paths that more parameters can be added to, with &.
func waitAll(s *lab.Server) string { return "/wait/lab/" + s.Name() + "?" }

func waitFor(s *lab.Server, gtids string) string {
	return waitAll(s) + "gtid=" + url.QueryEscape(gtids)
}

const patiently = "&timeout=30s"

// startFan starts a source with the table lab.t, and read-only replicas of it.
func startFan(t *testing.T, v lab.Version, replicas int, flags ...string) []*lab.Server {
	all := lab.StartAll(t, v, 1+replicas, flags...)
	for _, s := range all[1:] {
		s.Exec("SET GLOBAL read_only = ON")
		s.FollowOn(all[0], lab.Channel{ByOffset: len(flags) > 0 && flags[0] == lab.WithoutGTIDs})
	}
	all[0].Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	for _, s := range all[1:] {
		s.CatchUp(all[0])
	}
	return all
}

// write commits a row, and returns the server's GTIDs after it.
func write(s *lab.Server) string {
	s.Exec("INSERT INTO lab.t VALUES ()")
	return s.GTIDs().String()
}

func rowCount(s *lab.Server) int64 { return s.Int("SELECT COUNT(*) FROM lab.t") }

func repoint(s, source *lab.Server, c lab.Channel) {
	s.Replica("STOP REPLICA")
	s.FollowOn(source, c)
}

func promote(s *lab.Server) {
	s.Replica("STOP REPLICA")
	s.Replica("RESET REPLICA ALL")
	s.Exec("SET GLOBAL read_only = OFF")
}
