package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// decodeStrictly decodes the config, after it has checked for values that needed quotes.
func decodeStrictly(text string, into *fileKeys) (location, error) {
	root, err := decodeDocument(text, into)
	if root.node != nil {
		// This comes first, because the error about an unknown key could show a part of a password.
		if err := checkQuoting(root.node, false); err != nil {
			return location{}, err
		}
	}
	if errors.Is(err, errEmptyDocument) {
		return location{}, errors.New("it is empty; `truelag init` writes a config to start from")
	}
	return root, err
}

var errEmptyDocument = errors.New("it is empty")

// decodeDocument refuses unknown keys. If the text is YAML at all, it returns the document's root, so that errors can name a line.
func decodeDocument(text string, into any) (location, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return location{}, reword(err, text)
	}
	if len(document.Content) == 0 || document.Content[0].Tag == nullTag {
		return location{}, errEmptyDocument
	}
	root := location{node: document.Content[0]}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		return root, reword(err, text)
	}
	for {
		var extra yaml.Node
		err := decoder.Decode(&extra)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return root, reword(err, text)
		case extra.Content[0].Tag != nullTag:
			return root, fmt.Errorf("line %d: a second YAML document would be ignored; put everything in the first", extra.Line)
		}
	}
}

const nullTag = "!!null"

var (
	plainKey        = regexp.MustCompile(`^(<<|[\w.-]+)$`)
	keyWithoutSpace = regexp.MustCompile(`^[a-z_]+:`)
)

// checkQuoting refuses a value that needed quotes. YAML either drops part of such a value or reads it as a key, and an error
// about that key would then show a password. A bare `tls:` or `include:` is refused too, because it would do the opposite of
// what it seems to say. The names of labels are checked later, with a better message.
func checkQuoting(n *yaml.Node, isLabels bool) error {
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return fmt.Errorf("line %d: a value starts with !; put it in quotes", n.Line)
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key := n.Content[i]
		value := n.Content[i+1]
		switch {
		case keyWithoutSpace.MatchString(key.Value):
			return fmt.Errorf("line %d: put a space after the key's colon", key.Line)
		case !isLabels && !plainKey.MatchString(key.Value):
			return fmt.Errorf("line %d: expected KEY: VALUE; put quotes around a value that holds a comma or a colon", key.Line)
		case value.Tag == nullTag:
			return fmt.Errorf("line %d: a key has no value; give it one or remove it, and put quotes around a value that holds a comma, # or &", key.Line)
		}
	}
	for i, child := range n.Content {
		isValue := n.Kind == yaml.MappingNode && i%2 == 1
		if err := checkQuoting(child, isValue && n.Content[i-1].Value == "labels"); err != nil {
			return err
		}
	}
	return nil
}

// rewordings put the YAML library's messages in the user's terms. They drop any quoted value, which may be a password.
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

// commonTypos are mistakes in typing and pasting for which the YAML library gives a misleading message.
var commonTypos = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "line %d is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`), "line %d has a no-break space where YAML needs a plain one"},
	{regexp.MustCompile("(?m)^```"), "line %d is a Markdown code fence; remove it"},
}

func reword(err error, text string) error {
	for _, fault := range commonTypos {
		at := fault.pattern.FindStringIndex(text)
		if at != nil {
			return fmt.Errorf(fault.message, 1+strings.Count(text[:at[0]], "\n"))
		}
	}
	message := err.Error()
	for _, r := range rewordings {
		message = r.from.ReplaceAllString(message, r.to)
	}
	return errors.New(message)
}
