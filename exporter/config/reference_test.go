package config

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

// keysOf lists a struct's own keys, without those that it takes in from others.
func keysOf(structs ...reflect.Type) (keys []string) {
	for _, s := range structs {
		for field := range s.Fields() {
			if !field.Anonymous {
				keys = append(keys, field.Tag.Get("yaml"))
			}
		}
	}
	return keys
}

var keyTable = regexp.MustCompile(`(?m)^\| key.*\n((?:\|.*\n)*)`)

// documentedKeys lists the first column of each table of keys in a page.
func documentedKeys(page string) (tables [][]string) {
	for _, table := range keyTable.FindAllStringSubmatch(page, -1) {
		var keys []string
		for row := range strings.Lines(table[1]) {
			for _, m := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
				keys = append(keys, m[1])
			}
		}
		tables = append(tables, keys)
	}
	return tables
}

func TestTheReferenceHasExactlyTheKeys(t *testing.T) {
	for page, want := range map[string][][]string{
		"configuration.md": {
			keysOf(reflect.TypeFor[topologyKeys]()), keysOf(reflect.TypeFor[serverKeys](), reflect.TypeFor[endpointKeys]()),
			keysOf(reflect.TypeFor[loginKeys]()), keysOf(reflect.TypeFor[tlsKeys]()), keysOf(reflect.TypeFor[heartbeatKeys]()),
		},
		"discovery.md": {keysOf(reflect.TypeFor[discoverKeys]())},
		"throttle.md":  {keysOf(reflect.TypeFor[throttleKeys]())},
		"pipeline.md":  {keysOf(reflect.TypeFor[pipelineKeys]())},
	} {
		tables := documentedKeys(lab.ReadFile(t, "../../docs/"+page))
		if assert.Len(t, tables, len(want), page) {
			for i := range want {
				assert.ElementsMatch(t, want[i], tables[i], page)
			}
		}
	}
	// These are shown in braces, as they are typed.
	var shown []string
	pages := lab.ReadFile(t, "../../docs/pipeline.md") + lab.ReadFile(t, "../../docs/pipeline-rules.md")
	for _, braces := range regexp.MustCompile(`\{[^{}\n]*\}`).FindAllString(pages, -1) {
		for _, m := range regexp.MustCompile(`(\w+): `).FindAllStringSubmatch(braces, -1) {
			shown = append(shown, m[1])
		}
	}
	nested := keysOf(reflect.TypeFor[startKeys](), reflect.TypeFor[relayKeys](), reflect.TypeFor[routeKeys](), reflect.TypeFor[filterKeys]())
	assert.Subset(t, shown, nested)
	assert.Subset(t, nested, shown)
}

func TestTheReferenceHasTheDefaults(t *testing.T) {
	configuration, throttle := lab.ReadFile(t, "../../docs/configuration.md"), lab.ReadFile(t, "../../docs/throttle.md")
	tables := keyTable.FindAllString(configuration+throttle, -1)
	for table, around := range map[int]string{0: "%s", 3: "tls: {%s}", 4: "heartbeat: {%s}", 5: "throttle: {%s}"} {
		load := func(key string) []monitor.Options {
			options, err := loader{}.parse("topologies: [{name: a, user: a, servers: [{address: a}], " + fmt.Sprintf(around, key) + "}]")
			require.NoError(t, err, key)
			return options
		}
		rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(.*?)` \\|").FindAllStringSubmatch(tables[table], -1)
		require.NotEmpty(t, rows)
		for _, row := range rows {
			assert.Equal(t, load(""), load(row[1]+": "+row[2]), row[0])
		}
	}
}

func TestThePipelineReferenceHasTheDefaults(t *testing.T) {
	load := func(keys string) replicator.Options {
		options, err := loader{}.parse("topologies: [{name: a, user: a, servers: [{address: a}], pipelines: [{name: p, target: {address: b}, " + keys + "}]}]")
		require.NoError(t, err, keys)
		return options[0].Pipelines[0].WithDefaults()
	}
	table := keyTable.FindString(lab.ReadFile(t, "../../docs/pipeline.md"))
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(.*?)` \\|").FindAllStringSubmatch(table, -1)
	require.Len(t, rows, 6)
	for _, row := range rows {
		assert.Equal(t, load(""), load(row[1]+": "+row[2]), row[0])
	}
	assert.Equal(t, load("relay: {dir: PATH}"), load("relay: "+regexp.MustCompile(`\{dir: .*?\}`).FindString(table)))
}
