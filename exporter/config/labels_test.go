package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/status"
)

const labelled = `topologies:
  - name: shop
    user: truelag
    alert_lag: 10s
    labels:
      env: " prod "
      shard: 007
      unused: ""
    servers:
      - {name: db1, address: db1}
      - address: db2
        labels:
          dc: fra
          env: ""
`

func TestLabelsAndAlertLag(t *testing.T) {
	options, err := loadWith(t, labelled)
	require.NoError(t, err)
	assert.Equal(t, 10*time.Second, options[0].AlertLag)
	assert.Equal(t, status.Labels{"env": "prod", "shard": "007"}, options[0].Labels)
	assert.Equal(t, map[string]status.Labels{"db2:3306": {"dc": "fra", "env": ""}}, options[0].ServerLabels)
}

func TestABadLabelIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"shard:", "server:", `line 7: topologies[0].labels: the label name "server" is reserved, because truelag's metrics use it`},
		{"dc:", "role:", `line 13: topologies[0].servers[1].labels: the label name "role" is reserved`},
		{"dc:", "job:", `line 13: topologies[0].servers[1].labels: the label name "job" is reserved for Prometheus`},
		{"dc:", "severity:", `"severity" is reserved`},
		{"dc:", "__name__:", "starts with __"},
		{"shard:", "data-center:", `line 7: topologies[0].labels: "data-center" is not a label name`},
		{"shard:", "app.kubernetes.io/name:", `line 7: topologies[0].labels: "app.kubernetes.io/name" is not a label name`},
		{"shard:", "1st:", `line 7: topologies[0].labels: "1st" is not a label name`},
		{"shard:", `"\e[2J":`, `line 7: topologies[0].labels: "\x1b[2J" is not a label name`},
		{"shard:", "env:", `line 7: mapping key "env" already defined`},
		{"007", `"a\nb"`, "line 7: topologies[0].labels: the value of shard must be printable"},
		{"007", strings.Repeat("x", 201), "at most 200 bytes"},
		{"007", "[a, b]", "line 7: expected text"},
		{"address: db1}", "address: db1, labels: [a]}", "line 10: expected keys with values"},
		{"10s", "10", `line 4: topologies[0].alert_lag: "10" is not a number with a unit`},
		{"10s", "0s", "line 4: topologies[0].alert_lag: 0s is not between"},
	} {
		_, err := loadWith(t, strings.Replace(labelled, c.from, c.to, 1))
		assert.ErrorContains(t, err, c.want)
	}
}
