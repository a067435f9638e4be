package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
)

// pipelineKeys are the keys, for lab.Config, of a pipeline called dw that starts at the source's first transaction.
func pipelineKeys(address string, more ...string) string {
	keys := append([]string{fmt.Sprintf(`name: dw, target: {address: %q, user: root, tls: {mode: disabled}}, start: {gtid: ""}`, address)}, more...)
	return "    pipelines:\n      - {" + strings.Join(keys, ", ") + "}\n"
}

// followOverLink makes a serial replica, whose Seconds_Behind_Source says 0 on a slow link, and returns that link.
func followOverLink(t *testing.T, replica, source *lab.Server) *lab.Link {
	link := lab.NewLink(t, source.Address)
	replica.FollowOn(source, lab.Channel{Via: link})
	replica.SetApplierWorkers(0)
	return link
}

// quarterRate is a quarter of what lab.Load writes, in bytes a second.
const quarterRate = 30_000

// It does not run in parallel, because the page names no cause if the replica is too starved to answer.
func TestASlowLinkPagesOnceAndFillsTheDashboards(t *testing.T) {
	servers := lab.StartAll(t, lab.MySQL84, 3)
	source := servers[0]
	replica := servers[1]
	target := servers[2]
	link := followOverLink(t, replica, source)
	lab.StartLoad(t, source)
	// The pipeline has a topology of its own, so that a busy machine cannot add it to the page.
	feed := strings.Replace(lab.Config(source), "topologies:\n  - name: lab", "  - name: feed", 1) +
		pipelineKeys(target.Address, fmt.Sprintf("relay: {dir: %q}", t.TempDir()), `include: ["lab.*"]`)
	exporter := startExporter(t, lab.Config(source, replica)+"    inspect: true\n    heartbeat: {table: percona.heartbeat, write: true}\n"+feed)
	lab.Wait(t, "a healthy start", func() bool { return exporter.Replica(replica.Name()).State == lag.CaughtUp })
	prometheus := lab.StartPrometheus(t, exporter.Address)
	prometheus.AwaitScrape()

	link.Slow(quarterRate)
	lab.Wait(t, "the page", func() bool { return len(prometheus.Pages("lab")) > 0 })
	link.Heal()
	lab.Wait(t, "its resolution", func() bool { return len(prometheus.Pages("lab")) > 1 })

	t.Run("dashboards", func(t *testing.T) { checkDashboards(t, prometheus, replica.Name()) })

	pages := prometheus.Pages("lab")
	require.Len(t, pages, 2)
	for i, status := range []string{"firing", "resolved"} {
		assert.Equal(t, status, pages[i].Status)
		require.Len(t, pages[i].Alerts, 1)
		assert.Equal(t, lab.Labels{"alertname": "TruelagLagHigh", "severity": "critical", "job": "truelag", "topology": "lab", "server": replica.Name()}, pages[i].Alerts[0].Labels)
	}
	assert.Equal(t, "slow_receive", pages[0].Alerts[0].Annotations["cause"])
	assert.Contains(t, pages[0].Alerts[0].Annotations["description"], "Cause: slow_receive.")
}

// dashboard holds the parts of a Grafana dashboard that contain queries.
type dashboard struct {
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
	Annotations struct{ List []struct{ Name, Expr string } }
	Templating  struct {
		List []struct{ Name, Type, Query string }
	}
}

// checkDashboards runs every query as Grafana would send it.
func checkDashboards(t *testing.T, prometheus *lab.Prometheus, replica string) {
	for name, topology := range map[string]string{"fleet": ".*", "replica": "lab", "pipeline": "feed"} {
		text, err := os.ReadFile(filepath.Join("../mixins/generated/dashboards", "truelag-"+name+".json"))
		require.NoError(t, err)
		var b dashboard
		require.NoError(t, json.Unmarshal(text, &b))
		variables := strings.NewReplacer("$job", "truelag", "$topology", topology, "$server", replica, "$channel", ".*", "$pipeline", "dw", "$__rate_interval", "5s", "$__range", "1m")
		returned := func(what, expr string) []lab.Sample {
			samples := prometheus.EverReturned(variables.Replace(expr))
			assert.NotEmpty(t, samples, "%s, %s: %s", name, what, expr)
			return samples
		}
		for _, panel := range b.Panels {
			for _, target := range panel.Targets {
				returned(panel.Title, target.Expr)
			}
		}
		for _, annotation := range b.Annotations.List {
			returned(annotation.Name, annotation.Expr)
		}
		for _, variable := range b.Templating.List[1:] {
			query := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			require.NotNil(t, query, variable.Query)
			for _, sample := range returned(variable.Name, query[1]) {
				// The default channel has no name.
				assert.True(t, sample.Labels[query[2]] != "" || query[2] == "channel", "%s: $%s has no value", name, variable.Name)
			}
		}
	}
}
