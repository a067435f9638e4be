package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// withPipelineKeys puts the keys on line 8.
func withPipelineKeys(keys string) string {
	return `topologies:
  - name: shop
    user: truelag
    servers: [{name: db1, address: db1}]
    pipelines:
      - name: reporting
        target: {address: dw}
        ` + keys
}

func TestPipelineKeys(t *testing.T) {
	topologies, err := loader{dir: "/etc/truelag"}.parse(withPipelineKeys(`source: db1
        start: {file: ./binlog.000007, position: 4}
        workers: 8
        writer: " SQL"
        relay: {dir: relay/, max_size: 2 GiB}
        include: [shop.*]
        routes: [{from: shop_*.orders, to: dw.orders}]
        filters: [{tables: shop.audit, skip: [Delete]}]`))
	require.NoError(t, err)
	assert.Equal(t, []replicator.Options{{
		Name: "reporting", Source: "db1", Target: server.Options{Address: "dw:3306", User: "truelag"},
		Start: replicator.Start{File: position.File{Name: "binlog.000007", Offset: 4}}, Workers: 8, Writer: replicator.SQLWriter,
		Relay: replicator.Relay{Dir: "/etc/truelag/relay", MaxSize: 2 << 30},
		Rules: replicator.Rules{
			Include: []replicator.Pattern{{Schema: "shop", Table: "*"}},
			Routes:  []replicator.Route{{From: replicator.Pattern{Schema: "shop_*", Table: "orders"}, To: replicator.Pattern{Schema: "dw", Table: "orders"}}},
			Filters: []replicator.Filter{{Tables: replicator.Pattern{Schema: "shop", Table: "audit"}, Skip: []replicator.Action{"delete"}}},
		},
	}}, topologies[0].Pipelines)
}

func TestWrongPipelineKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"wokers: 4": "unknown key", "workers: 0": "between 1 and 64", "batch: -1": "between", "writer: fast": "auto, rows or sql",
		"source: db2": "no server called", "start: {gtid: x, dump: y}": "only one", "start: {file: b.1}": "go together", "start: {gtid: nonsense}": "gtid",
		"relay: {max_size: 1GiB}": "needs a dir", "relay: {dir: r, max_size: 10}": "1MiB", "include: [shop]": "DATABASE.TABLE", "include: []": "empty list",
		`routes: [{from: "a.*", to: x.y}, {from: "*.b", to: x.z}]`: "overlap", "routes: [{from: a.b, to: x.y_*}]": "is a name",
		"filters: [{tables: a.b, skip: [select]}]": "cannot skip",
	} {
		_, err := loader{}.parse(withPipelineKeys(keys))
		assert.ErrorContains(t, err, want, keys)
		assert.ErrorContains(t, err, "line 8", keys)
	}
	_, err := loader{}.parse(withPipelineKeys("relay: {dir: r}\n      - {name: other, target: {address: dw}, relay: {dir: ./r}}"))
	assert.ErrorContains(t, err, "same relay directory")
}
