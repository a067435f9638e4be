package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

const discovering = `topologies:
  - name: shop
    user: truelag
    password_file: secret
    throttle: {ignore: ["10.0.0.9:3306"]}
    discover:
      replication: true
      allow: ["10.0.0.0/8", "*.db.internal"]
      files: ["targets/*.json"]
      dns: ["MySQL.shop.svc:3306", _mysql._tcp.shop.svc]
      dns_server: 127.0.0.1
`

func TestDiscover(t *testing.T) {
	options, err := loadWith(t, discovering)
	require.NoError(t, err)
	o := options[0].Discover
	assert.Equal(t, server.Options{User: "truelag", Password: " s3cret#"}, o.Login)
	assert.Equal(t, []string{"mysql.shop.svc:3306", "_mysql._tcp.shop.svc"}, o.DNS)
	assert.Equal(t, "127.0.0.1:53", o.DNSServer)
	assert.True(t, filepath.IsAbs(o.Files[0]))
	assert.Equal(t, 10*time.Second, o.Refresh)
	assert.Equal(t, time.Hour, o.ForgetAfter)
}

func TestABadDiscoverIsRefusedWithItsLine(t *testing.T) {
	for want, edits := range map[string][]string{
		"line 7: topologies[0].discover.replication: it needs allow":     {"allow:", "#"},
		"line 8: topologies[0].discover.allow[1]: it would send":         {"*.db.internal", "*"},
		"line 8: topologies[0].discover.allow: an empty list":            {"true", "false", "allow:", "allow: [] #"},
		"line 9: topologies[0].discover.files[0]: it must end in .json":  {"*.json", "*"},
		"line 9: topologies[0].discover.files[0]: only the last part":    {"targets/", "*/"},
		"line 9: topologies[0].discover.files[0]: syntax error":          {"*.json", "[.json"},
		"line 10: topologies[0].discover.dns[0]: it is not a DNS name":   {"MySQL.shop.svc", "10.0.0.1"},
		"line 10: topologies[0].discover.dns[0]: the port is not":        {"svc:3306", "svc:x"},
		"line 11: topologies[0].discover.dns_server: it is not IP":       {"127.0.0.1", "consul"},
		"line 11: topologies[0].discover.refresh: 1ms is not between":    {"dns_server: 127.0.0.1", "refresh: 1ms"},
		"topologies[0].discover: discovered servers have no user":        {"user:", "#"},
		"topologies[0].discover: it would find nothing":                  {"true", "false", "files:", "#", "dns:", "#"},
		"topologies[0].servers: list at least one, or set discover.file": {"files:", "#", "dns:", "#"},
		`no server of this topology is called "db9"`:                     {"10.0.0.9:3306", "db9"},
	} {
		_, err := loadWith(t, strings.NewReplacer(edits...).Replace(discovering))
		assert.ErrorContains(t, err, want)
	}
}

const targetsJSON = "[\n\t{\n\t\t\"targets\": [\"db1:3307\", \"db2\"],\n\t\t\"labels\": {\"dc\": \"\\ud83d\\ude00\\/\", \"job\": \"mysql\", \"__meta_x\": \"y\"}\n\t}\n]\n"

func TestTargetFilesAsPeopleSaveThem(t *testing.T) {
	labels := status.Labels{"dc": "😀/"}
	for name, text := range map[string]string{
		"tabs.json":    targetsJSON,
		"windows.JSON": "\ufeff" + strings.ReplaceAll(targetsJSON, "\n", "\r\n"),
		"compact.json": `[{"targets":["db1:3307"," db2 "],"labels":{"dc":"😀/"}},{"targets":null}]`,
		"plain.yml":    "# shop\n- targets:\n    - db1:3307\n    - db2:3306\n  labels: {dc: 😀/}\n",
	} {
		targets, err := readTargets(lab.WriteFile(t, name, text), "")
		require.NoError(t, err, name)
		assert.Equal(t, []discovery.Target{{Address: "db1:3307", Labels: labels}, {Address: "db2:3306", Labels: labels}}, targets, name)
	}
}

func TestABadTargetFileIsRefusedWithItsLine(t *testing.T) {
	for want, text := range map[string]string{
		"it is empty; for no servers, write []":     " \n",
		"line 3: unexpected end of JSON input":      targetsJSON[:20],
		"line 3: [0].targets[1]: give HOST:PORT":    strings.Replace(targetsJSON, "db2", "root:pw@db2", 1),
		`line 4: [0].labels: the label name "role"`: strings.Replace(targetsJSON, "dc", "role", 1),
		`line 4: unknown key "label"`:               strings.Replace(targetsJSON, "labels", "label", 1),
		"line 1: expected a list":                   `{"targets": []}`,
	} {
		_, err := readTargets(lab.WriteFile(t, "a.json", text), "")
		assert.ErrorContains(t, err, "a.json: "+want)
	}
}

func FuzzTargets(f *testing.F) {
	f.Add(targetsJSON, true)
	f.Add("- {targets: [a], labels: {b: c}}", false)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		targets, _ := parseTargets(text, isJSON, "")
		for _, target := range targets {
			assert.NotEmpty(t, target.Address)
			assert.NotContains(t, target.Labels, "server")
		}
	})
}
