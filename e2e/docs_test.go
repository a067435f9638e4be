package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md") {
		pages[path] = lab.ReadFile(t, path)
	}
	return pages
}

func fenced(page, language string) (blocks []string) {
	for _, m := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, m[1])
	}
	return blocks
}

func TestEveryConfigInTheDocsIsValid(t *testing.T) {
	t.Parallel()
	checked := 0
	for path, page := range manual(t) {
		for _, block := range fenced(page, "yaml") {
			if strings.HasPrefix(block, "topologies:") {
				result := truelag(t, "check", "--config-only", "--config.file="+lab.WriteFile(t, "truelag.yaml", block))
				assert.Zero(t, result.code, "%s: %s", path, result.stderr)
				checked++
			}
		}
	}
	assert.Positive(t, checked)
}

func TestEveryCommandInTheDocsExists(t *testing.T) {
	t.Parallel()
	// The help has each command with its flags. Running the docs' own lines would dial the hosts that they name.
	help, common := truelag(t, "--help-long").stdout, regexp.MustCompile(`^--(log\.|help|version)`)
	sections := regexp.MustCompile(`\n\n+`).Split(help, -1)
	makefiles := lab.ReadFile(t, "../Makefile")
	includes, _ := filepath.Glob("../make/*.mk")
	for _, path := range includes {
		makefiles += lab.ReadFile(t, path)
	}
	for path, page := range manual(t) {
		for _, m := range regexp.MustCompile("(?m)(?:^|`)(?:\\S*/)?truelag ((?:pipeline )?[a-z]+)([^`\n#|]*)").FindAllStringSubmatch(
			strings.Join(append(fenced(page, "sh"), regexp.MustCompile("`truelag [^`\n]*`").FindAllString(page, -1)...), "\n"), -1) {
			i := slices.IndexFunc(sections, func(s string) bool { return strings.HasPrefix(strings.TrimPrefix(s, "Commands:\n"), m[1]) })
			if !assert.GreaterOrEqual(t, i, 0, "%s: %s", path, m[0]) {
				continue
			}
			own := truelag(t, append(strings.Fields(m[1]), "--help")...).stdout
			for _, flag := range regexp.MustCompile(`--[\w.-]+`).FindAllString(m[2], -1) {
				assert.True(t, common.MatchString(flag) || regexp.MustCompile(`--(\[no-\])?`+regexp.QuoteMeta(flag[2:])+`[= \n]`).MatchString(own), "%s: %s in %s", path, flag, m[0])
			}
		}
		for _, m := range regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)").FindAllStringSubmatch(page, -1) {
			assert.Contains(t, makefiles, "\n"+m[1]+":", path)
		}
	}
}

func TestEveryConfigKeyIsInTheDocs(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	reference := pages["../docs/configuration.md"] + pages["../docs/throttle.md"] + pages["../docs/pipeline.md"]
	sources, err := filepath.Glob("../internal/config/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, sources)
	for _, source := range sources {
		for _, m := range regexp.MustCompile(`yaml:"(\w+)"`).FindAllStringSubmatch(lab.ReadFile(t, source), -1) {
			assert.True(t, regexp.MustCompile("`"+m[1]+"`|[`{ ]"+m[1]+": ").MatchString(reference), "the key %s", m[1])
		}
	}
}

func TestEveryLinkAndMetricInTheDocsExists(t *testing.T) {
	t.Parallel()
	pages, golden := manual(t), lab.ReadFile(t, "../collector/testdata/metrics.golden")+"truelag_build_info truelag_config_last_reload_successful"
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
			assert.True(t, strings.Contains(golden, name), "%s: %s", path, name)
		}
	}
}
