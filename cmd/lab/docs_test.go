package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

func TestEveryLabCommandInTheDocsAndMakefilesParses(t *testing.T) {
	command := regexp.MustCompile("(?:go run \\./cmd/lab|\\$\\(LAB\\)) ([a-z][^`#$\n]*)")
	for _, pattern := range []string{"*.md", "docs/*.md", "Makefile", "make/*.mk"} {
		paths, err := filepath.Glob("../../" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			for _, m := range command.FindAllStringSubmatch(lab.ReadFile(t, path), -1) {
				_, err := app.Parse(strings.Fields(m[1]))
				assert.NoError(t, err, "%s: %s", path, m[0])
			}
		}
	}
}
