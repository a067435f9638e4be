package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lab/browser"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

const labelledTopology = `topologies:
  - name: lab
    user: root
    tls: {mode: disabled}
    labels: {env: prod, dc: none}
    alert_lag: 1500ms
    inspect: true
    servers:
      - {name: db1, address: %q, labels: {dc: lon}}
      - {name: db2, address: %q, labels: {dc: fra}}
      - {name: db3, address: %q, labels: {dc: fra2}}
`

func TestLabelsReachEverySeriesTheJSONAndThePagesFilter(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 4)
	origin := servers[0]
	servers[1].Follow(origin)
	servers[2].Follow(origin)
	lab.StartLoad(t, origin)
	config := fmt.Sprintf(labelledTopology, origin.Address, servers[1].Address, servers[2].Address) + pipelineKeys(servers[3].Address)
	e := startExporter(t, config, "--web.enable-admin-api")
	awaitReplica(t, e, "dw", "the pipeline", isCaughtUp)
	servers[1].Replica("STOP REPLICA")
	awaitReplica(t, e, "db2", "the stop", func(r status.Replica) bool { return r.State == lag.Stopped })

	t.Run("series", func(t *testing.T) {
		lab.Wait(t, "the inspector's series", func() bool { return strings.Contains(e.Get("/metrics"), "truelag_binlog_hottest_row_ratio") })
		for _, path := range []string{"/metrics", "/probe?target=lab"} {
			text := e.Get(path)
			assert.Contains(t, text, `truelag_alert_lag_seconds{dc="none",env="prod",topology="lab"} 1.5`)
			assert.Contains(t, text, "truelag_pipeline_stage_duration_seconds_bucket")
			assertSeriesHaveLabels(t, text)
		}
	})

	t.Run("JSON", func(t *testing.T) {
		const labels = `"labels":{"dc":"fra","env":"prod"}`
		assert.Equal(t, 2, strings.Count(e.Get("/api/v1/status"), labels), "the server and its channel")
		lab.Wait(t, "the episode", func() bool { return strings.Contains(e.Get("/api/v1/episodes"), labels) })
		assert.Contains(t, truelag(t, "doctor", "--json", "--url="+e.Address).stdout, labels)
		_, acknowledged := request(t, http.MethodPost, e.URL+"/api/v1/acknowledge/lab/db2")
		assert.Contains(t, acknowledged, labels)
		lab.Wait(t, "the throttle to blame db2", func() bool {
			_, reply := request(t, http.MethodGet, e.URL+"/check/job/mysql/lab")
			return strings.Contains(strings.ToLower(reply), labels)
		})
	})

	t.Run("filter", func(t *testing.T) {
		page := browser.Open(t, e.URL)
		for filter, want := range map[string]string{
			"dc=fra": "lab,db2", "ENV=prod fra": "lab,db2,db3", "dc=none": "lab,dw", "dc=": "lab,db2,db3,dw", "dc=lon": "lab", "env=test": "",
		} {
			page.Visit(e.URL + "/?filter=" + url.QueryEscape(filter))
			shown := `$$(".topology h2").map(h => h.textContent).concat($$(".card").map(c => c.dataset.server).sort())`
			assert.Equal(t, want, page.Eval(shown), filter)
		}
	})
}

// assertSeriesHaveLabels checks a scrape of labelledTopology.
func assertSeriesHaveLabels(t *testing.T, text string) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, `topology="lab"`) {
			continue
		}
		want := "none"
		for server, dc := range map[string]string{"db1": "lon", "db2": "fra", "db3": "fra2"} {
			if strings.Contains(line, `server="`+server+`"`) {
				want = dc
			}
		}
		assert.Contains(t, line, `dc="`+want+`",env="prod"`)
	}
}
