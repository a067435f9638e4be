package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const largestFile = 4 << 20

// readText returns a file's text, without any byte order mark.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(encoding.Nop.NewDecoder())), largestFile+1))
	if len(text) > largestFile {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, largestFile>>20)
	}
	return string(text), err
}

// decodeStrictly refuses unknown keys. It returns the document's root, for errors that name a line.
func decodeStrictly(text string, into *fileKeys) (place, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return place{}, reword(err, text)
	}
	if len(root.Content) == 0 {
		return place{}, errors.New("it is empty; `truelag init` writes a config to start from")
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
		case extra.Content[0].Tag != "!!null":
			return place{}, fmt.Errorf("line %d: a second YAML document would be ignored; list every topology in the first", extra.Line)
		}
	}
}

// rewordings put the library's messages in the user's terms. They drop the value that it quotes, which may be a password.
var rewordings = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`^yaml: (unmarshal errors:\n\s*)?`), ""},
	{regexp.MustCompile(`\n\s*line `), "; line "},
	{regexp.MustCompile(`field (\w*[A-Z]\w*) not found in type [\w.]+`), `unknown key "$1" (keys are in lower case)`},
	{regexp.MustCompile(`field ([\w.-]+):.*? not found in type [\w.]+`), `put a space after "$1:"`},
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

// invisibles are faults that an editor does not show, and that the library reports as something else.
var invisibles = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "line %d is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`), "line %d has a no-break space where YAML needs a plain one"},
}

func reword(err error, text string) error {
	for _, fault := range invisibles {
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

// place is a key in the file. For one that is left out, node is the nearest that is there.
type place struct {
	node *yaml.Node
	path string
}

func (p place) key(name string) place {
	child := place{p.node, strings.TrimPrefix(p.path+"."+name, ".")}
	for i := 0; p.node != nil && p.node.Kind == yaml.MappingNode && i < len(p.node.Content); i += 2 {
		if p.node.Content[i].Value == name {
			child.node = p.node.Content[i+1]
		}
	}
	return child
}

func (p place) item(i int) place {
	child := place{p.node, fmt.Sprintf("%s[%d]", p.path, i)}
	if p.node != nil && p.node.Kind == yaml.SequenceNode && i < len(p.node.Content) {
		child.node = p.node.Content[i]
	}
	return child
}

// errorf names the line and the key. The zero place is the command line.
func (p place) errorf(format string, args ...any) error {
	if p.node == nil {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("line %d: %s: %w", p.node.Line, p.path, fmt.Errorf(format, args...))
}

// duration is a span of time as people type it: 100ms, 1 s, 2M. It stays text until its key's limits are known.
type duration string

func (d duration) within(least, most, otherwise time.Duration, at place) (time.Duration, error) {
	if d == "" {
		return otherwise, nil
	}
	parsed, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(string(d)), "")))
	switch {
	case err != nil:
		return 0, at.errorf("%q is not a number with a unit, such as 100ms or 1.5s", d)
	case parsed < least || parsed > most:
		return 0, at.errorf("%v is not between %v and %v", parsed, least, most)
	}
	return parsed, nil
}
