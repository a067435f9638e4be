package e2e

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
)

const (
	chart         = "../deploy/helm/truelag"
	exampleValues = "--values=../deploy/helm/example-values.yaml"
)

// manifest is a Kubernetes object.
type manifest struct {
	Data map[string]string
	Spec yaml.Node
}

func (m manifest) spec(t *testing.T) string {
	text, err := yaml.Marshal(m.Spec)
	require.NoError(t, err)
	return string(text)
}

// renderChart returns the objects by kind and name.
func renderChart(t *testing.T, args ...string) map[string]manifest {
	text, err := lab.Command(t, "helm", append([]string{"template", "prod", chart, "--namespace=db"}, args...)...).Output()
	require.NoError(t, err)
	all := map[string]manifest{}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Manifest manifest `yaml:",inline"`
		}
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all[object.Kind+"/"+object.Metadata.Name] = object.Manifest
	}
}

func TestHelmChart(t *testing.T) {
	t.Parallel()
	lab.Output(t, lab.Command(t, "helm", "lint", "--strict", chart))
	lab.Output(t, lab.Command(t, "helm", "lint", "--strict", chart, exampleValues))
	objects := renderChart(t, exampleValues)
	install := regexp.MustCompile(`helm install (.*)`).FindStringSubmatch(lab.ReadFile(t, "../docs/deploy.md"))[1]
	documented := lab.Command(t, "helm", strings.Fields("template "+install)...)
	documented.Dir = ".."
	assert.Contains(t, lab.Output(t, documented), "REGISTRY/truelag:dev")

	for shard, topology := range map[string]string{"main": "shop", "pipelines": "billing"} {
		config := objects["ConfigMap/prod-truelag-"+shard].Data["truelag.yaml"]
		out := truelag(t, "check", "--config-only", "--config.file="+lab.WriteFile(t, "truelag.yaml", config))
		assert.Zero(t, out.code, out.stderr)
		assert.Equal(t, 1, strings.Count(config, "\n- name: "), config)
		assert.Contains(t, config, "\n- name: "+topology)

		pods := objects["StatefulSet/prod-truelag-"+shard].spec(t)
		for _, want := range []string{"runAsNonRoot: true", "readOnlyRootFilesystem: true", "mountPath: /etc/truelag/secrets/db,", "volumeClaimTemplates", "STATE_DIRECTORY", "/-/ready"} {
			assert.Contains(t, pods, want)
		}
	}
	assert.Contains(t, renderChart(t, exampleValues, "--set=persistence.enabled=false")["StatefulSet/prod-truelag-main"].spec(t), "emptyDir")

	rules := objects["PrometheusRule/prod-truelag"].spec(t)
	lab.Output(t, lab.Command(t, "promtool", "check", "rules", lab.WriteFile(t, "rules.yaml", rules)))
	assert.Contains(t, rules, `up{job="prod-truelag", namespace="db"}`)
	assert.NotContains(t, rules, "job=~")
	assert.Contains(t, rules, "record: truelag:lag_within:ratio_rate1h")
	assert.NotContains(t, rules, "TruelagLagBudgetBurn")
	rules = renderChart(t, exampleValues, "--set=prometheusRule.runbookURL=https://wiki.example/a,prometheusRule.sloAlert=true")["PrometheusRule/prod-truelag"].spec(t)
	assert.Contains(t, rules, "https://wiki.example/a#truelaglagbudgetburn")
	assert.Contains(t, rules, "https://wiki.example/a#truelaglaghigh")
	assert.NotContains(t, rules, "file:")
	assert.Contains(t, objects["ServiceMonitor/prod-truelag"].spec(t), "port: metrics")
	assert.JSONEq(t, lab.ReadFile(t, "../mixins/generated/dashboards/truelag-fleet.json"), objects["ConfigMap/prod-truelag.dashboards"].Data["truelag-fleet.json"])

	for setting, says := range map[string]string{
		"topologies[0].servers[0].password=x": "use password_file",
		"topologies[0].shard=Not_A_Name":      "shard",
		"volume.enabled=true":                 "volume",
	} {
		out, err := lab.Command(t, "helm", "template", "prod", chart, exampleValues, "--set="+setting).CombinedOutput()
		assert.Error(t, err, setting)
		assert.Contains(t, string(out), says)
	}
}

