// Package tools pins the programs that build truelag's mixin and packages, and holds the tests that need them.
package tools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-jsonnet"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	vm := jsonnet.MakeVM()
	vm.StringOutput = true
	files, err := vm.EvaluateFileMulti("../mixins/generate.jsonnet")
	require.NoError(t, err)
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("..", name))
		require.NoError(t, err)
		assert.True(t, want == string(got), "%s differs from its source; run: make mixins", name)
	}
	for _, path := range dashboardFiles(t) {
		assert.NotEmpty(t, files[strings.TrimPrefix(path, "../")], "%s has no source", path)
	}
}

func TestOverridesLeaveNoDefault(t *testing.T) {
	vm := jsonnet.MakeVM()
	vm.Importer(&jsonnet.FileImporter{JPaths: []string{"../mixins"}})
	out, err := vm.EvaluateAnonymousSnippet("override", `
		local mixin = (import 'mixin.libsonnet') + { _config+:: {
			selector: 'team="dba"', runbookURL: 'https://wiki.example/%s', lagHighSeconds: 77,
		} };
		[mixin.prometheusAlerts, mixin.grafanaDashboards]`)
	require.NoError(t, err)

	assert.NotContains(t, out, ".*truelag.*")
	assert.NotContains(t, out, "file:")
	assert.NotRegexp(t, `> 30\b|"value": 30\b`, out)
	// The annotation's lookup is confined by the alert's own labels instead.
	selectors := strings.Count(out, "truelag_") - strings.Count(out, "printf `truelag_") + strings.Count(out, "up{") - strings.Count(out, "_up{")
	assert.Equal(t, selectors, strings.Count(out, `{team=\"dba\"`), "a query lacks the selector")
}

func TestTheSLOAlertIsOptional(t *testing.T) {
	vm := jsonnet.MakeVM()
	vm.Importer(&jsonnet.FileImporter{JPaths: []string{"../mixins"}})
	alerts := func(slo string) string {
		out, err := vm.EvaluateAnonymousSnippet("slo", `((import 'mixin.libsonnet') + { _config+:: { slo+: `+slo+` } }).prometheusAlerts`)
		require.NoError(t, err)
		return out
	}
	assert.NotContains(t, alerts("{}"), "TruelagLagBudgetBurn")
	assert.Contains(t, alerts("{ alert: true, limit: '0.5', objective: 0.99 }"), `limit=\"0.5\"}) > 14.4 * (1 - 0.99)`)
}

func TestTheManualsOverrides(t *testing.T) {
	page, err := os.ReadFile("../docs/dashboards.md")
	require.NoError(t, err)
	vm := jsonnet.MakeVM()
	vm.Importer(&jsonnet.FileImporter{JPaths: []string{"../mixins"}})
	files, err := vm.EvaluateAnonymousSnippetMulti("mine.jsonnet", string(regexp.MustCompile("(?s)```jsonnet\n(.*?)```").FindSubmatch(page)[1]))
	require.NoError(t, err)
	assert.Len(t, files, 6)
	assert.Contains(t, files["alerts.json"], "https://wiki.example/truelag#truelaglaghigh")
}

type classic = dashboard.Dashboard //nolint:staticcheck // every Grafana reads this schema, and only the newest reads its successor

func TestDashboardsDecodeStrictly(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	for _, path := range dashboardFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			raw, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Empty(t, faults(new(classic).UnmarshalJSONStrict(raw)))
			last := bytes.LastIndex(raw, []byte(`"refId"`))
			misspelt := slices.Concat(raw[:last], []byte(`"exprr": "", `), raw[last:])
			require.Contains(t, faults(new(classic).UnmarshalJSONStrict(misspelt)), "exprr", "the decoder stopped early")

			var board classic
			require.NoError(t, json.Unmarshal(raw, &board))
			assert.Equal(t, "datasource", board.Templating.List[0].Name)
			assert.Equal(t, "job", board.Templating.List[1].Name)
			assert.NotEmpty(t, board.Links)
			for _, item := range board.Panels {
				if item.Panel != nil {
					checkPanel(t, item.Panel)
				}
			}
			checkFieldConfigs(t, raw)
		})
	}
}

// faults is the text of a strict decoder's error: on success the SDK returns an empty list of errors, not nil.
func faults(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func checkPanel(t *testing.T, panel *dashboard.Panel) {
	name := *panel.Title
	assert.NotEmpty(t, panel.Description, name)
	assert.NotEmpty(t, panel.FieldConfig.Defaults.Unit, name)
	assert.Equal(t, "${datasource}", *panel.Datasource.Uid, name)
	assert.NotEqual(t, "map[string]interface {}", fmt.Sprintf("%T", panel.Options), "%s: the SDK does not know panel type %s", name, panel.Type)
	require.NotEmpty(t, panel.Targets, name)
	for _, target := range panel.Targets {
		expr := target.(*prometheus.Dataquery).Expr
		assert.Contains(t, expr, `job=~"$job"`, name)
		assert.Equal(t, strings.Count(expr, "rate("), strings.Count(expr, "[$__rate_interval]"), name)
	}
}

// The SDK's strict decoder for a panel reads the field config leniently.
func checkFieldConfigs(t *testing.T, raw []byte) {
	var board struct {
		Panels []struct{ FieldConfig json.RawMessage }
	}
	require.NoError(t, json.Unmarshal(raw, &board))
	for _, panel := range board.Panels {
		if panel.FieldConfig != nil {
			assert.Empty(t, faults(new(dashboard.FieldConfigSource).UnmarshalJSONStrict(panel.FieldConfig)))
		}
	}
}

func dashboardFiles(t *testing.T) []string {
	paths, err := filepath.Glob("../mixins/generated/dashboards/*")
	require.NoError(t, err)
	require.Len(t, paths, 3)
	return paths
}
