package status

import (
	"maps"
	"slices"
)

// Labels are the names and values that the user has given to a topology or a server. They are never changed once made.
type Labels map[string]string

// With returns these labels, overridden by others. As in Prometheus, an empty value means that there is no such label.
func (l Labels) With(others Labels) Labels {
	if len(others) == 0 {
		return l
	}
	merged := make(Labels, len(l)+len(others))
	maps.Copy(merged, l)
	maps.Copy(merged, others)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

// Pairs returns each label as NAME=VALUE, in the order of the names.
func (l Labels) Pairs() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, name+"="+l[name])
	}
	return pairs
}

// LabelsOf returns the labels of a server. For any other name, such as a pipeline's, it returns the topology's.
func (t *Topology) LabelsOf(server string) Labels {
	for i := range t.Servers {
		if t.Servers[i].Name == server {
			return t.Servers[i].Labels
		}
	}
	return t.Labels
}