// No container engine is needed: the stack's own SQL and config are run on the lab's servers.
func TestComposeStack(t *testing.T) {
	t.Parallel()
	const dir = "../deploy/compose"
	var stack struct {
		Services map[string]struct{ Volumes []string }
		Volumes  map[string]any
	}
	require.NoError(t, yaml.Unmarshal([]byte(lab.ReadFile(t, dir+"/compose.yaml")), &stack))
	lab.Output(t, lab.Command(t, "promtool", "check", "config", "../deploy/prometheus.yaml"))

	servers := lab.StartAll(t, lab.MySQL84, 3)
	byName := map[string]*lab.Server{"source": servers[0], "replica": servers[1], "warehouse": servers[2]}
	_, port, _ := strings.Cut(servers[0].Address, ":")
	onLoopback := strings.NewReplacer("'source', SOURCE_PORT = 3306", "'127.0.0.1', SOURCE_PORT = "+port, "source:3306", servers[0].Address,
		"replica:3306", servers[1].Address, "warehouse:3306", servers[2].Address, "password_env: TRUELAG_PASSWORD", "password: change-me")
	for name, service := range stack.Services {
		for _, volume := range service.Volumes {
			file, mount, _ := strings.Cut(volume, ":")
			if _, isNamed := stack.Volumes[file]; isNamed {
				assert.Contains(t, lab.ReadFile(t, "../deploy/Dockerfile"), "ENV STATE_DIRECTORY="+mount+"\n")
				continue
			}
			require.NotEmpty(t, lab.Output(t, lab.Command(t, "ls", filepath.Join(dir, file))))
			if strings.HasPrefix(mount, "/docker-entrypoint-initdb.d/") {
				byName[name].Script(onLoopback.Replace(lab.ReadFile(t, filepath.Join(dir, file))))
			}
		}
	}
	servers[1].Exec("SET GLOBAL read_only = ON; START REPLICA")
	servers[1].CatchUp(servers[0])
	assert.Zero(t, truelag(t, "check", "--config-only", "--config.file="+dir+"/truelag.yaml").code)

	config := onLoopback.Replace(lab.ReadFile(t, dir+"/truelag.yaml"))
	e := startExporter(t, config)
	healthy := lab.Poll(func() bool {
		require.NotContains(t, e.Log(), "ERR")
		s := e.Status()
		return e.Replica("reporting").State == lag.CaughtUp && e.Replica("replica").ByHeartbeat.Known && len(doctor.Examine(s)) == 0 &&
			s.Topologies[0].Pipelines[0].Totals.Rows["insert"] > 0 && s.Topologies[0].Inspections[0].Workload.Known
	})
	require.True(t, healthy, "%+v\n%s", doctor.Examine(e.Status()), e.Log())
	out := truelag(t, "check", "--config.file="+lab.WriteFile(t, "truelag.yaml", config))
	assert.Contains(t, out.stdout, " 0 failed")
}

func TestShippedGrantsAreEnough(t *testing.T) {
	t.Parallel()
	files := map[lab.Version]string{lab.MySQL57: "mysql-5.7", lab.MySQL80: "mysql", lab.MySQL84: "mysql", lab.MySQL9: "mysql", lab.MariaDB: "mariadb"}
	for _, v := range lab.Versions(lab.MySQL57, lab.MariaDB) { // TestComposeStack covers MySQL 8.4.
		t.Run(string(v), func(t *testing.T) {
			s := lab.Start(t, v)
			grants := lab.ReadFile(t, "../deploy/grants/"+files[v]+".sql")
			s.Script(grants)
			assert.Contains(t, truelag(t, "check", "--user=truelag", "--server="+s.Address).stdout, "cannot log in", "the account is open before it has a password")
			s.Exec(regexp.MustCompile(`ALTER USER.*`).FindString(grants))
			out := truelagWith(t, []string{"TRUELAG_PASSWORD=a password of your own"}, "check", "--user=truelag", "--server="+s.Address)
			assert.Zero(t, out.code, out.stdout)
		})
	}
}
