package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// decodeStrictly refuses unknown keys. It returns the document's root, for errors that name a line.
func decodeStrictly(text string, into *fileKeys) (place, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return place{}, reword(err, text)
	}
	if len(root.Content) == 0 || root.Content[0].Tag == nullTag {
		return place{}, errors.New("it is empty; `truelag init` writes a config to start from")
	}
	if err := checkQuoting(&root); err != nil {
		return place{}, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		return place{}, reword(err, text)
	}
	for {
		var extra yaml.Node
		switch err := decoder.Decode(&extra); {
		case errors.Is(err, io.EOF):
			return place{node: root.Content[0]}, nil
		case err != nil:
			return place{}, reword(err, text)
		case extra.Content[0].Tag != nullTag:
			return place{}, fmt.Errorf("line %d: a second YAML document would be ignored; list every topology in the first", extra.Line)
		}
	}
}

const nullTag = "!!null"

var (
	plainKey = regexp.MustCompile(`^(<<|[\w.-]+)$`)
	unspaced = regexp.MustCompile(`^[a-z_]+:`)
)

// checkQuoting refuses what YAML makes of a value that needed quotes: it drops part of it, or takes it for a key, which
// an error would then show. A bare `tls:` or `include:` is refused too, since it would do the opposite of what it says.
func checkQuoting(n *yaml.Node) error {
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return fmt.Errorf("line %d: a value starts with !; put it in quotes", n.Line)
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		switch {
		case unspaced.MatchString(key.Value):
			return fmt.Errorf("line %d: put a space after the key's colon", key.Line)
		case !plainKey.MatchString(key.Value):
			return fmt.Errorf("line %d: expected KEY: VALUE; put quotes around a value that holds a comma or a colon", key.Line)
		case value.Tag == nullTag:
			return fmt.Errorf("line %d: a key has no value; give it one or remove it, and put quotes around a value that holds a comma, # or &", key.Line)
		}
	}
	for _, child := range n.Content {
		if err := checkQuoting(child); err != nil {
			return err
		}
	}
	return nil
}

// rewordings put the library's messages in the user's terms. They drop the value that it quotes, which may be a password.
var rewordings = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`^yaml: (unmarshal errors:\n\s*)?`), ""},
	{regexp.MustCompile(`\n\s*line `), "; line "},
	{regexp.MustCompile(`field (\w*[A-Z]\w*) not found in type [\w.]+`), `unknown key "$1" (keys are in lower case)`},
	{regexp.MustCompile(`field (.*?) not found in type [\w.]+`), `unknown key "$1"`},
	{regexp.MustCompile("(?s)cannot unmarshal \\S+ (`.*?` )?into "), "expected "},
	{regexp.MustCompile(`expected \[\][\w.]+`), "expected a list"},
	{regexp.MustCompile(`expected (config|struct)[\w.]*`), "expected keys with values"},
	{regexp.MustCompile(`expected bool`), "expected true or false"},
	{regexp.MustCompile(`expected u?int\d*`), "expected a whole number in range, without quotes"},
	{regexp.MustCompile(`expected string`), "expected text"},
	{regexp.MustCompile(`unknown anchor '.*' referenced`), "a value starts with *; put it in quotes"},
	{regexp.MustCompile(`found character that cannot start any token`), "$0; put the value in quotes"},
}

// misreported are faults of typing and pasting that the library reports as something else.
var misreported = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "line %d is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`), "line %d has a no-break space where YAML needs a plain one"},
	{regexp.MustCompile("(?m)^```"), "line %d is a Markdown code fence; remove it"},
}

func reword(err error, text string) error {
	for _, fault := range misreported {
		if at := fault.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf(fault.message, 1+strings.Count(text[:at[0]], "\n"))
		}
	}
	message := err.Error()
	for _, r := range rewordings {
		message = r.from.ReplaceAllString(message, r.to)
	}
	return errors.New(message)
}
