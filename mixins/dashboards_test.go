package mixins_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

type boardPanel struct {
	Title   string
	Targets []struct{ Expr string }
}

// board holds the parts of a dashboard that these tests read.
type board struct {
	Links []struct {
		URL         string
		IncludeVars bool
	}
	Panels      []boardPanel
	Annotations struct{ List []struct{ Expr string } }
}

func readBoard(t *testing.T, name string) (b board) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(read(t, "generated/dashboards/truelag-"+name+".json")), &b))
	return b
}

func TestOnlyASingleTopologyIsPassedToAnotherDashboard(t *testing.T) {
	for name, hasOneTopology := range map[string]bool{"fleet": false, "replica": true, "pipeline": true} {
		links := readBoard(t, name).Links
		assert.Len(t, links, 2, name)
		for _, link := range links {
			assert.False(t, link.IncludeVars, name)
			assert.Contains(t, link.URL, "${datasource:queryparam}", name)
			assert.Equal(t, hasOneTopology, strings.Contains(link.URL, "topology"), name)
		}
	}
}

const missingLabelsTest = `tests:
  - interval: 1m
    input_series:
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db2"}', values: "1"}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db2", channel="eu", source="db1"}', values: "1"}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="db2", anomaly="false_zero"}', values: "1"}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="db2", channel="eu", anomaly="false_zero"}', values: "1"}
    promql_expr_test:
      - expr: %q
        exp_samples: [{labels: '{source="not listed"}', value: 1}, {labels: '{source="db1"}', value: 1}]
      - expr: %q
        exp_samples: [{labels: '{anomaly="false_zero", channel="default"}', value: 1}, {labels: '{anomaly="false_zero", channel="eu"}', value: 1}]
`

func TestAnUnlistedSourceAndTheDefaultChannelHaveWords(t *testing.T) {
	b := readBoard(t, "replica")
	source := slices.IndexFunc(b.Panels, func(p boardPanel) bool { return p.Title == "Source" })
	require.GreaterOrEqual(t, source, 0)
	variables := strings.NewReplacer("$job", "truelag", "$topology", "shop", "$server", "db2", "$channel", ".*")
	test := fmt.Sprintf(missingLabelsTest, variables.Replace(b.Panels[source].Targets[0].Expr), variables.Replace(b.Annotations.List[0].Expr))
	lab.Output(t, lab.Command(t, "promtool", "test", "rules", lab.WriteFile(t, "test.yaml", test)))
}
