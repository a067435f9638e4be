package collector

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const referencePage = "../docs/metrics.md"

// referenceTable lists the metrics whose labels start with those of a scope, and with no longer scope's.
func referenceTable(s scope) string {
	table := "| metric | type | other labels | meaning |\n|---|---|---|---|\n"
	for _, m := range allMetrics {
		labels := strings.Join(m.labels, ",") + ","
		var shared string
		for _, candidate := range []scope{perTopology, perServer, perPipeline, perReplica} {
			if prefix := strings.Join(candidate, ",") + ","; strings.HasPrefix(labels, prefix) {
				shared = prefix
			}
		}
		if shared == strings.Join(s, ",")+"," {
			others := strings.ReplaceAll(strings.TrimSuffix(labels[len(shared):], ","), ",", ", ")
			table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", m.name, m.kind, others, m.help)
		}
	}
	return table
}

func TestTheReferenceListsEveryMetric(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	scopes := []scope{perReplica, perServer, perTopology, perPipeline}
	want := regexp.MustCompile(`(?m)^\| metric .*\n(\|.*\n)*`).ReplaceAllStringFunc(string(page), func(string) (table string) {
		table, scopes = referenceTable(scopes[0]), scopes[1:]
		return table
	})
	require.Empty(t, scopes)
	if *update {
		page = []byte(want)
		require.NoError(t, os.WriteFile(referencePage, page, 0o644))
	}
	assert.Equal(t, want, string(page), "if the change is meant, run: go test ./collector -update")
}
