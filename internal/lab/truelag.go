package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/status"
)

// Build compiles cmd/truelag into dir and returns the binary's path.
func Build(dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "truelag")
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"github.com/truelag/truelag/cmd/truelag"})
	out, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
}

// WriteFile puts text in a new temporary file and returns its path.
func WriteFile(t T, name, text string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Config returns the YAML of one topology, "lab", that logs in to the servers as root. More keys can be appended,
// indented by four spaces.
func Config(servers ...*Server) string {
	text := "topologies:\n  - name: lab\n    user: root\n    tls: {mode: disabled}\n    servers:\n"
	for _, s := range servers {
		text += fmt.Sprintf("      - {name: %s, address: %q}\n", s.Name(), s.Address)
	}
	return text
}

// Exporter is a running `truelag run`.
type Exporter struct {
	*Process
	Address string
	URL     string

	t   T
	log LogBuffer
}

// StartExporter runs the binary with these arguments after `run`, and waits until it serves.
func StartExporter(t T, binary string, args ...string) *Exporter {
	t.Helper()
	return StartExporterWith(t, binary, nil, args...)
}

// StartExporterWith is StartExporter with more environment variables.
func StartExporterWith(t T, binary string, env []string, args ...string) *Exporter {
	t.Helper()
	return startExporter(t, binary, FreeAddress(t), env, args)
}

// Restart kills the process with SIGKILL, unless it has ended, and starts another on the same address.
// That has a state of its own, unless the arguments give the same --storage.path.
func (e *Exporter) Restart(args ...string) *Exporter {
	e.t.Helper()
	e.Kill()
	return startExporter(e.t, e.cmd.Path, e.Address, nil, args)
}

func startExporter(t T, binary, address string, env, args []string) *Exporter {
	t.Helper()
	e := &Exporter{Address: address, t: t}
	e.URL = "http://" + e.Address
	cmd := Command(t, binary, append([]string{"run", "--web.listen-address=" + e.Address}, args...)...)
	cmd.Stdout = &e.log
	cmd.Stderr = &e.log
	cmd.Env = slices.Concat(cmd.Env, []string{"GORACE=halt_on_error=1"}, env)
	e.Process = Background(t, cmd)
	Wait(t, "truelag to serve", func() bool {
		if e.Exited() {
			t.Fatalf("truelag exited:\n%s", e.Log())
		}
		status, _, _ := Request(http.MethodGet, e.URL+"/-/ready", nil)
		return status == http.StatusOK
	})
	return e
}

// Log returns all that the process has printed.
func (e *Exporter) Log() string { return e.log.String() }

// Get returns the body of a page that must be there.
func (e *Exporter) Get(path string) string {
	e.t.Helper()
	status, body, err := Request(http.MethodGet, e.URL+path, nil)
	if status != http.StatusOK {
		e.t.Fatalf("GET %s: %d %v %s\n%s", path, status, err, body, e.Log())
	}
	return body
}

// Status fetches /api/v1/status.
func (e *Exporter) Status() (s status.Status) {
	e.t.Helper()
	Must(e.t, json.Unmarshal([]byte(e.Get("/api/v1/status")), &s))
	return s
}

// Replica returns the first channel of a server or pipeline, or the zero Replica.
func (e *Exporter) Replica(name string) status.Replica {
	e.t.Helper()
	for _, topology := range e.Status().Topologies {
		i := slices.IndexFunc(topology.Replicas, func(r status.Replica) bool { return r.Server == name })
		if i >= 0 {
			return topology.Replicas[i]
		}
	}
	return status.Replica{}
}

// Request makes one HTTP request and leaves no connection open.
func Request(method, url string, header http.Header) (status int, body string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), WaitTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, "", err
	}
	req.Close = true
	if header != nil {
		req.Header = header
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, resp.Body)
	return resp.StatusCode, text.String(), err
}
