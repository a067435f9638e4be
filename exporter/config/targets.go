package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/truelag/truelag/exporter/discovery"
)

// targetGroupKeys is one item of a file in Prometheus's file_sd format.
type targetGroupKeys struct {
	Targets []string  `yaml:"targets"`
	Labels  labelKeys `yaml:"labels"`
}

// readTargets reads a file in Prometheus's file_sd format. One mistake in it refuses the whole file.
func readTargets(path, defaultPort string) ([]discovery.Target, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	targets, err := parseTargets(text, strings.EqualFold(filepath.Ext(path), ".json"), defaultPort)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return targets, nil
}

// parseTargets reads JSON as YAML too, which gives each error its line.
func parseTargets(text string, isJSON bool, defaultPort string) ([]discovery.Target, error) {
	var err error
	if isJSON && strings.TrimSpace(text) != "" {
		if text, err = jsonAsYAML(text); err != nil {
			return nil, err
		}
	}
	var groups []targetGroupKeys
	root, err := decodeDocument(text, &groups)
	if errors.Is(err, errEmptyDocument) {
		// The file may be in the middle of a rewrite.
		return nil, errors.New("it is empty; for no servers, write []")
	}
	if err != nil {
		return nil, err
	}
	var targets []discovery.Target
	for i, group := range groups {
		at := root.item(i)
		maps.DeleteFunc(group.Labels, func(name, _ string) bool { return isAboutScraping(name) })
		labels, err := group.Labels.parse(at.key("labels"))
		if err != nil {
			return nil, err
		}
		parse := func(text string) (string, error) { return parseAddress(text, defaultPort) }
		addresses, err := parseEach(group.Targets, parse, at.key("targets"))
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			targets = append(targets, discovery.Target{Address: address, Labels: labels})
		}
	}
	return targets, nil
}

// isAboutScraping reports whether a label tells Prometheus how to scrape a target. A file that both read may have those.
func isAboutScraping(name string) bool {
	return name == "job" || name == "instance" || strings.HasPrefix(name, "__")
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML checks the syntax, and rewrites the little of JSON that the YAML library does not take. Each line stays where it is.
func jsonAsYAML(text string) (string, error) {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(0, syntax.Offset-1)], "\n"), err)
	}
	text = jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		var value string
		_ = json.Unmarshal([]byte(quoted), &value) // The whole text is valid.
		return strconv.QuoteToASCII(value)
	})
	return strings.ReplaceAll(text, "\t", " "), err
}
