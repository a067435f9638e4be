package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/collector"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// maxLabels is for one topology or one server. Each label is repeated on about 50 series for each replica.
const maxLabels = 30

// labelKeys are the names and values under a key `labels`.
type labelKeys map[string]string

// parse keeps a label whose value is empty, because that removes one that would be inherited.
func (keys labelKeys) parse(at location) (status.Labels, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	if len(keys) > maxLabels {
		return nil, at.errorf("there are %d, and the limit is %d", len(keys), maxLabels)
	}
	labels := status.Labels{}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		// The path leaves out the name, which may be any text until it has been checked.
		line := location{node: at.key(name).node, path: at.path}
		if err := collector.CheckLabelName(name); err != nil {
			return nil, line.errorf("%w", err)
		}
		value := strings.TrimSpace(keys[name])
		if len(value) > maxNameBytes || strings.ContainsFunc(value, isUnprintable) {
			return nil, line.errorf("the value of %s must be printable text of at most %d bytes", name, maxNameBytes)
		}
		labels[name] = value
	}
	return labels, nil
}

// addLabelling sets the labels and alert_lag of a topology whose servers have been set.
func (keys topologyKeys) addLabelling(o *monitor.Options, at location) error {
	labels, err := keys.Labels.parse(at.key("labels"))
	if err != nil {
		return err
	}
	o.Labels = o.Labels.With(labels) // This leaves out those with an empty value.
	if o.ServerLabels, err = serverLabels(keys.Servers, o.Servers, at.key("servers")); err != nil {
		return err
	}
	o.AlertLag, err = keys.AlertLag.parseInRange(minAlertLag, maxAlertLag, 0, at.key("alert_lag"))
	return err
}

// serverLabels returns the labels of each server that has its own. The keys and the servers are in the same order.
func serverLabels(keys []serverKeys, servers []server.Options, at location) (map[string]status.Labels, error) {
	var byName map[string]status.Labels
	for i, s := range servers {
		labels, err := keys[i].Labels.parse(at.item(i).key("labels"))
		if err != nil {
			return nil, err
		}
		if labels == nil {
			continue
		}
		if byName == nil {
			byName = map[string]status.Labels{}
		}
		byName[s.Name] = labels
	}
	return byName, nil
}
