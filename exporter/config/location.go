package config

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"gopkg.in/yaml.v3"
)

// location is where a key stands in the config, for error messages. If the key is left out, node is its nearest parent. For a
// value from the command line, node is nil and path is the flag.
type location struct {
	node *yaml.Node
	path string
}

func (p location) key(name string) location {
	if p.node == nil {
		return p
	}
	child := location{p.node, strings.TrimPrefix(p.path+"."+name, ".")}
	if p.node.Kind != yaml.MappingNode {
		return child
	}
	// A mapping's content alternates between keys and values.
	for i := 0; i < len(p.node.Content); i += 2 {
		if p.node.Content[i].Value == name {
			child.node = p.node.Content[i+1]
		}
	}
	return child
}

func (p location) item(i int) location {
	if p.node == nil {
		return location{path: fmt.Sprintf("the %s %s", humanize.Ordinal(i+1), p.path)}
	}
	child := location{p.node, fmt.Sprintf("%s[%d]", p.path, i)}
	if p.node.Kind == yaml.SequenceNode && i < len(p.node.Content) {
		child.node = p.node.Content[i]
	}
	return child
}

// errorf returns an error that begins with the line and the key.
func (p location) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	switch {
	case p.node != nil:
		return fmt.Errorf("line %d: %s: %w", p.node.Line, p.path, err)
	case p.path != "":
		return fmt.Errorf("%s: %w", p.path, err)
	}
	return err
}
