package collector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/truelag/truelag/internal/status"
)

// prometheusLabels are set by Prometheus or by the alert rules, which would overwrite or drop a user's value.
var prometheusLabels = []string{"job", "instance", "pod", "le", "quantile", "alertname", "alertstate", "severity"}

// CheckLabelName says why a user may not give a label this name. It returns nil if they may.
func CheckLabelName(name string) error {
	switch {
	case !model.LegacyValidation.IsValidLabelName(name):
		return fmt.Errorf("%.40q is not a label name; use letters, digits and _, and do not start with a digit", name)
	case ownLabels[name]:
		return fmt.Errorf("the label name %q is reserved, because truelag's metrics use it; choose another, such as %q", name, "db_"+name)
	case slices.Contains(prometheusLabels, name):
		return fmt.Errorf("the label name %q is reserved for Prometheus and the alert rules; choose another, such as %q", name, "db_"+name)
	case strings.HasPrefix(name, model.ReservedLabelPrefix):
		return fmt.Errorf("the label name %.40q is reserved for Prometheus, because it starts with __", name)
	}
	return nil
}

// withUserLabels returns an emitter that adds these labels to each series, in place of any that it added before.
func (out emitter) withUserLabels(labels status.Labels) emitter {
	out.userLabels = nil
	for name, value := range labels {
		out.userLabels = append(out.userLabels, label{name, escape(value)})
	}
	return out
}
