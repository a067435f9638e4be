package config

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"gopkg.in/yaml.v3"
)

// place is a key in the file. For one that is left out, node is the nearest that is there.
// On the command line there is no node, and path is a flag.
type place struct {
	node *yaml.Node
	path string
}

func (p place) key(name string) place {
	if p.node == nil {
		return p
	}
	child := place{p.node, strings.TrimPrefix(p.path+"."+name, ".")}
	for i := 0; p.node.Kind == yaml.MappingNode && i < len(p.node.Content); i += 2 {
		if p.node.Content[i].Value == name {
			child.node = p.node.Content[i+1]
		}
	}
	return child
}

func (p place) item(i int) place {
	if p.node == nil {
		return place{path: fmt.Sprintf("the %s %s", humanize.Ordinal(i+1), p.path)}
	}
	child := place{p.node, fmt.Sprintf("%s[%d]", p.path, i)}
	if p.node.Kind == yaml.SequenceNode && i < len(p.node.Content) {
		child.node = p.node.Content[i]
	}
	return child
}

// errorf names the line and the key.
func (p place) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	switch {
	case p.node != nil:
		return fmt.Errorf("line %d: %s: %w", p.node.Line, p.path, err)
	case p.path != "":
		return fmt.Errorf("%s: %w", p.path, err)
	}
	return err
}
