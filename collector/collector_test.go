package collector

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var update = flag.Bool("update", false, "rewrite testdata/metrics.golden")

// fill gives every field a value of its own, so that each metric appears and two that are swapped show in the golden file.
func fill(v reflect.Value, name string) {
	number := 0
	for _, c := range name {
		number = (number*31 + int(c)) % 997
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, name+stableName(field))
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), name+strings.Repeat("+", i))
		}
	case reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		value := reflect.New(v.Type().Elem()).Elem()
		fill(key, name)
		fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint8: // an enumeration
		v.SetUint(1)
	case reflect.Uint, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		v.SetUint(uint64(number))
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(int64(number))
	case reflect.Float32, reflect.Float64:
		v.SetFloat(float64(number) / 4)
	}
}

// stableName is a field's name in JSON where it has one, so that renaming it in Go leaves the golden file as it is.
func stableName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "-" || name == "" && !field.Anonymous {
		return field.Name
	}
	return name
}

func everything() status.Status {
	var s status.Status
	fill(reflect.ValueOf(&s).Elem(), "")
	return s
}

// scrape returns the metrics as Prometheus's own library checks, sorts and writes them. It must have the lines that Write wrote.
func scrape(t *testing.T, s status.Status) string {
	t.Helper()
	var written, text bytes.Buffer
	require.NoError(t, Write(&written, s.Topologies...))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	parsed, err := parser.TextToMetricFamilies(bytes.NewReader(written.Bytes()))
	require.NoError(t, err)
	gather := func() ([]*dto.MetricFamily, error) { return slices.Collect(maps.Values(parsed)), nil }
	families, err := prometheus.Gatherers{prometheus.GathererFunc(gather)}.Gather()
	require.NoError(t, err)
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&text, family)
		require.NoError(t, err)
	}
	require.Equal(t, slices.Sorted(strings.Lines(text.String())), slices.Sorted(strings.Lines(written.String())))
	return text.String()
}

func TestEveryMetricIsInTheGoldenFileAndPassesPromtool(t *testing.T) {
	text := scrape(t, everything())
	if *update {
		require.NoError(t, os.WriteFile("testdata/metrics.golden", []byte(text), 0o644))
	}
	golden, err := os.ReadFile("testdata/metrics.golden")
	require.NoError(t, err)
	assert.Equal(t, string(golden), text, "if the change is meant, run: go test ./collector -update")
	assert.Len(t, allMetrics, strings.Count(text, "# HELP"), "a metric is defined but never sent")

	promtool := lab.Command(t, "promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	assert.Empty(t, strings.TrimSpace(lab.Output(t, promtool)))
}

func TestUnknownHasNoSeries(t *testing.T) {
	text := scrape(t, status.Status{Topologies: []status.Topology{{
		Name: "shop", Servers: []status.Server{{Name: "db2"}}, Replicas: []status.Replica{{Server: "db2"}},
	}}})
	assert.NotContains(t, text, "_seconds{")
	assert.Contains(t, text, `truelag_lag_within_seconds_total{channel="",limit="30",server="db2",topology="shop"} 0`)
	assert.NotContains(t, text, "heartbeat_stale")
	assert.Contains(t, text, `truelag_replica_state{channel="",server="db2",state="unknown",topology="shop"} 1`)
	assert.Contains(t, text, `truelag_lag_cause{cause="unknown",channel="",server="db2",topology="shop"} 1`)
	assert.Contains(t, text, `truelag_server_up{server="db2",topology="shop"} 0`)
}

func TestNamesStayTextInLabels(t *testing.T) {
	replica := status.Replica{Server: "db2", Channel: "a\"} 0\nevil{b=\"", ReplicaStatus: lag.ReplicaStatus{Lag: reading.Some[reading.Seconds](3)}}
	text := scrape(t, status.Status{Topologies: []status.Topology{{Name: "shop", Replicas: []status.Replica{replica}}}})
	assert.Contains(t, text, `truelag_lag_seconds{channel="a\"} 0\nevil{b=\"",server="db2",topology="shop"} 3`)
}

func TestANameThatIsNotUTF8DoesNotSpoilTheScrape(t *testing.T) {
	text := scrape(t, status.Status{Topologies: []status.Topology{{Name: "shop", Servers: []status.Server{{Name: "db\xff\\"}}}}})
	assert.Contains(t, text, "truelag_server_up{server=\"db\uFFFD\\\\\",topology=\"shop\"} 0")
}
