package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

var firstCell = regexp.MustCompile("(?m)^\\| `(\\w+)` \\|")

// tabulatedNames lists the first column of a page's only table with the given first heading.
func tabulatedNames(t *testing.T, path, heading string) (names []string) {
	tables := regexp.MustCompile(`(?m)^\| `+heading+` \|.*\n(?:\|.*\n)*`).FindAllString(lab.ReadFile(t, "../../"+path), -1)
	require.Len(t, tables, 1, "%s: tables with the heading %q", path, heading)
	for _, row := range firstCell.FindAllStringSubmatch(tables[0], -1) {
		names = append(names, row[1])
	}
	return names
}

func namesOf[T any](values []T) (names []string) {
	for _, value := range values {
		names = append(names, fmt.Sprint(value))
	}
	return names
}

func TestTheManualExplainsEveryStateCauseAndAnomaly(t *testing.T) {
	assert.ElementsMatch(t, namesOf(lag.AllStates[:]), tabulatedNames(t, "docs/status.md", "state"))
	assert.ElementsMatch(t, namesOf(lag.AllAnomalies[:]), tabulatedNames(t, "docs/status.md", "anomaly"))
	assert.ElementsMatch(t, namesOf(status.PipelineStates), tabulatedNames(t, "docs/pipeline.md", "state"))

	documented := tabulatedNames(t, "docs/status.md", "cause")
	causes := make([]lag.Cause, len(documented))
	for i := range causes {
		causes[i] = lag.Cause(i)
	}
	assert.ElementsMatch(t, namesOf(causes), documented)
	// Causes are numbered from 0, and a number past the last one has no name.
	assert.Panics(t, func() { _ = lag.Cause(len(documented)).String() }, "the newest cause has no row in docs/status.md")
}

func TestCausesAreTabulatedOnce(t *testing.T) {
	for path, page := range manual(t) {
		assert.Equal(t, path == "docs/status.md", strings.Contains(page, "\n| cause |"), path)
	}
}
