package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// These tests hold truelag to the interface that it has released. testdata/released/README.md describes the files.

// released returns the words of each line in one of those files.
func released(t *testing.T, file string) (lines [][]string) {
	for line := range strings.Lines(lab.ReadFile(t, "testdata/released/"+file)) {
		lines = append(lines, strings.Fields(line))
	}
	require.NotEmpty(t, lines)
	return lines
}

func TestReleasedConfigIsAccepted(t *testing.T) {
	out := truelag(t, "check", "--config-only", "--config.file=testdata/released/truelag.yaml")
	assert.Zero(t, out.code, out.stdout+out.stderr)
}

func TestReleasedCommandsHaveTheirFlags(t *testing.T) {
	for _, words := range released(t, "commands") {
		command, flags, _ := strings.Cut(strings.Join(words, " "), " --")
		out := truelag(t, append(strings.Fields(command), "--help")...)
		help := strings.ReplaceAll(out.stdout+out.stderr, "[no-]", "")
		require.Contains(t, help, "usage: truelag "+command)
		for flag := range strings.SplitSeq(flags, " --") {
			assert.Regexp(t, "(?m)^ +--"+flag+`[=\s]`, help, command)
		}
	}
}

func TestReleasedMetricsHaveTheirLabels(t *testing.T) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(lab.ReadFile(t, "../collector/testdata/metrics.golden")))
	require.NoError(t, err)
	for _, words := range released(t, "metrics") {
		family := families[words[0]]
		require.NotNil(t, family, words[0])
		present := []string{strings.ToLower(family.GetType().String())}
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				present = append(present, label.GetName(), label.GetName()+"="+label.GetValue())
			}
		}
		assert.Subset(t, present, words[1:], words[0])
	}
}

func TestReleasedAlertsExist(t *testing.T) {
	rules := lab.ReadFile(t, "../mixins/generated/alerts.yaml")
	for _, words := range released(t, "alerts") {
		assert.True(t, strings.Contains(rules, `alert: "`+words[0]+`"`), words[0])
	}
}

func TestReleasedRequestsAreServed(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	servers[0].Exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY)")
	e := startExporter(t, lab.Config(servers[0])+pipelineKeys(servers[1].Address), "--web.enable-admin-api")
	awaitReplica(t, e, "dw", "caught up", isCaughtUp)
	for _, words := range released(t, "requests") {
		lab.Wait(t, strings.Join(words, " ")+" to get 200", func() bool {
			status, _ := request(t, words[0], e.URL+strings.ReplaceAll(words[1], "SERVER", servers[0].Name()))
			return status == http.StatusOK
		})
	}
	for _, name := range []string{"truelag_build_info{", "truelag_config_last_reload_successful 1", "go_goroutines ", "process_open_fds "} {
		assert.Contains(t, e.Get("/metrics"), "\n"+name)
	}
}
