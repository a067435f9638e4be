package main

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/config"
	"github.com/truelag/truelag/internal/lab"
)

// manual moves to the repository's root, where the manual's commands start, and returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	t.Chdir("../..")
	paths, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "README.md") {
		pages[path] = lab.ReadFile(t, path)
	}
	return pages
}

// runElsewhere names the test that runs a page's only example in a language.
var runElsewhere = map[string]string{
	"docs/promotion.md sql": "TestTheManualSavesTheRelayLogOfADelayedMariaDBReplica",
	"docs/migration.md sql": "TestMigration", "docs/throttle.md json": "TestThrottle", "docs/dashboards.md jsonnet": "TestTheManualsOverrides",
	"docs/pools.md haproxy": "TestTheShippedHAProxyConfigKeepsAPoolFresh", "docs/pools.md yaml": "TestTheShippedHAProxyConfigKeepsAPoolFresh",
}

func TestEveryExampleInTheDocsIsValid(t *testing.T) {
	for path := range manual(t) {
		seen := map[string]bool{}
		for _, e := range lab.Examples(t, path) {
			t.Run(path+" "+e.Language, func(t *testing.T) {
				if runElsewhere[path+" "+e.Language] != "" && !seen[e.Language] {
					return
				}
				switch e.Language {
				case "", "text": // output, or a drawing
				case "sh":
					checkScript(t, e.Text)
				case "yaml":
					checkYAML(t, e.Text)
				case "go":
					_, err := parser.ParseFile(token.NewFileSet(), path, "package example\n"+e.Text, 0)
					assert.NoError(t, err)
				default:
					t.Error("no test reads this example")
				}
			})
			seen[e.Language] = true
		}
	}
}

// checkYAML takes a whole config, a Prometheus job, or some keys of a pipeline.
func checkYAML(t *testing.T, text string) {
	if strings.HasPrefix(text, "- job_name:") {
		lab.Output(t, lab.Command(t, "promtool", "check", "config", lab.WriteFile(t, "prometheus.yaml", "scrape_configs:\n"+text)))
		return
	}
	if !strings.HasPrefix(text, "topologies:") {
		text = "topologies:\n- name: a\n  user: a\n  servers: [{address: a}]\n  pipelines:\n  - name: b\n    target: {address: b}" + strings.ReplaceAll("\n"+text, "\n", "\n    ")
	}
	assert.NoError(t, config.Validate(lab.WriteFile(t, "truelag.yaml", text)))
}

var repositoryPath = regexp.MustCompile(`(?:^|[ =])(?:\./)?((?:cmd|deploy|mixins|scripts|tools)/[\w./-]+)`)

// checkScript parses commands without running them, which would dial the hosts that they name.
func checkScript(t *testing.T, script string) {
	lab.Output(t, lab.Command(t, "bash", "-n", "-c", script))
	for line := range strings.Lines(script) {
		for _, m := range repositoryPath.FindAllStringSubmatch(line, -1) {
			_, err := os.Stat(m[1])
			assert.NoError(t, err)
		}
		command := regexp.MustCompile(` [#>|].*|^sudo (-u \w+ )?`).ReplaceAllString(line, "")
		switch words := strings.Fields(command); {
		case len(words) == 0:
		case words[0] == "truelag":
			_, err := newCommandLine().Parse(words[1:])
			assert.NoError(t, err, line)
		case words[0] == "make":
			lab.Output(t, lab.Command(t, "make", append(words[1:], "--dry-run")...))
		}
	}
}

// A command in a sentence may lack its arguments, so only its name and its flags are checked.
func TestEveryCommandInTheDocsExists(t *testing.T) {
	for path, page := range manual(t) {
		for _, m := range regexp.MustCompile("`truelag ((?:pipeline )?[a-z]+)([^`]*)`").FindAllStringSubmatch(page, -1) {
			line, names := newCommandLine(), strings.Fields(m[1])
			command := line.GetCommand(names[0])
			if command != nil && len(names) > 1 {
				command = command.GetCommand(names[1])
			}
			require.NotNil(t, command, "%s: %s", path, m[0])
			for _, flag := range regexp.MustCompile(`--[\w.-]+`).FindAllString(m[2], -1) {
				assert.True(t, command.GetFlag(flag[2:]) != nil || line.GetFlag(flag[2:]) != nil, "%s: %s in %s", path, flag, m[0])
			}
		}
		for _, m := range regexp.MustCompile("`make ([a-z-]+)").FindAllStringSubmatch(page, -1) {
			lab.Output(t, lab.Command(t, "make", "--dry-run", m[1]))
		}
	}
}

func TestEveryCommandAndFlagIsInTheDocs(t *testing.T) {
	var all string
	for _, page := range manual(t) {
		all += page
	}
	line := newCommandLine()
	flags := slices.DeleteFunc(line.Model().Flags, func(f *kingpin.FlagModel) bool { return f.Hidden })
	for _, command := range line.Model().FlattenedCommands() {
		assert.True(t, strings.Contains(all, "truelag "+command.FullCommand) || strings.Contains(all, "| `"+command.Name), command.FullCommand)
		flags = append(flags, command.Flags...)
	}
	for _, flag := range flags {
		assert.True(t, regexp.MustCompile(`--`+regexp.QuoteMeta(flag.Name)+`[^\w.-]`).MatchString(all), "--%s", flag.Name)
	}
}

func TestEveryLinkAndMetricInTheDocsExists(t *testing.T) {
	pages := manual(t)
	metrics := lab.ReadFile(t, "collector/testdata/metrics.golden") + "truelag_build_info truelag_config_last_reload_successful truelag_storage_up " +
		"truelag_health_checks_total truelag_wait_duration_seconds truelag_waiters"
	for path, page := range pages {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, path) && m[2] != "" {
				anchors := regexp.MustCompile(`[^\w\n#-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(pages[target]), " ", "-"), "")
				assert.True(t, strings.Contains(anchors, "#-"+m[2]+"\n"), "%s: %s", path, m[0])
			}
		}
		for _, name := range regexp.MustCompile(`\btruelag_\w+`).FindAllString(page, -1) {
			assert.True(t, strings.Contains(metrics, name), "%s: %s", path, name)
		}
		assert.True(t, path == "README.md" || strings.Contains(pages["README.md"], "("+path+")"), "the README does not list %s", path)
	}
}
