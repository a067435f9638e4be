package mixins_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/truelag/truelag/internal/lab"
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}

// read returns the text of all the files that match.
func read(t *testing.T, pattern string) (all string) {
	t.Helper()
	for _, path := range glob(t, pattern) {
		all += lab.ReadFile(t, path)
	}
	return all
}

func TestRules(t *testing.T) {
	t.Parallel()
	lab.Output(t, lab.Command(t, "promtool", "check", "rules", "--lint-fatal", "generated/alerts.yaml", "generated/rules.yaml", "generated/slo-alert.yaml"))
	lab.Output(t, lab.Command(t, "promtool", append([]string{"test", "rules"}, glob(t, "tests/*.yaml")...)...))
}

func TestEveryAlertHasTestsAndARunbook(t *testing.T) {
	tests, runbooks := read(t, "tests/*.yaml"), read(t, "../docs/alerts.md")
	alerts := regexp.MustCompile(`alert: "(\w+)"`).FindAllStringSubmatch(read(t, "generated/alerts.yaml")+read(t, "generated/slo-alert.yaml"), -1)
	require.NotEmpty(t, alerts)
	for _, match := range alerts {
		alert := match[1]
		assert.True(t, strings.Contains(tests, "- name: "+alert+"\n"), "%s has no test", alert)
		_, section, _ := strings.Cut(runbooks, "\n### "+alert+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		assert.Regexp(t, `(?s)\*\*Confirm\.\*\*.+\*\*Do\.\*\*`, section, "the runbook of %s", alert)
	}
	assert.Equal(t, len(alerts), strings.Count(runbooks, "\n### Truelag"), "a runbook has no alert")
}

func TestTheManualHasEachAlertsReceiverAndWait(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, For string
				Labels     struct{ Severity string }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "generated/alerts.yaml")), &file))
	require.NotEmpty(t, file.Groups)
	receivers := map[string]string{"critical": "page", "warning": "ticket", "info": "info", "none": "nobody"}
	page, spaced := read(t, "../docs/alerts.md"), strings.NewReplacer("m", " min ", "s", " s ")
	for _, group := range file.Groups {
		for _, r := range group.Rules {
			row := regexp.MustCompile(`(?m)^\| \[` + r.Alert + `\].*`).FindString(page)
			assert.Regexp(t, fmt.Sprintf(`\) \| %s \|.*\| %s\|$`, receivers[r.Labels.Severity], spaced.Replace(r.For)), row, r.Alert)
		}
	}
}

func TestEveryMetricIsExported(t *testing.T) {
	golden := read(t, "../collector/testdata/metrics.golden")
	text := read(t, "generated/*.yaml") + read(t, "generated/dashboards/*") + read(t, "../docs/alerts.md")
	for _, metric := range regexp.MustCompile(`truelag_\w+`).FindAllString(text, -1) {
		assert.True(t, strings.Contains(golden, "\n"+metric+"{"), "%s is not exported", metric)
	}
}
