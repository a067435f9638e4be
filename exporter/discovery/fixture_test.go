package discovery_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exporter is a running monitor with one topology, and the directory of its config.
type exporter struct {
	*monitor.Monitor
	t   *testing.T
	dir string
}

func newExporter(t *testing.T) *exporter {
	e := &exporter{Monitor: monitor.New(zerolog.Nop()), t: t, dir: t.TempDir()}
	t.Cleanup(func() { e.Close() })
	return e
}

// load returns the options of a topology with these keys, which are given on one line.
func (e *exporter) load(keys string) []monitor.Options {
	e.write("truelag.yaml", "topologies: [{name: lab, tls: {mode: disabled}, "+keys+"}]")
	options, err := config.Load(filepath.Join(e.dir, "truelag.yaml"))
	require.NoError(e.t, err)
	return options
}

// apply starts or reloads the topology, which logs in as root.
func (e *exporter) apply(keys string) { e.Apply(e.load("user: root, " + keys)) }

// write replaces a file in one step.
func (e *exporter) write(name, text string) {
	unfinished := filepath.Join(e.dir, ".unfinished")
	require.NoError(e.t, os.WriteFile(unfinished, []byte(text), 0o600))
	require.NoError(e.t, os.Rename(unfinished, filepath.Join(e.dir, name)))
}

func (e *exporter) writeTargets(name string, labels status.Labels, addresses ...string) {
	text, err := json.Marshal([]map[string]any{{"targets": addresses, "labels": labels}})
	require.NoError(e.t, err)
	e.write(name, string(text))
}

// snapshot is the topology's status at one moment.
type snapshot struct{ status.Topology }

func (e *exporter) now() snapshot {
	t, _ := e.Topology("lab")
	return snapshot{t}
}

// afterRefresh returns the status after a whole refresh that began after this call.
func (e *exporter) afterRefresh() snapshot {
	e.t.Helper()
	want := e.now().Discovery.Refreshes + 2
	return e.await("two refreshes", func(s snapshot) bool { return s.Discovery.Refreshes >= want })
}

func (e *exporter) await(what string, done func(snapshot) bool) (s snapshot) {
	e.t.Helper()
	if !lab.Poll(func() bool { s = e.now(); return done(s) }) {
		text, _ := json.Marshal(s)
		e.t.Fatalf("still waiting for %s: %s", what, text)
	}
	return s
}

func (e *exporter) awaitState(name string, state lag.State) snapshot {
	e.t.Helper()
	return e.await(name+" to be "+state.String(), func(s snapshot) bool {
		r := s.replica(name)
		return r.Server == name && r.State == state
	})
}

func (s snapshot) names() []string {
	var names []string
	for _, server := range s.Servers {
		names = append(names, server.Name)
	}
	return names
}

func (s snapshot) has(name string) bool { return slices.Contains(s.names(), name) }

func (s snapshot) server(name string) status.Server {
	if i := slices.Index(s.names(), name); i >= 0 {
		return s.Servers[i]
	}
	return status.Server{}
}

func (s snapshot) replica(name string) status.Replica {
	if i := slices.IndexFunc(s.Replicas, func(r status.Replica) bool { return r.Server == name }); i >= 0 {
		return s.Replicas[i]
	}
	return status.Replica{}
}

// startChain starts n servers, each a read-only replica of the one before.
func startChain(t *testing.T, v lab.Version, n int, flags ...string) []*lab.Server {
	servers := lab.StartAll(t, v, n, flags...)
	servers[0].Exec("CREATE DATABASE shop; CREATE TABLE shop.t (n INT)")
	for i := 1; i < n; i++ {
		follow(servers[i], servers[i-1])
	}
	return servers
}

func follow(replica, source *lab.Server) {
	replica.Exec("SET GLOBAL read_only = ON")
	replica.Follow(source)
	replica.CatchUp(source)
}
