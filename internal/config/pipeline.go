package config

import (
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

type pipelineKeys struct {
	Name   string       `yaml:"name"`
	Source string       `yaml:"source"`
	Target endpointKeys `yaml:"target"`
}

// pipelines takes the topology's login and servers, and the names that are taken in it.
func (l loader) pipelines(keys []pipelineKeys, defaults login, _ []server.Options, at place, taken nameSet) (all []replicator.Options, err error) {
	for i, k := range keys {
		o := replicator.Options{Source: k.Source}
		if o.Name, err = taken.add(k.Name, at.item(i).key("name")); err != nil {
			return nil, err
		}
		if o.Target, err = l.endpoint(defaults, k.Target, at.item(i).key("target")); err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}
