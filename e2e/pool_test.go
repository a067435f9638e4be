package e2e

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/truelag/truelag/internal/lab"
)

const poolsPage = "../docs/pools.md"

func TestTheShippedHAProxyConfigKeepsAPoolFresh(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	healthy := lab.Start(t, lab.MariaDB)
	healthy.Follow(p.Source)
	args := []string{
		"--storage.path=" + t.TempDir(), "--config.file=" + lab.WriteFile(t, "truelag.yaml", lab.Config(p.Source, p.Replica, healthy)),
	}
	e := lab.StartExporter(t, binary, args...)
	config := lab.ReadFile(t, "../deploy/haproxy/haproxy.cfg")
	proxy := lab.StartHAProxy(t, config, e.Address, p.Source, p.Replica, healthy)
	failOpen := lab.StartHAProxy(t, withFailOpen(t, config, p.Source, healthy), e.Address, p.Source, p.Replica, healthy)
	readsGoTo := func(proxy *lab.HAProxy, s *lab.Server) func() bool {
		db := lab.Connect(t, proxy.Options())
		db.SetMaxIdleConns(0)
		return func() bool {
			var id uint32
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second) // A server that hangs never greets its client.
			defer cancel()
			return db.QueryRowContext(ctx, "SELECT @@server_id").Scan(&id) == nil && id == s.ID
		}
	}
	lab.Wait(t, "both to be in", func() bool { return proxy.Has(p.Replica) && proxy.Has(healthy) })
	t.Run("the manual's examples", func(t *testing.T) { runPoolExamples(t, e, p.Source, healthy) })

	exits := proxy.Exits(healthy)
	p.Link.Silence()
	lab.Wait(t, "the stale replica to leave", func() bool { return !proxy.Has(p.Replica) })
	assert.True(t, readsGoTo(proxy, healthy)())
	p.Link.Heal()
	lab.Wait(t, "it to return", func() bool { return proxy.Has(p.Replica) })

	e.Kill()
	lab.Wait(t, "the origin to take the reads", readsGoTo(proxy, p.Source))
	lab.Wait(t, "an unchecked replica to take them", readsGoTo(failOpen, healthy))
	assert.Equal(t, exits+1, proxy.Exits(healthy), "it left only when truelag did")

	// What shows that the source is dead outlasts a restart of truelag.
	p.Load.Pause()
	e = e.Restart(args...)
	awaitReplica(t, e, healthy.Name(), "caught up", isCaughtUp)
	lab.Wait(t, "the replica to be in", func() bool { return failOpen.Has(healthy) })
	p.Source.Freeze()
	lab.Wait(t, "it to leave", func() bool { return !failOpen.Has(healthy) && !failOpen.Has(p.Replica) })
	lab.Wait(t, "it to take the reads of an origin that hangs", readsGoTo(failOpen, healthy))
	p.Source.Kill()
	isInWithoutSource := func() bool {
		code, body := request(t, http.MethodGet, e.URL+"/health/lab/"+healthy.Name())
		return code == http.StatusOK && strings.Contains(body, "is dead")
	}
	lab.Wait(t, "the source to count as dead", isInWithoutSource)
	e.Signal(syscall.SIGTERM)
	require.Zero(t, e.ExitCode())
	e = e.Restart(args...)
	lab.Wait(t, "the same after a restart", isInWithoutSource)
	lab.Wait(t, "it to take the reads", readsGoTo(proxy, healthy))
}

// withFailOpen makes the change that the manual gives for a pool that goes on without truelag or the origin.
func withFailOpen(t *testing.T, config string, origin, replica *lab.Server) string {
	rule, backends, _ := strings.Cut(lab.FirstExample(t, poolsPage, "haproxy"), "\n\n")
	backends = strings.NewReplacer(
		"db1", origin.Name(), "db2 10.0.0.2:3306", "one "+replica.Address, "db3 10.0.0.3:3306", "two "+replica.Address,
	).Replace(backends)
	return strings.Replace(config, "    use_backend origin", rule+"\n    use_backend origin", 1) + "\n" + backends
}

func runPoolExamples(t *testing.T, e *lab.Exporter, source, replica *lab.Server) {
	inLab := strings.NewReplacer("127.0.0.1:10306", e.Address, "truelag-main.monitoring:10306", e.Address, "/shop", "/lab", "db2", replica.Name())
	for _, example := range lab.Examples(t, poolsPage) {
		script := inLab.Replace(example.Text)
		switch example.Language {
		case "sh":
		case "yaml":
			var pod struct {
				Probe struct{ Exec struct{ Command []string } } `yaml:"readinessProbe"`
			}
			require.NoError(t, yaml.Unmarshal([]byte(script), &pod))
			script = pod.Probe.Exec.Command[2]
		default:
			continue
		}
		cmd := lab.Command(t, "sh", "-ec", `curl() { "$CURL" "$@"; }; `+script)
		curl := lab.Command(t, "curl")
		cmd.Env = curl.Env
		cmd.Env = append(cmd.Env, "CURL="+curl.Path, "POD_IP="+replica.Address, "GTID="+source.GTIDs().String())
		assert.Contains(t, lab.Output(t, cmd), replica.Name())
	}
}
